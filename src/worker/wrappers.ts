/** Puts a task's function inside the wrappers that `skua/task` has registered. */
import type { TaskWrapper } from '../api/task-hooks.js';
import type { TaskContext } from '../api/task-types.js';
import { isThenable } from '../api/thenable.js';

export type TaskFunction = (input: unknown, context: unknown) => unknown;

/** Without wrappers, this returns the function itself. */
export function wrapped(run: TaskFunction, wrappers: readonly TaskWrapper[]): TaskFunction {
  return wrappers.reduceRight<TaskFunction>(
    (inner, wrapper) => (input, context) => wrapper(context as TaskContext, () => inner(input, context)),
    run,
  );
}

/**
 * The same for a forked child. An `async` wrapper would make every child async and so break `join()`. So where a wrapper
 * returns a promise for an outcome that it was given at once, the child's parent gets that outcome.
 */
export function wrappedChild(run: TaskFunction, wrappers: readonly TaskWrapper[]): TaskFunction {
  return wrapped(run, wrappers.map(keepingSynchronous));
}

function keepingSynchronous(wrapper: TaskWrapper): TaskWrapper {
  return (context, next) => {
    let state = 'waiting' as 'waiting' | 'returned' | 'threw';
    let outcome: unknown;
    const result = wrapper(context, () => {
      try {
        outcome = next();
        state = 'returned';
        return outcome;
      } catch (error) {
        outcome = error;
        state = 'threw';
        throw error;
      }
    });
    if (state === 'waiting' || !isThenable(result) || (state === 'returned' && isThenable(outcome))) return result;
    result.then(undefined, (error) => {
      // The parent hears of the child's own error. A failure of the wrapper itself has nobody left to go to.
      if (state !== 'threw') process.emitWarning(new Error('A wrapper failed after its task', { cause: error }));
    });
    if (state === 'threw') throw outcome;
    return outcome;
  };
}
