/** A clock for a durable app that stands still until a test moves it. */
import type { AppClock } from '../durable/engine/clock.js';

interface Timer {
  at: number;
  fire(): void;
}

export class TestClock implements AppClock {
  #time: number;
  /** An app has one timer for each of its few background loops, so a search is as good as a heap. */
  readonly #timers = new Set<Timer>();

  constructor(time: number) {
    this.#time = time;
  }

  date(): number {
    return this.#time;
  }

  elapsed(): number {
    return this.#time;
  }

  after(ms: number, fire: () => void): () => void {
    const timer = { at: this.#time + Math.ceil(ms), fire };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Moves to the next timer or to `end`, whichever is sooner, and fires what is due then. Says whether anything was. */
  stepTowards(end: number): boolean {
    const timers = [...this.#timers];
    this.#time = timers.reduce((soonest, { at }) => Math.min(soonest, at), end);
    const due = timers.filter(({ at }) => at <= this.#time);
    for (const timer of due) if (this.#timers.delete(timer)) timer.fire();
    return due.length > 0;
  }
}
