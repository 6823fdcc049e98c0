/** Gives a task module the running task's context without an argument, and lets it wrap every task of its thread. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { SkuaError } from '../api/errors.js';
import { type TaskWrapper, taskHooks } from '../api/task-hooks.js';
import type { AnyTasks, TaskContext } from '../api/task-types.js';

/** Has the thread's workers run each task inside the storage, which all copies of this module share. */
function trackTasks(): AsyncLocalStorage<TaskContext> {
  const hooks = taskHooks();
  if (hooks.storage !== undefined) return hooks.storage;
  const storage = new AsyncLocalStorage<TaskContext>();
  hooks.storage = storage;
  hooks.wrappers = [(context, next) => storage.run(context, next), ...hooks.wrappers];
  return storage;
}

// This cannot wait for the first use, which may come after an `await`. The mark lets a bundler drop it with `currentTask`.
const storage = /* @__PURE__ */ trackTasks();

/** The context of the running task, also after an `await` and in callbacks. Throws `SKUA_NO_TASK` outside a task. */
export function currentTask<Tasks = AnyTasks>(): TaskContext<Tasks> {
  const context = storage.getStore();
  if (context !== undefined) return context as TaskContext<Tasks>;
  throw new SkuaError(
    'SKUA_NO_TASK',
    'currentTask() was called outside a task, or in one that began before skua/task was imported. ' +
      'To call a task directly in a test, use withTaskContext from skua/testing',
  );
}

/** Wraps every task that starts on this thread from now on, inside any earlier wrappers. Returns a function that undoes it. */
export function aroundTasks(wrapper: TaskWrapper): () => void {
  if (typeof wrapper !== 'function') {
    throw new SkuaError('SKUA_INVALID_OPTION', `aroundTasks needs a function of (ctx, next), not ${typeof wrapper}`);
  }
  const hooks = taskHooks();
  // A function of its own, so that a wrapper that was added twice is removed once.
  const added: TaskWrapper = (context, next) => wrapper(context, next);
  hooks.wrappers = [...hooks.wrappers, added];
  return () => {
    hooks.wrappers = hooks.wrappers.filter((other) => other !== added);
  };
}
