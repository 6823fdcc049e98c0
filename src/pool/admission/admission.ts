/** Turns calls into items: it routes them, captures their inputs and checks for room. What throws here accepts nothing. */
import { AsyncResource } from 'node:async_hooks';
import type { RunOptions } from '../../api/pool-types.js';
import { detach } from '../../codec/detach.js';
import type { Encoder } from '../../codec/index.js';
import { invalidOption } from '../../options/checks.js';
import type { Timers } from '../../platform/timers.js';
import { BYTES, ENVELOPE, ITERATE, kindOf, LENIENT_PROGRESS, PROGRESS, TIMED } from '../../protocol/memory/format.js';
import { FIRST_OWN_LANE, HIGH_LANE, LOW_LANE, NORMAL_LANE, REDELIVERY_LANE } from '../../protocol/memory/layout.js';
import { ALONE, WATCHED } from '../../protocol/memory/slot.js';
import { type Policy, policyOf, timeLimit } from '../../retry/policy.js';
import type { Host, HostCall } from '../calls/host.js';
import { Nesting } from '../calls/nesting.js';
import type { AckLoop } from '../dispatch/ack-loop.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import type { HandleEntry } from '../items/handle-table.js';
import type { Inputs } from '../items/inputs.js';
import {
  type CancelReason,
  Extras,
  Item,
  type Reject,
  type Resolve,
  type Route,
  type ValueReader,
} from '../items/item.js';
import type { ItemStates } from '../items/item-states.js';
import type { Observation, Observers } from '../items/observers.js';
import { boundProgress, type OnProgress, type Progress } from '../items/progress.js';
import type { PoolStatus } from '../items/status.js';
import type { TaskRecord, TaskTable } from '../items/task-table.js';
import type { Watchdog } from '../recovery/watchdog.js';
import type { Affinity } from './affinity.js';
import type { Backpressure } from './backpressure.js';
import { canCancel, throwIfCancelled, Watch } from './cancellation.js';
import { encodeWithTransfer } from './transfers.js';

/** What the layers above the pool can say about an item, beyond the run options. */
export interface Placement {
  /** Only the worker with this index may run the item. */
  workerId?: number | undefined;
  /** The task's `ctx.key`, without the pool joining or remembering it. */
  key?: string;
  /** The task's first `ctx.attempt`, for a caller that counts attempts itself. */
  attempt?: number;
  /** The caller keeps its own dead letters, so the pool does not list the item. */
  unlisted?: boolean;
  /** It may be cancelled while it runs, which a `signal` or a `deadlineMs` needs too. */
  watched?: boolean | undefined;
  /** Used in place of calling `context.capture()`. */
  captured?: { context: unknown };
  onProgress?: OnProgress | undefined;
  /** Makes it a generator task. */
  reader?: ValueReader;
  /** `onProgress` gets the error of a value that cannot be sent, which the task would otherwise have thrown at it. */
  lenientProgress?: boolean;
}

/** What the pool's own parts can say besides. */
export interface Terms extends Placement {
  /** Other callers may join it at any time, and want its progress. */
  joinable?: boolean;
  /** The async context of its call, and the host function that made that call, for an item that is made later. */
  caller?: AsyncResource | undefined;
  hostCall?: HostCall | undefined;
  /** Its loop has waited for room, so the limits on the queue do not refuse it. */
  admitted?: boolean;
  observation?: Observation | undefined;
  /** For a part of an earlier item, which keeps its id. */
  id?: number;
  /** The bits that mark a call through `pool.tasks`. */
  format?: number;
}

/** A group of workers, as admission sees it. */
export interface Destination {
  readonly name: string | undefined;
  readonly firstWorkerId: number;
  readonly dispatcher: Dispatcher;
  readonly watchdog: Watchdog;
  readonly affinity: Affinity;
}

interface Parts {
  policy: Policy;
  context: { capture(): unknown } | undefined;
  groups: readonly Destination[];
  status: PoolStatus;
  items: ItemStates;
  tasks: TaskTable;
  inputs: Inputs;
  observers: Observers;
  progress: Progress;
  backpressure: Backpressure;
  host: Host;
  ackLoop: AckLoop;
  timers: Timers;
}

const NO_OPTIONS: RunOptions = {};

/** The terms of a user's own call. */
export function termsOf(options: RunOptions, format: number): Terms {
  return { watched: canCancel(options), onProgress: options.onProgress && boundProgress(options.onProgress), format };
}

function flagsOf(policy: Policy, watched: boolean): number {
  return watched || timeLimit(policy) !== Infinity ? WATCHED : 0;
}

export class Admission {
  private readonly parts: Parts;
  private readonly nesting: Nesting;
  private readonly plainExtras: Extras;
  private readonly plainDispatcher: Dispatcher;

  constructor(parts: Parts) {
    const { policy, groups } = parts;
    this.parts = parts;
    this.nesting = new Nesting(parts.host);
    this.plainDispatcher = groups[0].dispatcher;
    this.plainExtras = new Extras(policy, flagsOf(policy, false), this.plainDispatcher.group.routes[NORMAL_LANE]);
    this.plainExtras.isShared = true;
  }

  /** `run` without options. Anything unusual about the pool sends it the general way. */
  runPlain(name: string, input: unknown, format: number, resolve: Resolve, reject: Reject): void {
    const { status, tasks, observers, items, backpressure, context, host } = this.parts;
    if (!status.isOpen) this.refuseUnlessNested();
    const task = tasks.get(name);
    const observation = observers.watchSubmissions ? observers.submitted(name) : undefined;
    if (observation !== undefined || context !== undefined || host.currentCall() !== undefined) {
      this.submit(task, input, NO_OPTIONS, { observation, format }, resolve, reject);
    } else {
      const item = new Item(task, this.plainExtras, resolve, reject);
      item.caller = host.captureCaller();
      const kind = kindOf(input);
      item.format = kind | format;
      if (kind === BYTES) this.acceptPlainBytes(item, input);
      else this.acceptPlainInline(item, input);
    }
    if (items.unsettled >= backpressure.quietItems || items.bytes > backpressure.quietBytes) backpressure.announce();
  }

  /** The task of a call whose options have been checked. Throws if the call is refused already. */
  taskFor(name: string, options: RunOptions): TaskRecord {
    const { status, tasks } = this.parts;
    if (!status.isOpen) this.refuseUnlessNested();
    const task = tasks.get(name);
    throwIfCancelled(name, options);
    return task;
  }

  /** Accepts a call that has no key, and watches its signal and deadline. */
  run(task: TaskRecord, input: unknown, options: RunOptions, terms: Terms, resolve: Resolve, reject: Reject): Item {
    const item = this.submit(task, input, options, terms, resolve, reject);
    if (canCancel(options)) {
      const cancel = (error: Error, reason: CancelReason): void => this.cancel(item, error, reason);
      item.ownExtras().watch = new Watch(this.parts.timers, task.name, options, cancel);
    }
    return item;
  }

  /** Accepts an item, leaving its key, signal and deadline to the caller. */
  submit(task: TaskRecord, input: unknown, options: RunOptions, terms: Terms, resolve: Resolve, reject: Reject): Item {
    const item = this.prepare(task, options, terms, resolve, reject);
    const encoder = this.capture(item, input, options, terms);
    // Capturing the input has run its getters, which may have done anything.
    throwIfCancelled(task.name, options);
    if (terms.admitted !== true) {
      const { delayMs = 0, affinity } = options;
      this.admit(item, delayMs > 0 || (affinity !== undefined && this.groupOf(item).affinity.hasLine(affinity)));
    }
    this.accept(item, encoder, options, terms, 1);
    return item;
  }

  /** Accepts a dead letter's item again, under the same id and with fresh attempts. */
  replay(dead: Item, resolve: Resolve, reject: Reject): void {
    const { policy, flags, home, attempt, affinity, graceMs } = dead.extras;
    const extras = Object.assign(new Extras(policy, flags, home), { attempt: attempt + 1, affinity, graceMs });
    const item = new Item(dead.task, extras, resolve, reject);
    item.format = dead.format & ~(PROGRESS | TIMED);
    item.input = dead.input;
    item.size = dead.size;
    item.handles = dead.handles;
    item.caller = this.parts.host.captureCaller();
    if ((flags & ALONE) !== 0 && affinity === undefined) item.route = dead.route;
    this.admit(item, false);
    this.accept(item, undefined, { affinity }, { id: dead.id }, 0);
  }

  cancel(item: Item, error: unknown, reason: CancelReason): void {
    this.groupOf(item).dispatcher.cancel(item, error, reason);
  }

  /** Makes an item with its route and policy, and no input yet. */
  prepare(task: TaskRecord, options: RunOptions, terms: Terms, resolve: Resolve, reject: Reject): Item {
    const { observers, host } = this.parts;
    const hostCall = host.currentCall(terms);
    const route = this.routeOf(options, terms.workerId, hostCall !== undefined);
    const given = policyOf(this.parts.policy, options);
    const policy = options.transfer?.length ? { ...given, maxAttempts: 1 } : given;
    const extras = new Extras(policy, flagsOf(policy, terms.watched === true), route);
    extras.attempt = terms.attempt ?? 1;
    extras.unlisted = terms.unlisted === true;
    extras.affinity = options.affinity;
    extras.graceMs = options.graceMs;
    if ('observation' in terms) extras.observation = terms.observation;
    else if (observers.watchSubmissions) extras.observation = observers.submitted(task.name, terms.caller);
    const item = new Item(task, extras, resolve, reject);
    const reports = terms.onProgress !== undefined || terms.joinable === true;
    item.format = (extras.observation === undefined ? 0 : TIMED) | (reports ? PROGRESS : 0) | (terms.format ?? 0);
    item.caller = terms.caller ?? host.captureCaller();
    extras.reader = terms.reader;
    if (terms.reader !== undefined) item.format |= ITERATE;
    if (hostCall !== undefined) this.nesting.checkDepth(hostCall);
    if (terms.lenientProgress === true) item.format |= LENIENT_PROGRESS;
    return item;
  }

  /** Returns the encoder that holds the input, unless it fits in a slot. */
  capture(item: Item, input: unknown, { transfer }: RunOptions, { key, captured }: Terms): Encoder | undefined {
    const { inputs } = this.parts;
    const context = captured === undefined ? this.captureContext() : captured.context;
    const hasEnvelope = key !== undefined || context !== undefined;
    const kind = hasEnvelope || transfer?.length ? BYTES : kindOf(input);
    item.format |= kind | (hasEnvelope ? ENVELOPE : 0);
    if (kind !== BYTES) {
      item.input = input;
      return undefined;
    }
    const encoder = inputs.encoder();
    if (transfer?.length) encodeWithTransfer(item.ownExtras(), encoder, input, transfer);
    else encoder.encode(input);
    if (hasEnvelope) {
      encoder.append(key);
      inputs.appendContext(encoder, context);
    }
    item.size = encoder.size;
    if (transfer === undefined) inputs.copyWarnings.checkInput(input, item.size);
    return encoder;
  }

  /** What a loop notes of its call, for the items that it makes later. */
  captureCall(): Pick<Terms, 'caller' | 'hostCall'> {
    const { observers, host } = this.parts;
    const caller = observers.watchSubmissions ? new AsyncResource('skua.loop') : host.captureCaller();
    return { caller, hostCall: host.currentCall() };
  }

  captureContext(): unknown {
    return this.parts.context?.capture();
  }

  /** Counts a prepared item as unsettled, under `ids` ids unless it keeps an earlier one, and sends it on its way. */
  accept(item: Item, encoder: Encoder | undefined, options: RunOptions, terms: Terms, ids: number): void {
    const { affinity, delayMs = 0, transfer } = options;
    const group = this.groupOf(item);
    const hostCall = this.parts.host.currentCall(terms);
    const mayWait = affinity !== undefined || delayMs > 0 || hostCall !== undefined;
    const direct = encoder !== undefined && !mayWait && encoder.externals === undefined;
    this.throwIfStopped();
    item.handles ??= encoder?.handles as HandleEntry[] | undefined;
    if (encoder !== undefined && !direct) {
      item.input = this.parts.inputs.store(encoder, item.extras.transfer === 'moved' ? transfer : undefined);
    }
    item.id = terms.id ?? 0;
    this.enter(item, terms.id === undefined ? ids : 0);
    if (terms.onProgress !== undefined) this.parts.progress.listen(item, terms.onProgress);
    if (affinity !== undefined) group.affinity.join(item, affinity);
    if (hostCall !== undefined) this.nesting.join(hostCall, item, group);
    if (direct) group.dispatcher.placeEncoded(item, encoder);
    else group.dispatcher.sendAfter(item, delayMs);
    if (item.extras.transfer === 'copied') detach(transfer as ArrayBuffer[]);
  }

  /** Accepts a prepared item as one whose first attempt has just failed, for the caller to pass on to redelivery. */
  acceptFailed(item: Item, encoder: Encoder | undefined, { id, hostCall }: Terms): void {
    const nestedIn = this.parts.host.currentCall({ hostCall });
    this.throwIfStopped();
    item.handles = encoder?.handles as HandleEntry[] | undefined;
    if (encoder !== undefined) item.input = this.parts.inputs.store(encoder);
    item.id = id ?? 0;
    this.enter(item, id === undefined ? 1 : 0);
    if (nestedIn !== undefined) this.nesting.join(nestedIn, item, this.groupOf(item));
    this.parts.items.take(item);
  }

  groupNamed(name: string | undefined): Destination {
    const { groups } = this.parts;
    const group = name === undefined ? groups[0] : groups.find((other) => other.name === name);
    if (group) return group;
    const names = groups.slice(1).map((other) => other.name);
    throw invalidOption(`There is no group "${name}": the pool has ${names.join(', ') || 'no groups'}`);
  }

  private groupOf(item: Item): Destination {
    return this.parts.groups[item.route.group];
  }

  /** A closing pool finishes what it has accepted, and that may wait for a host function's calls. */
  refuseUnlessNested(): void {
    const { status, host } = this.parts;
    if (status.isStopped || host.currentCall() === undefined) throw status.refusal();
  }

  /** A loop's items skip `admit`, and a getter in their input may have destroyed the pool. */
  private throwIfStopped(): void {
    if (this.parts.status.isStopped) throw this.parts.status.refusal();
  }

  private enter(item: Item, ids: number): void {
    const { flags, policy } = item.extras;
    this.parts.items.accept(item, ids);
    if (flags !== 0) this.groupOf(item).watchdog.expect(timeLimit(policy));
    this.parts.ackLoop.submitted();
  }

  private acceptPlainInline(item: Item, input: unknown): void {
    item.input = input;
    if (this.parts.items.unsettled >= this.parts.backpressure.quietItems) this.admit(item, false);
    this.enter(item, 1);
    this.plainDispatcher.place(item);
  }

  private acceptPlainBytes(item: Item, input: unknown): void {
    const { inputs } = this.parts;
    const encoder = inputs.encoder();
    item.size = encoder.encode(input);
    item.handles = encoder.handles as HandleEntry[] | undefined;
    inputs.copyWarnings.checkInput(input, item.size);
    this.admit(item, false);
    if (encoder.externals !== undefined) item.input = inputs.store(encoder);
    this.enter(item, 1);
    if (item.input === undefined) this.plainDispatcher.placeEncoded(item, encoder);
    else this.plainDispatcher.place(item);
  }

  /** Throws unless the pool is open and has room for the item. */
  private admit(item: Item, heldBack: boolean): void {
    const { status, items, backpressure } = this.parts;
    const size = item.size + item.extras.movedBytes;
    if (!status.isOpen) this.refuseUnlessNested();
    if (items.unsettled < backpressure.quietItems && items.bytes + size <= backpressure.quietBytes) return;
    this.admitNearLimit(this.groupOf(item).dispatcher, size, heldBack);
  }

  /** This is a method of its own because its closure would otherwise cost every call an allocation. */
  private admitNearLimit(dispatcher: Dispatcher, size: number, heldBack: boolean): void {
    const { backpressure, host } = this.parts;
    backpressure.admit(size, () => !heldBack && dispatcher.hasFreeCell(), host.currentCall());
  }

  private routeOf(
    { group: name, affinity, priority }: RunOptions,
    workerId: number | undefined,
    isNested: boolean,
  ): Route {
    if (workerId !== undefined) {
      const group = this.parts.groups.findLast(({ firstWorkerId }) => firstWorkerId <= workerId);
      const route = group?.dispatcher.group.routes[FIRST_OWN_LANE + workerId - group.firstWorkerId];
      if (route === undefined) throw invalidOption(`There is no worker ${workerId}`);
      return route;
    }
    const group = this.groupNamed(name);
    if (affinity !== undefined) return group.affinity.routeOf(affinity);
    const { routes } = group.dispatcher.group;
    if (isNested) return routes[REDELIVERY_LANE];
    if (priority === 'high') return routes[HIGH_LANE];
    return routes[priority === 'low' ? LOW_LANE : NORMAL_LANE];
  }
}
