/** The time, timers and chance, as skua sees them. A simulation of the pool replaces this module. */
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';

/**
 * Each function is taken once, so that an application's fake timers do not stop the pool under it. They may be there
 * already: @sinonjs/fake-timers, which Jest and vitest use, keeps what it has replaced on its clock.
 */
function real<Owner, Name extends keyof Owner & string>(owner: Owner, name: Name): Owner[Name] {
  const found: Owner[Name] = owner[name];
  return (found as { clock?: Record<string, Owner[Name]> }).clock?.[`_${name}`] ?? found;
}

export const setTimeout = real(timers, 'setTimeout');
export const clearTimeout = real(timers, 'clearTimeout');
export const setImmediate = real(timers, 'setImmediate');

/** Milliseconds on a monotonic clock that all threads share. */
export const now: () => number = performance.now.bind(performance);

/** How long either side works before it lets its event loop turn. */
export const SLICE_MS = 1;

const RESOLVED = Promise.resolve();

/** `queueMicrotask` without the async resource that Node makes for each call. */
export function soon(callback: () => void): void {
  RESOLVED.then(callback);
}

/** Called from inside a microtask, this runs the callback once the microtask queue is empty. */
export const nextTick: (callback: () => void) => void = real(process, 'nextTick');

/** A fraction from 0 up to 1. */
export const { random } = Math;
