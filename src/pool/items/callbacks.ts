/**
 * Keeps users' code out of the middle of a transition. Whatever would call a listener, `onProgress` or `retryOnError`
 * while items or slots are being moved waits until the move is complete, so that code may do anything to the pool.
 */
import type { AsyncLocalStorage } from 'node:async_hooks';
import { describeError } from '../../api/errors.js';
import { assert } from '../../platform/assert.js';

// One record serves every pool of the thread, since no transition ever calls into another pool.
let depth = 0;
let isCatchingUp = false;
const deferred: (() => void)[] = [];

export function isInTransition(): boolean {
  return depth > 0;
}

/** Whether something has been put off, so that what follows must wait too if it is to keep its order. */
export function hasDeferred(): boolean {
  return deferred.length > 0;
}

/** Runs `change` with users' code held back, and then whatever it has put off. */
export function transition<Result>(change: () => Result): Result {
  depth++;
  try {
    return change();
  } finally {
    if (--depth === 0 && deferred.length > 0 && !isCatchingUp) catchUp();
  }
}

/** Runs a step that may call users' code: at once, or when the transition that is under way has ended. */
export function afterTransition(step: () => void): void {
  if (depth === 0) step();
  else deferred.push(step);
}

function catchUp(): void {
  let done = 0;
  isCatchingUp = true;
  try {
    while (done < deferred.length) deferred[done++]();
  } finally {
    isCatchingUp = false;
    if (done === deferred.length) deferred.length = 0;
    else deferred.splice(0, done);
  }
}

export function warn(message: string, cause?: unknown): void {
  const warning = new Error(message, cause === undefined ? undefined : { cause });
  process.emitWarning(Object.assign(warning, { name: 'SkuaWarning' }));
}

/** Where each pool that is running host functions keeps the current one's call. */
export const hostCallStorages = new Set<AsyncLocalStorage<unknown>>();

/** A turn of a pool inherits the context of whatever scheduled it, but a listener's calls are no host function's. */
function outsideHostCalls<Result>(callback: () => Result): Result {
  for (const storage of hostCallStorages) {
    if (storage.getStore() !== undefined) return storage.run(undefined, outsideHostCalls, callback) as Result;
  }
  return callback();
}

/** Calls users' code. What it throws becomes a warning, because the coordinator must go on. */
export function callUser<Result>(what: string, callback: () => Result): Result | undefined {
  assert(depth === 0, `${what} was called in the middle of a transition`);
  const report = (error: unknown): void => warn(`${what} threw: ${describeError(error)}`, error);
  try {
    const result = outsideHostCalls(callback);
    if (result instanceof Promise) result.catch(report);
    return result;
  } catch (error) {
    report(error);
    return undefined;
  }
}
