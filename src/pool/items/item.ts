import type { FailedAttempt } from '../../api/errors.js';
import type { ValueBatch } from '../../codec/value-batch.js';
import type { Timer } from '../../platform/timers.js';
import { UNDEFINED } from '../../protocol/memory/format.js';
import type { Policy } from '../../retry/policy.js';
import type { Line } from '../admission/affinity.js';
import type { Watch } from '../admission/cancellation.js';
import type { Route } from '../dispatch/dispatcher.js';
import type { Blame } from '../recovery/redelivery.js';
import type { Observation } from './observers.js';
import type { TaskRecord } from './task-table.js';

/** Where an item is when it has no slot. */
export const IN_BACKLOG = -1;
/** Behind a delay, the retry budget or an earlier item of its affinity. */
export const HELD = -2;
/** In the coordinator's hands, between two places. */
export const IN_HAND = -3;
export const SETTLED = -4;

export type Settle = (outcome: unknown) => void;

/** What the calls that a batch has made gave. They may be fewer than it stands for. */
export interface Outcomes {
  values: ValueBatch;
  /** The positions of the values that were thrown, inverted where a retry would be no use. */
  failures: number[];
  /** In bytes. */
  size: number;
  elapsedMs: number;
}

/** What a parallel loop does with an item that stands for many calls of its task. */
export interface Batch {
  /** How many elements it counts for in the statistics. */
  readonly weight: number;
  finished(item: Item, outcomes: Outcomes): void;
  /** The attempt was lost during the call at `position`. */
  lost(item: Item, position: number, failure: FailedAttempt, blame: Blame): void;
  /** The item has been cancelled, or has failed as a whole. */
  failed(item: Item, error: unknown): void;
  /** At each patrol while a cell is free. `position` is negative before the first call. */
  seenRunning?(item: Item, position: number): void;
}

/** What a plain item never needs, and so never pays for. */
export class Extras {
  policy: Policy;
  /** `WATCHED` and `ALONE`. */
  flags: number;
  /** The lane that the caller asked for, to which retries return. */
  home: Route;
  attempt = 1;
  charged = 0;
  failures: FailedAttempt[] | undefined = undefined;
  watch: Watch | undefined = undefined;
  /** For `delayMs` or a backoff. */
  timer: Timer | undefined = undefined;
  overBudget = false;
  affinity: string | number | undefined = undefined;
  line: Line | undefined = undefined;
  ahead: Item | undefined = undefined;
  behind: Item | undefined = undefined;
  batch: Batch | undefined = undefined;
  observation: Observation | undefined = undefined;
  unlisted = false;
  /** The size of the buffers that were transferred with the input. */
  movedBytes = 0;

  constructor(policy: Policy, flags: number, home: Route) {
    this.policy = policy;
    this.flags = flags;
    this.home = home;
  }
}

/** One accepted call, from submission until it settles. */
export class Item {
  id = 0;
  readonly task: TaskRecord;
  route: Route;
  readonly resolve: Settle;
  readonly reject: Settle;
  format = UNDEFINED;
  /** The input if it fits in a slot; otherwise its `StoredInput`, or `undefined` while its only copy is in the arena. */
  input: unknown = undefined;
  size = 0;
  slot = IN_HAND;
  previous: Item | undefined = undefined;
  next: Item | undefined = undefined;
  extras: Extras | undefined = undefined;

  constructor(task: TaskRecord, route: Route, resolve: Settle, reject: Settle) {
    this.task = task;
    this.route = route;
    this.resolve = resolve;
    this.reject = reject;
  }
}

/** First in, first out, with removal from anywhere. An item is in one list at a time. */
export class ItemList {
  first: Item | undefined = undefined;
  private last: Item | undefined = undefined;

  push(item: Item): void {
    item.previous = this.last;
    if (this.last === undefined) this.first = item;
    else this.last.next = item;
    this.last = item;
  }

  remove(item: Item): void {
    const { previous, next } = item;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    if (next === undefined) this.last = previous;
    else next.previous = previous;
    item.previous = undefined;
    item.next = undefined;
  }

  toArray(): Item[] {
    const items: Item[] = [];
    for (let item = this.first; item !== undefined; item = item.next) items.push(item);
    return items;
  }
}
