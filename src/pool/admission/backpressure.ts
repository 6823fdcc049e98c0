/** Measures the depth of the queue, and refuses or slows producers by it. */
import { SkuaError } from '../../api/errors.js';
import { NO_OWNER } from '../../protocol/memory/slot.js';
import type { HostCall } from '../calls/host.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import type { ItemStates } from '../items/item-states.js';
import type { Emit } from '../items/status.js';

interface Parts {
  limits: { highWaterMark: number; maxQueue: number; maxQueueBytes: number };
  items: ItemStates;
  /** One for each group, the pool's own threads first. */
  dispatchers: readonly Dispatcher[];
  emit: Emit;
}

export class Backpressure {
  /** Below these, no limit is near and `run` need not look closer. */
  readonly quietItems: number;
  readonly quietBytes: number;
  /** True between the events `backpressure` and `drain`. */
  pressured = false;
  private readonly parts: Parts;
  private waiters: (() => void)[] = [];

  constructor(parts: Parts) {
    const { highWaterMark, maxQueue, maxQueueBytes } = parts.limits;
    this.parts = parts;
    this.quietItems = Math.min(highWaterMark, maxQueue);
    this.quietBytes = maxQueueBytes / 2;
  }

  /**
   * Whether one more item is within `maxQueue`. `runsAtOnce` says whether it would not wait. The queue may be waiting
   * for a host function, so the items of a `hostCall` are also let in while they alone are within the limit.
   */
  hasRoom(runsAtOnce: () => boolean, hostCall?: HostCall): boolean {
    const { items, limits } = this.parts;
    if (hostCall !== undefined && hostCall.nestedItems <= limits.maxQueue) return true;
    return items.unsettled < limits.maxQueue || this.waiting() + (runsAtOnce() ? 0 : 1) <= limits.maxQueue;
  }

  /** Throws unless there is room for one more item of this size. */
  admit(size: number, runsAtOnce: () => boolean, hostCall: HostCall | undefined): void {
    const { maxQueue, maxQueueBytes } = this.parts.limits;
    const { bytes } = this.parts.items;
    if (!this.hasRoom(runsAtOnce, hostCall)) {
      throw new SkuaError('SKUA_QUEUE_FULL', `The queue holds its maxQueue of ${maxQueue} items. Await ready() first`);
    }
    if (hostCall?.nestedItems === 0 && size <= maxQueueBytes) return;
    if (bytes + size > maxQueueBytes && bytes - this.runningBytes() + size > maxQueueBytes) {
      const problem = `An input of ${size} bytes would take the queue past its maxQueueBytes of ${maxQueueBytes}`;
      throw new SkuaError('SKUA_QUEUE_FULL', problem);
    }
  }

  /** Whether `ready()` waits. */
  isHigh(): boolean {
    const { items, limits, dispatchers } = this.parts;
    if (items.unsettled < this.quietItems && items.bytes <= this.quietBytes) return false;
    const waiting = this.waiting();
    if (waiting > limits.highWaterMark || (waiting > 0 && items.bytes > this.quietBytes)) return true;
    return !this.hasRoom(() => dispatchers[0].hasFreeCell());
  }

  /** Called after a submission. */
  announce(): void {
    if (this.pressured || !this.isHigh()) return;
    this.pressured = true;
    this.parts.emit('backpressure', { queued: this.waiting() });
  }

  /** Calls back once the queue is no longer high, or the pool has closed. */
  whenLow(callback: () => void): void {
    this.waiters.push(callback);
    this.announce();
  }

  hasWaiters(): boolean {
    return this.waiters.length > 0;
  }

  /** Called after items have settled. */
  relieve(): void {
    if (this.isHigh()) return;
    this.pressured = false;
    this.wakeWaiters();
    this.parts.emit('drain');
  }

  wakeWaiters(): void {
    for (const callback of this.waiters.splice(0)) callback();
  }

  /** An item that a worker has room for counts as running, so that a limit does not depend on how fast threads wake. */
  private waiting(): number {
    let waiting = this.parts.items.unsettled;
    for (const dispatcher of this.parts.dispatchers) waiting -= dispatcher.runnable();
    return Math.max(0, waiting);
  }

  private runningBytes(): number {
    let bytes = 0;
    for (const { group } of this.parts.dispatchers) {
      for (const { slot, size, extras } of group.slotTable.currentItems()) {
        if (group.slotTable.claimantOf(slot) !== NO_OWNER) bytes += size + extras.movedBytes;
      }
    }
    return bytes;
  }
}
