/** Makes the monotonic clock agree across threads. On Node it does already; Deno and Bun start each thread's at zero. */
import { performance } from 'node:perf_hooks';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { RUNTIME } from './runtime.js';
import { wallClock } from './wall-clock.js';

/** Holds the date at which the clock of the thread that started this one read zero. */
const ORIGIN = 'skua.clockOrigin';
const IS_PER_THREAD = RUNTIME !== 'node';

/** A fake on the object itself is passed by. Bun has the method only there. */
const threadClock: () => number = (Object.getPrototypeOf(performance).now ?? performance.now).bind(performance);

function clockOfParent(): () => number {
  const origin = IS_PER_THREAD ? getEnvironmentData(ORIGIN) : undefined;
  if (typeof origin !== 'number') return threadClock;
  // Dates are whole milliseconds. With one added, no item seems to start before it was submitted.
  const offset = wallClock() + 1 - origin - threadClock();
  return () => threadClock() + offset;
}

export const sharedClock: () => number = clockOfParent();

/** Passes this thread's clock to the next one that it starts. `timeOrigin` would be wrong once the machine has slept. */
export function shareClock(): void {
  if (IS_PER_THREAD) setEnvironmentData(ORIGIN, wallClock() - sharedClock());
}
