/** What `map`, `stream` and `reduce` share: they pull from a source, a slice of time at once, while the queue has room. */
import { now, SLICE_MS, setImmediate, setTimeout, soon } from '../../platform/clock.js';
import { ParallelLoop } from './loop.js';
import type { Source } from './source.js';

const MAX_BYTES_IN_FLIGHT = 64 * 2 ** 20;
/** How often a loop looks for room in a queue that others have filled. */
const FULL_QUEUE_MS = 2;

export abstract class SourceLoop extends ParallelLoop {
  protected abstract readonly source: Omit<Source, 'pull'>;
  protected pulled = 0;
  /** Set once nothing more is to be pulled. */
  protected drained = false;
  private fillScheduled = false;

  /** Pulls and submits inputs while there is room, for one slice of time. */
  fill(until = now() + SLICE_MS): void {
    const { source } = this;
    const { caller } = this.terms;
    while (!this.drained && !source.pulling && this.hasRoom()) {
      // A generator may call the pool, which must know whether a host function waits for that.
      const pulling = caller === undefined ? this.pull() : caller.runInAsyncScope(this.pull, this);
      pulling?.then(() => this.fill(until));
      if (now() < until) continue;
      this.fillSoon(setImmediate);
      return;
    }
  }

  /** Fills later, because the caller may be in a transition, where a user's generator must not run. */
  fillSoon(schedule: (callback: () => void) => void = soon): void {
    if (this.fillScheduled) return;
    this.fillScheduled = true;
    schedule(() => {
      this.fillScheduled = false;
      this.fill();
    });
  }

  protected abstract hasRoom(): boolean;

  /** Pulls once from the source, as much as suits the loop now. */
  protected abstract pull(): Promise<void> | undefined;

  /**
   * Whether the pool has room for another item of a loop that has `inFlight`, and may have `perCell` for each place on a
   * worker. `heldBytes` is input that the loop holds outside the queue.
   */
  protected queueHasRoom(inFlight: number, perCell: number, heldBytes = 0): boolean {
    const { capacity, dispatcher } = this;
    const { backpressure, items } = this.parts;
    if (inFlight >= capacity * perCell) return false;
    if (inFlight > capacity && items.bytes + heldBytes > Math.min(MAX_BYTES_IN_FLIGHT, backpressure.quietBytes))
      return false;
    if (backpressure.hasRoom(() => dispatcher.hasFreeCell(), this.terms.hostCall)) return true;
    // The loop's own results will bring it back, if it has any to come.
    if (inFlight === 0) this.fillSoon((fill) => setTimeout(fill, FULL_QUEUE_MS));
    return false;
  }

  protected override end(): void {
    this.source.release?.();
    super.end();
  }
}
