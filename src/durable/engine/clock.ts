/** The clock by which an app's work falls due. A test gives the app one that it can move. */

import { clearTimeout, now, setTimeout } from '../../platform/clock.js';
import { wallClock } from '../../platform/wall-clock.js';

/** Timers stop while a machine sleeps and ignore a clock that is set, so a long wait is taken in pieces. */
const LONGEST_WAIT_MS = 60_000;

export interface AppClock {
  /** Milliseconds since 1970. */
  date(): number;
  /** Milliseconds that only grow, whatever the date is set to. */
  elapsed(): number;
  /**
   * Calls `fire` after this long, or sooner if the wait is long, without keeping the process alive. Returns a function
   * that cancels the call.
   */
  after(ms: number, fire: () => void): () => void;
}

export const SYSTEM_CLOCK: AppClock = {
  date: wallClock,
  elapsed: now,
  after(ms, fire) {
    const timer = setTimeout(fire, Math.min(ms, LONGEST_WAIT_MS)).unref();
    return () => clearTimeout(timer);
  },
};
