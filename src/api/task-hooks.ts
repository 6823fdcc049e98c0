/**
 * The place where `skua/task` leaves its wrappers for the worker to find. The two are separate bundles, and may come from
 * different copies of the package, so this is a global of the thread, and its shape may only ever be added to.
 */
import type { AsyncLocalStorage } from 'node:async_hooks';
import type { TaskContext } from './task-types.js';

/** Runs around a task. `next` calls the task, or the next wrapper, and gives what that returns: a value or a promise. */
export type TaskWrapper = (context: TaskContext, next: () => unknown) => unknown;

export interface TaskHooks {
  /** Outermost first. The list is replaced and never changed, so that a worker can see a change at a glance. */
  wrappers: readonly TaskWrapper[];
  /** Holds the running task's context, once `skua/task` has been loaded. */
  storage?: AsyncLocalStorage<TaskContext>;
}

const HOOKS = Symbol.for('skua.taskHooks');

export function taskHooks(): TaskHooks {
  if (!(HOOKS in globalThis)) Object.defineProperty(globalThis, HOOKS, { value: { wrappers: [] } });
  return Reflect.get(globalThis, HOOKS);
}
