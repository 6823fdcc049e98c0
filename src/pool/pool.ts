/** The public face of a pool: `createPool`, and the methods that users call. */
import { EventEmitter } from 'node:events';
import type { Runnable, TaskFunctions } from '../api/call-types.js';
import { SkuaError } from '../api/errors.js';
import type {
  BroadcastOptions,
  DeadLetters,
  IterateOptions,
  MapOptions,
  PoolEvents,
  PoolOptions,
  PoolStats,
  RangeOptions,
  ReduceOptions,
  RunOptions,
  Settled,
  StreamOptions,
} from '../api/pool-types.js';
import type { AnyTasks, InputArguments, TaskInput, TaskName, TaskResult, TaskValue } from '../api/task-types.js';
import { checkOptions, invalidOption } from '../options/checks.js';
import { random } from '../platform/clock.js';
import { termsOf } from './admission/admission.js';
import { BROADCAST_CHECKS, CLOSE_CHECKS, checkRunOptions, RUN_CHECKS } from './admission/run-options.js';
import { type Coordinator, createCoordinator } from './coordinator.js';
import { EXTENSION, type PoolExtension } from './extension.js';
import { callUser } from './items/callbacks.js';
import type { Reject, Resolve } from './items/item.js';
import { openExtension } from './open-extension.js';
import { mapElements } from './parallel/map.js';
import { foldRange, visitRange } from './parallel/range.js';
import { foldInputs } from './parallel/reduce.js';
import { ElementStream } from './parallel/stream.js';
import { settingsOf } from './settings.js';
import { statsOf } from './stats.js';
import { TaskFunctionTable } from './task-functions.js';

type Inputs<Task> = Iterable<TaskInput<Task>> | AsyncIterable<TaskInput<Task>>;
/** The inputs of a task that takes an array of them. */
type ElementsOf<Task> =
  TaskInput<Task> extends readonly (infer Input)[]
    ? Iterable<Input> | AsyncIterable<Input>
    : unknown extends TaskInput<Task>
      ? Iterable<unknown> | AsyncIterable<unknown>
      : never;
type Collecting = { onError: 'collect' };

/** The range that a task's parts are cut from; its `input` may be left out if the task takes none. */
type RangeOf<Task> = { start: number; end: number } & (TaskInput<Task> extends { input: infer Input }
  ? undefined extends Input
    ? { input?: Input }
    : { input: Input }
  : { input?: unknown });

// One executor for all calls, which spares `run` a closure.
let resolveCall: Resolve | undefined;
let rejectCall: Reject | undefined;
function captureSettlers(resolve: (result: never) => void, reject: Reject): void {
  resolveCall = resolve as Resolve;
  rejectCall = reject;
}

function deadLettersOf({ deadLetters, admission, backpressure }: Coordinator): DeadLetters {
  return {
    list: () => deadLetters.list(),
    replay: (id) =>
      new Promise((resolve, reject) => {
        admission.replay(deadLetters.toReplay(id), resolve, reject);
        deadLetters.discard(id);
        backpressure.announce();
      }),
    discard: (id) => deadLetters.discard(id),
  };
}

/** A pool of worker threads that run the tasks of one module. Make one with `createPool`. */
export class Pool<Tasks = AnyTasks> extends EventEmitter<PoolEvents> {
  readonly #coordinator: Coordinator;
  #extension: PoolExtension | undefined;
  readonly #functions: TaskFunctionTable;
  /** The items that used up their attempts. */
  readonly deadLetters: DeadLetters;

  constructor(module: URL | string, options?: PoolOptions) {
    super();
    this.#coordinator = createCoordinator(settingsOf(module, options), (name, ...event) => {
      const listeners = (this as EventEmitter).rawListeners(name);
      for (const listener of listeners) callUser(`A listener for ${name}`, () => listener.apply(this, event));
      return listeners.length > 0;
    });
    this.#functions = new TaskFunctionTable(this.#submit.bind(this), () => this.#coordinator.tasks.known);
    this.deadLetters = deadLettersOf(this.#coordinator);
    this.#coordinator.lifecycle.start();
  }

  /** Runs a task on a worker. The input is captured before this returns. Never throws: it rejects. */
  run<Name extends TaskName<Tasks>>(
    task: Runnable<Tasks, Name>,
    ...rest: InputArguments<Tasks[Name], [options?: RunOptions]>
  ): Promise<TaskResult<Tasks[Name]>>;
  run(task: string, input?: unknown, options?: RunOptions): Promise<unknown> {
    return this.#submit(task, input, options, 0);
  }

  /** Each task as a function, which gets exactly the arguments that it is given, and no context. */
  get tasks(): TaskFunctions<Tasks> {
    return this.#functions.plain as TaskFunctions<Tasks>;
  }

  /** `tasks`, with these options for each call. Throws on a bad option. */
  with(options: RunOptions): TaskFunctions<Tasks> {
    checkOptions(options, RUN_CHECKS);
    return this.#functions.with(options) as TaskFunctions<Tasks>;
  }

  /**
   * The values of a generator task, or of a task that returns an async iterable or a stream. A slow reader holds the task
   * back, and leaving the loop ends it. After a crash it starts again, and the values that have been read are skipped.
   */
  iterate<Name extends TaskName<Tasks>>(
    task: Name,
    ...rest: InputArguments<Tasks[Name], [options?: IterateOptions]>
  ): AsyncIterableIterator<TaskValue<Tasks[Name]>>;
  iterate(task: string, input?: unknown, options: IterateOptions = {}): AsyncIterableIterator<unknown> {
    return this.#coordinator.iterations.start(task, input, options);
  }

  /** Runs a task on every input, in adaptive batches, and resolves to the results in order. */
  map<Name extends TaskName<Tasks>>(
    task: Runnable<Tasks, Name>,
    inputs: Inputs<Tasks[Name]>,
    options: MapOptions<TaskInput<Tasks[Name]>> & Collecting,
  ): Promise<Settled<TaskResult<Tasks[Name]>>[]>;
  map<Name extends TaskName<Tasks>>(
    task: Runnable<Tasks, Name>,
    inputs: Inputs<Tasks[Name]>,
    options?: MapOptions<TaskInput<Tasks[Name]>>,
  ): Promise<TaskResult<Tasks[Name]>[]>;
  map(task: string, inputs: unknown, options: MapOptions<never> = {}): Promise<unknown[]> {
    return mapElements(this.#coordinator.loops, task, inputs, options);
  }

  /** Like `map`, but lazy and bounded: it pulls inputs only as fast as its results are taken. */
  stream<Name extends TaskName<Tasks>>(
    task: Runnable<Tasks, Name>,
    inputs: Inputs<Tasks[Name]>,
    options: StreamOptions<TaskInput<Tasks[Name]>> & Collecting,
  ): AsyncIterableIterator<Settled<TaskResult<Tasks[Name]>>>;
  stream<Name extends TaskName<Tasks>>(
    task: Runnable<Tasks, Name>,
    inputs: Inputs<Tasks[Name]>,
    options?: StreamOptions<TaskInput<Tasks[Name]>>,
  ): AsyncIterableIterator<TaskResult<Tasks[Name]>>;
  stream(task: string, inputs: unknown, options: StreamOptions<never> = {}): AsyncIterableIterator<unknown> {
    return new ElementStream(this.#coordinator.loops, task, inputs, options);
  }

  /** Calls a task with arrays of consecutive inputs, and folds the results in order. `combine` must be associative. */
  reduce<Name extends TaskName<Tasks>, Result = TaskResult<Tasks[Name]>>(
    task: Name,
    inputs: ElementsOf<Tasks[Name]>,
    combine: (left: NoInfer<Result>, right: NoInfer<Result>) => NoInfer<Result>,
    options: ReduceOptions<NoInfer<Result>> = {},
  ): Promise<Result> {
    return foldInputs(this.#coordinator.loops, task, inputs, combine, options);
  }

  /** Calls a task with `{ start, end, input }` on sub-ranges that together cover the range once. */
  forRange<Name extends TaskName<Tasks>>(
    task: Name,
    range: RangeOf<Tasks[Name]>,
    options: RangeOptions = {},
  ): Promise<void> {
    return visitRange(this.#coordinator.loops, task, range, options);
  }

  /** Like `forRange`, and folds the parts' results in index order. `combine` must be associative. */
  reduceRange<Name extends TaskName<Tasks>, Result = TaskResult<Tasks[Name]>>(
    task: Name,
    range: RangeOf<Tasks[Name]>,
    combine: (left: NoInfer<Result>, right: NoInfer<Result>) => NoInfer<Result>,
    options: ReduceOptions<NoInfer<Result>> = {},
  ): Promise<Result> {
    return foldRange(this.#coordinator.loops, task, range, combine, options);
  }

  /** Runs a task once on every worker that there is now, in every group, and resolves to the results by `workerId`. */
  broadcast<Name extends TaskName<Tasks>>(
    task: Runnable<Tasks, Name>,
    ...rest: InputArguments<Tasks[Name], [options?: BroadcastOptions]>
  ): Promise<TaskResult<Tasks[Name]>[]>;
  async broadcast(task: string, input?: unknown, options: BroadcastOptions = {}): Promise<unknown[]> {
    const { broadcasts } = this.#coordinator;
    checkOptions(options, BROADCAST_CHECKS);
    return options.sticky ? broadcasts.runSticky(task, input) : broadcasts.run(task, input);
  }

  /**
   * Captures an object and returns it. Wherever it then occurs in an input or a fork, only a handle travels, and each
   * thread decodes it once. Tasks must not change it. Sharing it again captures it anew, for later calls.
   */
  share<Value extends object>(value: Value): Value {
    const { status, admission, inputs } = this.#coordinator;
    if (typeof value !== 'object' || value === null) {
      throw invalidOption(`share needs an object, not ${value === null ? 'null' : typeof value}: put the value in one`);
    }
    if (!status.isOpen) admission.refuseUnlessNested();
    inputs.share(value);
    return value;
  }

  /** Lets the threads release a shared object once no item needs it. Returns whether it was shared. */
  unshare(value: object): boolean {
    return this.#coordinator.handles.unshare(value);
  }

  /** Resolves when the workers have loaded the module and run `setup`. */
  started(): Promise<void> {
    return this.#coordinator.lifecycle.started();
  }

  /** Resolves when the queue is within `highWaterMark`. Rejects if the pool closes first. */
  ready(): Promise<void> {
    return this.#coordinator.lifecycle.ready();
  }

  /** Resolves when nothing is unsettled. */
  idle(): Promise<void> {
    return this.#coordinator.lifecycle.idle();
  }

  /** A snapshot of the queue, the counters, the workers and the tasks. */
  stats(): PoolStats {
    return statsOf(this.#coordinator);
  }

  /** Terminates a worker as a crash would, for fault tests: the one with this `workerId`, or else a busy one, or any. */
  killWorker(workerId?: number): void {
    const { groups, settings } = this.#coordinator;
    const count = settings.groups.reduce((sum, group) => sum + group.threads, 0);
    if (workerId !== undefined && !(Number.isInteger(workerId) && workerId >= 0 && workerId < count)) {
      throw invalidOption(`killWorker needs a worker's index, from 0 to ${count - 1}, not ${String(workerId)}`);
    }
    const alive = groups.flatMap((group) => group.supervisor.threads.map((thread) => ({ group, thread })));
    const named = alive.filter(
      ({ thread }) => !thread.terminating && (workerId ?? thread.workerId) === thread.workerId,
    );
    const busy = named.filter(({ group, thread }) => group.shared.slotTable.openClaims(thread.area) > 0);
    const choices = busy.length > 0 ? busy : named;
    if (choices.length === 0) return;
    const { group, thread } = choices[Math.floor(random() * choices.length)];
    group.supervisor.terminate(
      thread,
      'killed',
      new SkuaError('SKUA_WORKER_EXIT', `Worker ${thread.workerId} was killed`),
    );
  }

  /** Refuses new calls, finishes accepted work, and stops the threads. After `timeoutMs` it acts as `destroy`. */
  async close(options: { timeoutMs?: number } = {}): Promise<void> {
    checkOptions(options, CLOSE_CHECKS);
    return this.#coordinator.lifecycle.close(options.timeoutMs ?? Infinity);
  }

  /** Rejects all unsettled work with `SKUA_CLOSED`, and terminates the threads. */
  destroy(): Promise<void> {
    return this.#coordinator.lifecycle.destroy();
  }

  /** `close()`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal */
  get [EXTENSION](): PoolExtension {
    this.#extension ??= openExtension(this.#coordinator);
    return this.#extension;
  }

  #submit(task: string, input: unknown, options: RunOptions | undefined, format: number): Promise<unknown> {
    const promise = new Promise<never>(captureSettlers);
    const resolve = resolveCall as Resolve;
    const reject = rejectCall as Reject;
    // Either would keep the promise alive, and with it the result, until the next call.
    resolveCall = undefined;
    rejectCall = undefined;
    try {
      if (options === undefined) this.#coordinator.admission.runPlain(task, input, format, resolve, reject);
      else this.#runWithOptions(task, input, options, format, resolve, reject);
    } catch (error) {
      reject(error);
    }
    return promise;
  }

  #runWithOptions(
    name: string,
    input: unknown,
    options: RunOptions,
    format: number,
    resolve: Resolve,
    reject: Reject,
  ): void {
    const { admission, keys, backpressure } = this.#coordinator;
    checkRunOptions(name, options);
    const task = admission.taskFor(name, options);
    if (options.key === undefined) admission.run(task, input, options, termsOf(options, format), resolve, reject);
    else keys.submit(task, options.key, input, options, format === 0 ? undefined : { format }, resolve, reject);
    backpressure.announce();
  }
}

/**
 * Starts a pool of threads that run the functions that `module` exports. Name the module's type, as in
 * `createPool<typeof import('./tasks.js')>(…)`, to have names, inputs and results checked.
 */
export function createPool<Tasks = AnyTasks>(module: URL | string, options?: PoolOptions): Pool<Tasks> {
  return new Pool<Tasks>(module, options);
}
