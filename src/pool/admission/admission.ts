import type { AsyncResource } from 'node:async_hooks';
import type { RunOptions } from '../../api/pool-types.js';
import type { Encoder } from '../../codec/index.js';
import { checkOptions, invalidOption } from '../../options/checks.js';
import { BYTES, ENVELOPE, kindOf, PROGRESS, TIMED } from '../../protocol/memory/format.js';
import { FIRST_OWN_LANE, HIGH_LANE, LOW_LANE, NORMAL_LANE } from '../../protocol/memory/layout.js';
import { WATCHED } from '../../protocol/memory/slot.js';
import { policyOf, timeLimit } from '../../retry/policy.js';
import type { Coordinator } from '../coordinator.js';
import type { Group, Route } from '../dispatch/dispatcher.js';
import type { Placement } from '../extension.js';
import { Extras, Item, type Settle } from '../items/item.js';
import type { Observation } from '../items/observers.js';
import { boundProgress, type OnProgress } from '../items/progress.js';
import type { TaskRecord } from '../items/task-table.js';
import { canCancel, startWatch, throwIfCancelled } from './cancellation.js';
import { RUN_CHECKS } from './run-options.js';

/** What the pool's own parts can say about an item, beyond what callers can. */
export interface Terms extends Placement {
  onProgress?: OnProgress | undefined;
  /** Other callers may join it at any time, and want its progress. */
  joinable?: boolean;
  /** In place of calling `context.capture()`. */
  captured?: { context: unknown };
  /** The async context that observers are called in, for an item that is made after its call has returned. */
  caller?: AsyncResource | undefined;
  /** Its loop has waited for room, so the limits on the queue do not refuse it. */
  admitted?: boolean;
  observation?: Observation | undefined;
  /** For a part of an earlier item, which keeps its id. */
  id?: number;
}

const NO_OPTIONS: RunOptions = {};

/** Turns calls into items. Whatever throws in here has accepted nothing. */
export class Intake {
  private readonly coordinator: Coordinator;
  private readonly plainRoute: Route;
  private readonly hasContext: boolean;

  constructor(coordinator: Coordinator) {
    this.coordinator = coordinator;
    this.plainRoute = coordinator.groups[0].routes[NORMAL_LANE];
    this.hasContext = coordinator.settings.context !== undefined;
  }

  /** `run` without options. Anything unusual about the pool or the input sends it the general way. */
  runPlain(name: string, input: unknown, resolve: Settle, reject: Settle): void {
    const { coordinator, plainRoute } = this;
    const { meter, observers, lifecycle } = coordinator;
    if (!lifecycle.isOpen) throw lifecycle.refusal();
    const task = coordinator.tasks.get(name);
    const observation = observers.watchSubmissions ? observers.submitted(name) : undefined;
    if (observation !== undefined || this.hasContext) {
      this.submit(task, input, NO_OPTIONS, { observation }, resolve, reject);
      meter.announcePressure();
      return;
    }
    const item = new Item(task, plainRoute, resolve, reject);
    const kind = kindOf(input);
    item.format = kind;
    if (kind === BYTES) {
      this.acceptPlain(item, input);
    } else {
      item.input = input;
      if (coordinator.unsettled >= meter.quietItems) this.admit(item);
      coordinator.enter(item, 1);
      plainRoute.group.place(item);
    }
    if (coordinator.unsettled >= meter.quietItems || meter.bytes > meter.quietBytes) meter.announcePressure();
  }

  /** Returns the item, unless the call has a key. */
  run(
    name: string,
    input: unknown,
    options: RunOptions,
    placement: Placement | undefined,
    resolve: Settle,
    reject: Settle,
  ): Item | undefined {
    const { lifecycle, tasks, keys, timers, meter } = this.coordinator;
    if (!lifecycle.isOpen) throw lifecycle.refusal();
    checkOptions(options, RUN_CHECKS);
    const task = tasks.get(name);
    throwIfCancelled(name, options);
    if (options.key !== undefined) {
      keys.submit(task, options.key, input, options, undefined, resolve, reject);
      meter.announcePressure();
      return undefined;
    }
    const watched = canCancel(options);
    const terms = placement ?? { watched, onProgress: options.onProgress && boundProgress(options.onProgress) };
    const item = this.submit(task, input, options, terms, resolve, reject);
    if (watched) {
      (item.extras as Extras).watch = startWatch(timers, name, options, (error, reason) =>
        this.coordinator.cancel(item, error, reason),
      );
    }
    meter.announcePressure();
    return item;
  }

  /** Accepts an item, leaving its key, signal and deadline to the caller. The options have been checked. */
  submit(task: TaskRecord, input: unknown, options: RunOptions, terms: Terms, resolve: Settle, reject: Settle): Item {
    const item = this.prepare(task, options, terms, resolve, reject);
    const encoder = this.capture(item, input, options, terms);
    // Capturing the input has run its getters, which may have done anything.
    throwIfCancelled(task.name, options);
    if (terms.admitted !== true) {
      const { delayMs = 0, affinity, transfer } = options;
      const heldBack = delayMs > 0 || (affinity !== undefined && item.route.group.affinity.hasLine(affinity));
      this.admit(item, heldBack, movedBytes(transfer));
    }
    this.accept(item, encoder, options, terms, 1);
    return item;
  }

  /** An item with its route and policy, and no input yet. */
  prepare(task: TaskRecord, options: RunOptions, terms: Terms, resolve: Settle, reject: Settle): Item {
    const { settings, observers } = this.coordinator;
    const route = this.routeOf(options, terms.workerId);
    const given = policyOf(settings.policy, options);
    const policy = options.transfer?.length ? { ...given, maxAttempts: 1 } : given;
    const item = new Item(task, route, resolve, reject);
    const extras = new Extras(policy, terms.watched === true || timeLimit(policy) !== Infinity ? WATCHED : 0, route);
    extras.attempt = terms.attempt ?? 1;
    extras.unlisted = terms.unlisted === true;
    extras.affinity = options.affinity;
    if ('observation' in terms) extras.observation = terms.observation;
    else if (observers.watchSubmissions) extras.observation = observers.submitted(task.name, terms.caller);
    item.extras = extras;
    const reports = terms.onProgress !== undefined || terms.joinable === true;
    item.format = (extras.observation === undefined ? 0 : TIMED) | (reports ? PROGRESS : 0);
    return item;
  }

  /** Returns the encoder that holds the input, unless it fits in a slot. */
  capture(item: Item, input: unknown, { transfer }: RunOptions, { key, captured }: Terms): Encoder | undefined {
    const { inputs, settings } = this.coordinator;
    const context = captured === undefined ? settings.context?.capture() : captured.context;
    const hasEnvelope = key !== undefined || context !== undefined;
    const kind = hasEnvelope || transfer?.length ? BYTES : kindOf(input);
    item.format |= kind | (hasEnvelope ? ENVELOPE : 0);
    if (kind !== BYTES) {
      item.input = input;
      return undefined;
    }
    const encoder = inputs.encoder();
    encoder.encode(input, transfer);
    if (hasEnvelope) {
      encoder.append(key);
      inputs.appendContext(encoder, context);
    }
    item.size = encoder.size;
    return encoder;
  }

  /** Counts a prepared item as unsettled, under `ids` ids, and sends it on its way. */
  accept(item: Item, encoder: Encoder | undefined, options: RunOptions, terms: Terms, ids: number): void {
    const { coordinator } = this;
    const { group } = item.route;
    const { affinity, delayMs = 0, transfer } = options;
    const extras = item.extras as Extras;
    const direct = encoder !== undefined && affinity === undefined && delayMs === 0 && encoder.externals === undefined;
    if (encoder !== undefined && !direct) {
      extras.movedBytes = movedBytes(transfer);
      item.input = coordinator.inputs.store(encoder, transfer && new Set(transfer).size);
      coordinator.meter.bytes += extras.movedBytes;
    }
    coordinator.enter(item, terms.id === undefined ? ids : 0);
    item.id = terms.id ?? item.id;
    group.watchdog.expect(timeLimit(extras.policy));
    if (terms.onProgress !== undefined) coordinator.progress.listen(item, terms.onProgress);
    if (affinity !== undefined) group.affinity.join(item, extras, affinity);
    if (direct) group.placeEncoded(item, encoder);
    else coordinator.sendAfter(item, delayMs);
  }

  groupOf(name: string | undefined): Group {
    const { groups } = this.coordinator;
    const group = name === undefined ? groups[0] : groups.find(({ settings }) => settings.name === name);
    if (group) return group;
    const names = groups.slice(1).map(({ settings }) => settings.name);
    throw invalidOption(`There is no group "${name}": the pool has ${names.join(', ') || 'no groups'}`);
  }

  private acceptPlain(item: Item, input: unknown): void {
    const { coordinator } = this;
    const { meter, inputs } = coordinator;
    const encoder = inputs.encoder();
    item.size = encoder.encode(input);
    const near = coordinator.unsettled >= meter.quietItems || meter.bytes + item.size > meter.quietBytes;
    if (near || !coordinator.lifecycle.isOpen) this.admit(item);
    if (encoder.externals !== undefined) item.input = inputs.store(encoder);
    coordinator.enter(item, 1);
    if (item.input === undefined) item.route.group.placeEncoded(item, encoder);
    else item.route.group.place(item);
  }

  /** Throws unless the pool is open and has room for the item. */
  admit({ route, size }: Item, heldBack = false, moved = 0): void {
    const { lifecycle, meter, unsettled } = this.coordinator;
    if (!lifecycle.isOpen) throw lifecycle.refusal();
    if (unsettled < meter.quietItems && meter.bytes + size + moved <= meter.quietBytes) return;
    meter.admit(size + moved, () => !heldBack && route.group.hasFreeCell());
  }

  private routeOf({ group: name, affinity, priority }: RunOptions, workerId: number | undefined): Route {
    if (workerId !== undefined) {
      const group = this.coordinator.groups.findLast(({ settings }) => settings.firstWorkerId <= workerId);
      const route = group?.routes[FIRST_OWN_LANE + workerId - group.settings.firstWorkerId];
      if (route === undefined) throw invalidOption(`There is no worker ${workerId}`);
      return route;
    }
    const group = this.groupOf(name);
    if (affinity !== undefined) return group.affinity.routeOf(affinity);
    if (priority === 'high') return group.routes[HIGH_LANE];
    return group.routes[priority === 'low' ? LOW_LANE : NORMAL_LANE];
  }
}

/** Transferred buffers take no encoded bytes, but wait in memory all the same. */
function movedBytes(transfer: readonly object[] | undefined): number {
  return (
    transfer?.reduce((sum: number, object) => sum + (object instanceof ArrayBuffer ? object.byteLength : 0), 0) ?? 0
  );
}
