import { SkuaError } from '../../api/errors.js';
import { NO_OWNER } from '../../protocol/memory/slot.js';
import type { Coordinator } from '../coordinator.js';

/** Measures the depth of the queue, and refuses or slows producers by it. */
export class Meter {
  /** The size of all unsettled inputs. */
  bytes = 0;
  /** Below these, no limit is near and `run` need not look closer. */
  readonly quietItems: number;
  readonly quietBytes: number;
  pressured = false;
  private readonly coordinator: Coordinator;
  private waiters: (() => void)[] = [];

  constructor(coordinator: Coordinator) {
    const { highWaterMark, maxQueue, maxQueueBytes } = coordinator.settings;
    this.coordinator = coordinator;
    this.quietItems = Math.min(highWaterMark, maxQueue);
    this.quietBytes = maxQueueBytes / 2;
  }

  /** An item that a worker has room for counts as running, so that a limit does not depend on how fast threads wake. */
  waiting(): number {
    let waiting = this.coordinator.unsettled;
    for (const group of this.coordinator.groups) waiting -= group.runnable();
    return Math.max(0, waiting);
  }

  /** Whether one more item is within `maxQueue`. `runsAtOnce` says whether it would not wait. */
  hasRoom(runsAtOnce: () => boolean): boolean {
    const { maxQueue } = this.coordinator.settings;
    return this.coordinator.unsettled < maxQueue || this.waiting() + (runsAtOnce() ? 0 : 1) <= maxQueue;
  }

  /** Throws unless there is room for one more item of this size. */
  admit(size: number, runsAtOnce: () => boolean): void {
    const { maxQueue, maxQueueBytes } = this.coordinator.settings;
    if (!this.hasRoom(runsAtOnce)) {
      throw new SkuaError('SKUA_QUEUE_FULL', `The queue holds its maxQueue of ${maxQueue} items. Await ready() first`);
    }
    if (this.bytes + size > maxQueueBytes && this.bytes - this.runningBytes() + size > maxQueueBytes) {
      const problem = `An input of ${size} bytes would take the queue past its maxQueueBytes of ${maxQueueBytes}`;
      throw new SkuaError('SKUA_QUEUE_FULL', problem);
    }
  }

  /** Whether `ready()` waits. */
  isHigh(): boolean {
    const { unsettled, settings, groups } = this.coordinator;
    if (unsettled < this.quietItems && this.bytes <= this.quietBytes) return false;
    const waiting = this.waiting();
    if (waiting > settings.highWaterMark || (waiting > 0 && this.bytes > this.quietBytes)) return true;
    return !this.hasRoom(() => groups[0].hasFreeCell());
  }

  /** After a submission. */
  announcePressure(): void {
    if (this.pressured || !this.isHigh()) return;
    this.pressured = true;
    this.coordinator.emit('backpressure', { queued: this.waiting() });
  }

  /** Calls back once the queue is no longer high, or the pool has closed. */
  whenLow(callback: () => void): void {
    this.waiters.push(callback);
    this.announcePressure();
    this.coordinator.pump.kick();
  }

  hasWaiters(): boolean {
    return this.waiters.length > 0;
  }

  /** After items have settled. */
  relieve(): void {
    if (this.isHigh()) return;
    this.pressured = false;
    this.wakeWaiters();
    this.coordinator.emit('drain');
  }

  wakeWaiters(): void {
    const { waiters } = this;
    this.waiters = [];
    for (const callback of waiters) callback();
  }

  private runningBytes(): number {
    let bytes = 0;
    for (const { slotTable } of this.coordinator.groups) {
      for (const item of slotTable.currentItems()) {
        if (item.slot >= 0 && slotTable.claimantOf(item.slot) !== NO_OWNER)
          bytes += item.size + (item.extras?.movedBytes ?? 0);
      }
    }
    return bytes;
  }
}
