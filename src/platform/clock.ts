/** The time, timers and chance, as skua sees them. A simulation of the pool replaces this module. */
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';

// Taken once, so that an application's fake timers do not stop the pool under it.
export const { setTimeout, clearTimeout, setImmediate } = timers;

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
export const nextTick: (callback: () => void) => void = process.nextTick;

/** A fraction from 0 up to 1. */
export const { random } = Math;
