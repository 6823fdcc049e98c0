/** The time, timers and chance, as skua sees them. A simulation of the pool replaces this module. */
import { sharedClock } from './shared-clock.js';

export { clearTimeout, nextTick, queueMicrotask, setImmediate, setInterval, setTimeout } from './real-timers.js';

/** Milliseconds on a monotonic clock that all threads share. */
export const now: () => number = sharedClock;

/** How long either side works before it lets its event loop turn. */
export const SLICE_MS = 1;

const RESOLVED = Promise.resolve();

/** `queueMicrotask` without the async resource that Node makes for each call. */
export function soon(callback: () => void): void {
  RESOLVED.then(callback);
}

/** A fraction from 0 up to 1. */
export const { random } = Math;
