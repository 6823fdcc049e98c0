/** Gives `ctx.fork` to a task that runs outside a worker's loop, where no other worker could steal a child. */
import { SkuaError } from '../api/errors.js';
import type { ForkHandle } from '../api/task-types.js';
import { isThenable } from '../api/thenable.js';
import { unmarked } from '../api/transfer.js';
import type { Task } from './tasks.js';

/** The child runs once, when it is first joined or awaited. */
export function forkInline(task: Task, input: unknown, context: unknown): ForkHandle<unknown> {
  const { run } = task;
  if (task.missing) run(undefined, undefined);
  let outcome: (() => unknown) | undefined;
  const start = (): (() => unknown) => {
    try {
      const result = run(input, context);
      return () => result;
    } catch (error) {
      return () => {
        throw error;
      };
    }
  };
  const result = (): unknown => {
    outcome ??= start();
    return outcome();
  };
  return {
    join() {
      if (!task.isAsync && !isThenable(result())) return unmarked(result());
      const problem = `The child "${task.name}" is async, so join() cannot wait for it: await its handle`;
      throw new SkuaError('SKUA_INVALID_JOIN', problem);
    },
    // biome-ignore lint/suspicious/noThenProperty: a handle is meant to be awaited.
    then: (onResult, onError) => Promise.resolve().then(result).then(unmarked).then(onResult, onError),
  };
}
