/** Lets a test call a task as the plain function that it is. */
import { SkuaError } from '../api/errors.js';
import { taskHooks } from '../api/task-hooks.js';
import type { AnyTasks, TaskContext } from '../api/task-types.js';
import {
  anything,
  boolean,
  type Check,
  callable,
  check,
  checkOptions,
  checks,
  record,
  string,
  whole,
} from '../options/checks.js';
import { forkInline } from '../worker/inline-fork.js';
import { Tasks } from '../worker/tasks.js';
import { wrapped } from '../worker/wrappers.js';
import { exportsOf } from './test-pool.js';

/** Any part of a context, and the module whose `tasks` its `fork` may start. */
export type TestContextFields<Module = AnyTasks> = Partial<TaskContext<NoInfer<Module>>> & { tasks?: Module };

const FIELD_CHECKS = checks({
  attempt: whole(1),
  itemId: whole(0),
  key: string,
  workerId: whole(0),
  context: anything,
  signal: check('an AbortSignal', (value) => typeof (value as AbortSignal | null)?.aborted === 'boolean'),
  aborted: boolean,
  heartbeat: callable,
  progress: callable,
  fork: callable,
  host: record,
  hostSync: record,
  tasks: anything,
} satisfies Record<keyof TestContextFields, Check>);

/** The context of a first attempt that nobody aborts or listens to, but for what `fields` says. */
export function createTestContext<Module = AnyTasks>(fields: TestContextFields<Module> = {}): TaskContext<Module> {
  checkOptions(fields, FIELD_CHECKS, 'The fields');
  // Only items name their task by a number.
  const tasks = new Tasks(exportsOf(fields.tasks ?? {}), { get: String }, false);
  const signal = fields.signal ?? (fields.aborted ? AbortSignal.abort() : new AbortController().signal);
  const fork = (name: string, input: unknown) => {
    if (fields.tasks !== undefined) return forkInline(tasks.byName(name), input, context);
    throw new SkuaError('SKUA_UNKNOWN_TASK', `To fork "${name}", give createTestContext the module as its tasks`);
  };
  const context: TaskContext<Module> = {
    attempt: fields.attempt ?? 1,
    itemId: fields.itemId ?? 1,
    key: fields.key,
    workerId: fields.workerId ?? 0,
    context: fields.context,
    signal,
    get aborted() {
      return fields.aborted === true || signal.aborted;
    },
    heartbeat: fields.heartbeat ?? (() => {}),
    progress: fields.progress ?? (() => {}),
    host: fields.host ?? {},
    hostSync: fields.hostSync ?? {},
    fork: fields.fork ?? (fork as never),
  };
  return context;
}

/** Calls `work` as a worker calls a task: inside the wrappers of `aroundTasks`, with `context` as its `currentTask()`. */
export function withTaskContext<Result, Module = AnyTasks>(context: TaskContext<Module>, work: () => Result): Result {
  record(context, 'The context');
  callable(work, 'The work');
  return wrapped(() => work(), taskHooks().wrappers)(undefined, context) as Result;
}
