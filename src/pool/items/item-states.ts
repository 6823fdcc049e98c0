/**
 * Owns the states of an item, and every transition between them.
 *
 *   new         made by admission, and nowhere yet
 *   held        behind a delay, the retry budget, other suspects or an earlier item of its affinity
 *   backlogged  waiting for room in its lane
 *   published   in a slot, where a worker may have claimed it
 *   taken       out of its slot, with the outcome of an attempt that is still to be acted on
 *   settled     answered, for good
 *
 *   new, taken ─ hold ─▶ held ─ backlog ─▶ backlogged ─ publish ─▶ published ─ take ─▶ taken
 *
 * An item skips `held` and `backlogged` when nothing is in its way. It may fail in any state, but succeeds only from
 * `published` or `taken`. Each unsettled item is in exactly one list or slot, which is how a closing pool finds them all.
 */
import type { FailedAttempt } from '../../api/errors.js';
import { assert } from '../../platform/assert.js';
import { now } from '../../platform/clock.js';
import type { Timers } from '../../platform/timers.js';
import { afterTransition } from './callbacks.js';
import type { HandleTable } from './handle-table.js';
import { type CancelReason, type Item, type ItemState, NO_SLOT } from './item.js';
import { LinkedList } from './linked-list.js';

/** The fields of an item that are read-only everywhere else. */
type Place = { state: ItemState; slot: number };

function isWaiting({ state }: Item): boolean {
  return state !== 'published' && state !== 'settled';
}

/** The unsettled items of one pool. */
export class ItemStates {
  unsettled = 0;
  /** The size of their inputs. */
  bytes = 0;
  nextId = 1;
  /** A recent reading of the clock, which the ack loop keeps so that no success needs one of its own. */
  time = now();
  readonly held = new LinkedList<Item>();
  readonly taken = new LinkedList<Item>();
  private readonly timers: Timers;
  private readonly handles: HandleTable;

  constructor(timers: Timers, handles: HandleTable) {
    this.handles = handles;
    this.timers = timers;
  }

  /** From here on, the item will settle. It takes `ids` new ids, or with 0 keeps the one that it has. */
  accept(item: Item, ids: number): void {
    assert(item.state === 'new', 'An item is accepted once');
    if (ids > 0) item.id = this.nextId;
    this.nextId += ids;
    this.unsettled++;
    item.task.unsettled++;
    this.bytes += item.size + item.extras.movedBytes;
    if (item.handles !== undefined) this.handles.retain(item.handles);
  }

  hold(item: Item): void {
    assert(item.state === 'new' || item.state === 'taken', `A ${item.state} item cannot be held`);
    this.move(item, 'held', NO_SLOT);
    this.held.push(item);
  }

  backlog(item: Item): void {
    assert(isWaiting(item) && item.extras.holds === 0, `A ${item.state} item cannot join a backlog`);
    this.move(item, 'backlogged', NO_SLOT);
    item.route.backlog.push(item);
  }

  publish(item: Item, slot: number): void {
    assert(isWaiting(item) && item.extras.holds === 0, `A ${item.state} item cannot be published`);
    this.move(item, 'published', slot);
  }

  /** The item's attempt is over, or no longer counts. A part that is cut from a lost batch begins its life here. */
  take(item: Item): void {
    assert(item.state === 'published' || item.state === 'new', `A ${item.state} item cannot be taken`);
    this.move(item, 'taken', NO_SLOT);
    this.taken.push(item);
  }

  /** Acts on a taken item once users' code has had its turn, unless that code has cancelled the item. */
  proceed(item: Item, step: () => void): void {
    afterTransition(() => {
      if (item.state === 'taken') step();
    });
  }

  succeed(item: Item, result: unknown): void {
    assert(item.state === 'published' || item.state === 'taken', `A ${item.state} item cannot succeed`);
    const { task } = item;
    task.completed++;
    task.lastSuccessAt = this.time;
    this.settle(item);
    item.resolve(result);
  }

  fail(item: Item, error: unknown, why?: FailedAttempt | CancelReason): void {
    item.task.failed += item.extras.batch?.weight ?? 1;
    this.settle(item);
    item.reject(error, why);
  }

  /** Ends a batch without an answer of its own. Its loop answers for its parts, or submits them again. */
  dissolve(item: Item): void {
    assert(item.state === 'taken' && item.extras.batch !== undefined, 'Only a taken batch is dissolved');
    this.settle(item);
  }

  private settle(item: Item): void {
    assert(item.state !== 'settled', 'An item settles once');
    const { extras } = item;
    this.move(item, 'settled', NO_SLOT);
    this.unsettled--;
    item.task.unsettled--;
    this.bytes -= item.size;
    if (item.handles !== undefined) this.handles.release(item.handles);
    if (extras.isShared) return;
    this.bytes -= extras.movedBytes;
    this.timers.cancel(extras.timer);
    extras.watch?.end();
    extras.budgetWait?.end();
    extras.cohort?.leave(item);
    extras.progress?.end();
    extras.place?.end();
    extras.nesting?.end();
  }

  private move(item: Item, state: ItemState, slot: number): void {
    const from = item.state;
    if (from === 'backlogged') item.route.backlog.remove(item);
    else if (from === 'taken') this.taken.remove(item);
    else if (from === 'held') this.held.remove(item);
    const place: Place = item;
    place.state = state;
    place.slot = slot;
  }
}
