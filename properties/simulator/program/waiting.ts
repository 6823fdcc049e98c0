/** How the simulated program waits, for time and for the pool. */
import { record } from '../checks/record.js';
import { machine } from '../machine/machine.js';
import type { SimulatedPromise } from '../node/promise.js';

/** Runs a callback in a turn of its own, as input from outside would. It does not keep the process alive. */
export function later(ms: number, callback: () => void): void {
  machine.after(ms, () => machine.main.addEvent(callback, callback));
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => later(ms, resolve));
}

export function isPending(promise: Promise<unknown>): boolean {
  return (promise as unknown as SimulatedPromise).status === 'pending';
}

/** Notes a promise that must settle, and that must keep the process alive until it has. */
export function awaiting<Result>(what: string, promise: Promise<Result>): Promise<Result> {
  const forget = (): unknown => record.awaited.delete(promise);
  record.awaited.set(promise, what);
  promise.then(forget, forget);
  return promise;
}
