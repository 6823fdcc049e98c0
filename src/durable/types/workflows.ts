/** The public types that workflow code uses. */
import type { Settled } from '../../api/pool-types.js';
import type { AnyTasks, InputArguments, TaskInput, TaskName, TaskResult } from '../../api/task-types.js';
import type { StoredRunOptions } from './submitting.js';

/** The options of `wf.step` and `wf.child`. */
export interface StepOptions<Tasks = AnyTasks> extends StoredRunOptions {
  delayMs?: number;
  /** The task that undoes this step if the workflow fails or is cancelled. It gets `{ input, result }`. */
  compensate?: TaskName<Tasks>;
}

/** The options of `wf.map`. `deadlineMs` covers the call, the others each element. */
export interface WorkflowMapOptions<Tasks = AnyTasks> extends StepOptions<Tasks> {
  /** `'throw'`, the default, withdraws the rest at the first failure; `'collect'` gives a `Settled` for each element. */
  onError?: 'throw' | 'collect';
  /** The most elements that are unfinished at once. Default 1,000. */
  concurrency?: number;
}

/** The options of `wf.waitFor`. */
export interface WaitOptions<Value> {
  timeoutMs?: number;
  /** The answer after a timeout. Without it, a timeout throws `SKUA_TIMEOUT`. */
  fallback?: Value;
}

// biome-ignore lint/suspicious/noExplicitAny: the caller knows what its workflows take and give.
type Untyped = any;

/** A workflow's second argument: all that workflow code may await. Name the task module's type to type the steps. */
export interface WorkflowContext<Tasks = AnyTasks> {
  /** The instance's id. */
  readonly id: string;
  /** The idempotency key that the instance was started with. */
  readonly key: string | undefined;
  /** When the instance was accepted, in milliseconds since 1970. */
  readonly createdAt: number;
  /** Runs a task on the pool and records its outcome. A recorded step never runs again. */
  step<Name extends TaskName<Tasks>>(
    name: string,
    task: Name,
    ...rest: InputArguments<Tasks[Name], [options?: StepOptions<Tasks>]>
  ): Promise<TaskResult<Tasks[Name]>>;
  /** Runs a task on each input, as a step each, and gives every outcome in order. */
  map<Name extends TaskName<Tasks>>(
    name: string,
    task: Name,
    inputs: Iterable<TaskInput<Tasks[Name]>>,
    options: WorkflowMapOptions<Tasks> & { onError: 'collect' },
  ): Promise<Settled<TaskResult<Tasks[Name]>>[]>;
  /** Runs a task on each input, as a step each, and gives the results in order. */
  map<Name extends TaskName<Tasks>>(
    name: string,
    task: Name,
    inputs: Iterable<TaskInput<Tasks[Name]>>,
    options?: WorkflowMapOptions<Tasks>,
  ): Promise<TaskResult<Tasks[Name]>[]>;
  /** Runs another workflow as an instance of its own. */
  child<Result = Untyped>(
    name: string,
    workflow: string,
    input?: unknown,
    options?: StepOptions<Tasks>,
  ): Promise<Result>;
  /** Calls `compute` on the main thread and records what it gives: a clock reading, a random value. */
  memo<Value>(name: string, compute: () => Value | PromiseLike<Value>): Promise<Value>;
  /** Waits this many milliseconds, or until this time, across restarts. */
  sleep(name: string, until: number | Date): Promise<void>;
  /** The value of the next signal of this name, which may have come already. */
  waitFor<Value = Untyped>(name: string, options?: WaitOptions<Value>): Promise<Value>;
  /** Return what this gives, and the instance starts again with an empty history. Unread signals are kept. */
  continueAsNew(input?: unknown): Promise<never>;
}

/** Workflow functions by name. */
export type Workflows = Record<string, (input: Untyped, wf: WorkflowContext<Untyped>) => unknown>;
