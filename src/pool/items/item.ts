/** The coordinator's record of one call. Its state is changed only by `ItemStates`. */
import type { AsyncResource } from 'node:async_hooks';
import type { FailedAttempt } from '../../api/errors.js';
import type { Channel } from '../../codec/channel.js';
import type { Header } from '../../codec/channel-format.js';
import type { ValueBatch } from '../../codec/value-batch.js';
import type { Timer } from '../../platform/timers.js';
import { UNDEFINED } from '../../protocol/memory/format.js';
import type { Lane } from '../../protocol/queue/lane.js';
import type { Policy } from '../../retry/policy.js';
import type { HandleEntry } from './handle-table.js';
import type { LinkedList } from './linked-list.js';
import type { Observation } from './observers.js';
import type { TaskRecord } from './task-table.js';

/** `ItemStates` says what each of these means, and which follows which. */
export type ItemState = 'new' | 'held' | 'backlogged' | 'published' | 'taken' | 'settled';

export const NO_SLOT = -1;

/** Why the pool itself ends a call. `invalid`: it cannot be sent or run. `unavailable`: no thread can be started for it. */
export type CancelReason = 'abort' | 'deadline' | 'closed' | 'invalid' | 'unavailable';

export type Resolve = (result: unknown) => void;
/** `why` is left out when the error is the task's own. */
export type Reject = (error: unknown, why?: FailedAttempt | CancelReason) => void;

/**
 * Whose fault a lost attempt was. `charged`: its own. `suspect`: perhaps a neighbour's on the same thread, so it runs
 * alone from now on. A `Cohort`: the same, among too many for each to run alone. `bystander`: certainly not its own.
 */
export type Blame = 'charged' | 'suspect' | 'bystander' | Cohort;

/** Suspects of one loss, of which only some may run at a time. */
export interface Cohort {
  /** Puts a hold on the item if it must wait for its turn. */
  join(item: Item): void;
  leave(item: Item): void;
}

/** What can hold an item back from its lane. These are bits of `Extras.holds`. */
export const DELAY = 1;
export const RETRY_BUDGET = 2;
export const AFFINITY = 4;
export const COHORT = 8;
export const NESTING = 16;

/** A lane, and the items that wait for room in it. */
export interface Route {
  /** The index of the group of workers that serves it. */
  readonly group: number;
  readonly lane: Lane;
  readonly backlog: LinkedList<Item>;
  /** A larger input goes by port, so that several always fit in the arena at once. */
  readonly maxInputBytes: number;
  /** How many of the lane's slots any item may fill. The rest are for nested items, which the others may wait for. */
  readonly openSlots: number;
}

/** Something that an item takes part in until it settles. */
export interface Membership {
  end(): void;
}

/** An item's place among those of its affinity value. */
export interface AffinityPlace extends Membership {
  /** Holds the value's items back, for a fenced attempt that may still be running, until the result is ended. */
  block(): Membership;
}

/** An item's place among those that host functions have submitted. */
export interface NestedPlace extends Membership {
  readonly depth: number;
  /** The item whose task called the host function. */
  readonly parent: Item | undefined;
  published(hint: number): void;
}

/** Takes the values of a generator task. */
export interface ValueReader {
  yielded(channel: Channel, header: Header, value: unknown, size: number): void;
  /** When the attempt was last seen to send a value, or to be held back by its reader. Either renews its lease. */
  renewedAt(attempt: number): number;
  /** The running attempt has been taken away. The result is ended once that attempt has stopped. */
  fenced(): Membership;
}

/** What the calls of a batch gave. They may be fewer than the batch stands for. */
export interface Outcomes {
  values: ValueBatch;
  /** The positions of the values that were thrown, inverted where a retry would be no use. */
  failures: number[];
  /** How many inputs the one call of a `reduce` got. */
  inputCount: number | undefined;
  /** In bytes. */
  size: number;
  elapsedMs: number;
}

/** What a parallel loop does with an item that stands for many calls of its task. */
export interface Batch {
  /** How many elements it counts for in the statistics. */
  readonly weight: number;
  /** How many inputs its payload holds, if not as many as `weight`. */
  readonly inputCount?: number;
  finished(item: Item, outcomes: Outcomes): void;
  /** The attempt was lost during the call at `position`. */
  lost(item: Item, position: number, failure: FailedAttempt, blame: Blame): void;
  /** The item has been cancelled, or has failed as a whole. */
  failed(item: Item, error: unknown): void;
  /** Called at each round of maintenance while a worker has room. `position` is negative before the first call. */
  seenRunning?(item: Item, position: number): void;
}

/** What few items need. All items without options share one of these, until their first attempt fails. */
export class Extras {
  isShared = false;
  policy: Policy;
  /** `WATCHED` and `ALONE`. */
  flags: number;
  /** The lane that the caller asked for, to which retries return. */
  home: Route;
  attempt = 1;
  /** How many attempts have counted towards `maxAttempts`. */
  charged = 0;
  failures: FailedAttempt[] | undefined = undefined;
  holds = 0;
  /** For `delayMs` or a backoff. */
  timer: Timer | undefined = undefined;
  /** Its `signal` and `deadlineMs`. */
  watch: Membership | undefined = undefined;
  budgetWait: Membership | undefined = undefined;
  cohort: Cohort | undefined = undefined;
  progress: Membership | undefined = undefined;
  affinity: string | number | undefined = undefined;
  place: AffinityPlace | undefined = undefined;
  batch: Batch | undefined = undefined;
  reader: ValueReader | undefined = undefined;
  nesting: NestedPlace | undefined = undefined;
  observation: Observation | undefined = undefined;
  unlisted = false;
  /** The call's own, in place of the pool's. */
  graceMs: number | undefined = undefined;
  /** How the objects in its transfer list travel, if it has any: as bytes, or themselves by port. */
  transfer: 'copied' | 'moved' | undefined = undefined;
  /** The size of the buffers that are moved with the input. */
  movedBytes = 0;

  constructor(policy: Policy, flags: number, home: Route) {
    this.policy = policy;
    this.flags = flags;
    this.home = home;
  }
}

/** One call, from submission until it settles. */
export class Item {
  readonly state: ItemState = 'new';
  /** `NO_SLOT` unless the item is published. */
  readonly slot: number = NO_SLOT;
  id = 0;
  readonly task: TaskRecord;
  route: Route;
  readonly resolve: Resolve;
  readonly reject: Reject;
  format = UNDEFINED;
  /** The input if it fits in a slot; otherwise its `StoredInput`, or `undefined` while its only copy is in the arena. */
  input: unknown = undefined;
  size = 0;
  /** The handles that its input names, which it keeps live until it settles. */
  handles: readonly HandleEntry[] | undefined = undefined;
  /** The async context of its call, in a pool that has host functions. */
  caller: AsyncResource | undefined = undefined;
  previous: Item | undefined = undefined;
  next: Item | undefined = undefined;
  extras: Readonly<Extras>;

  constructor(task: TaskRecord, extras: Extras, resolve: Resolve, reject: Reject) {
    this.task = task;
    this.route = extras.home;
    this.extras = extras;
    this.resolve = resolve;
    this.reject = reject;
  }

  /** Extras that are this item's alone, and so may be changed. */
  ownExtras(): Extras {
    const { isShared, policy, flags, home } = this.extras;
    if (isShared) this.extras = new Extras(policy, flags, home);
    return this.extras;
  }
}
