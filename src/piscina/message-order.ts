/**
 * Keeps a task's `parentPort` messages ahead of its outcome. The outcome comes through shared memory and would win the
 * race, so after any message the outcomes wait until the event loop has polled the ports.
 */
import { setImmediate } from '../platform/clock.js';

export class MessageOrder {
  /** Each thread counts its messages here. */
  readonly posted = new Int32Array(new SharedArrayBuffer(4));
  private delivered = 0;
  private held: (() => void)[] = [];

  mustWait(): boolean {
    return this.held.length > 0 || Atomics.load(this.posted, 0) !== this.delivered;
  }

  afterDelivery(callback: () => void): void {
    if (this.held.push(callback) === 1) this.schedule();
  }

  /** For when the messages no longer matter, or have all been delivered, as they are before a thread's `exit`. */
  flush(): void {
    for (const callback of this.held.splice(0)) callback();
  }

  /** A whole poll phase lies between two immediates, but not always before the first. */
  private schedule(): void {
    setImmediate(() => {
      const posted = Atomics.load(this.posted, 0);
      const due = new Set(this.held);
      setImmediate(() => {
        this.delivered = posted;
        const ready = this.held.filter((callback) => due.has(callback));
        this.held = this.held.filter((callback) => !due.has(callback));
        if (this.held.length > 0) this.schedule();
        for (const callback of ready) callback();
      });
    });
  }
}
