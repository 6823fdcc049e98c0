/**
 * Holds acks back for a moment while the threads have more work waiting. A commit costs as much as a dozen jobs' share
 * of it, so a commit for each job of a millisecond would take a third of the machine.
 */
import { clearTimeout, setTimeout } from '../../platform/clock.js';

const GATHER_MS = 25;

export class AckGathering {
  #open: { ended: Promise<void>; end(): void; timer: NodeJS.Timeout } | undefined;

  /** Resolves, for all who have joined, when the moment is over or `end` is called. */
  join(): Promise<void> {
    if (this.#open) return this.#open.ended;
    let end!: () => void;
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.#open = { ended, end, timer: setTimeout(() => this.end(), GATHER_MS) };
    return ended;
  }

  end(): void {
    if (!this.#open) return;
    clearTimeout(this.#open.timer);
    this.#open.end();
    this.#open = undefined;
  }
}
