/** The type of a task module whose shape the compiler was not told. */
// biome-ignore lint/suspicious/noExplicitAny: an untyped module takes and gives anything.
export type AnyTasks = Record<string, (input: any, context: any) => any>;

/** The names in a module that are tasks: its exported functions, less `setup` and `teardown`. */
export type TaskName<Tasks> = Exclude<
  { [Name in keyof Tasks]: Tasks[Name] extends (...args: never[]) => unknown ? Name : never }[keyof Tasks] & string,
  'setup' | 'teardown'
>;

/** The input that a task function takes. */
export type TaskInput<Task> = Task extends (...args: infer Args) => unknown
  ? Args extends []
    ? undefined
    : Args[0]
  : never;

/** What a caller gets from a task function. */
export type TaskResult<Task> = Task extends (...args: never[]) => infer Result ? Unwrapped<Awaited<Result>> : never;

/**
 * The values that a task function yields, or that the async iterable or stream that it returns has. For any other task
 * it is `unknown`: with `never`, an untyped pool would not pass for a typed one.
 */
export type TaskValue<Task> = Task extends (...args: never[]) => infer Result
  ? 0 extends 1 & Result
    ? Result
    : Awaited<Result> extends AsyncIterable<infer Value> | IterableIterator<infer Value>
      ? Unwrapped<Awaited<Value>>
      : unknown
  : unknown;

/** The type of a pool's `host` option whose shape the compiler was not told. */
// biome-ignore lint/suspicious/noExplicitAny: an untyped host takes and gives anything.
export type AnyHost = Record<string, (...args: any[]) => any>;

type Movable<Args extends unknown[]> = { [Index in keyof Args]: Args[Index] | Transfer<Args[Index]> };

/** A host's functions as a task awaits them. */
export type HostCalls<Host> = {
  readonly [Name in keyof Host]: Host[Name] extends (...args: infer Args) => unknown
    ? (...args: Movable<Args>) => Promise<TaskResult<Host[Name]>>
    : never;
};

/** A host's functions as a task calls them and blocks. */
export type BlockingHostCalls<Host> = {
  readonly [Name in keyof Host]: Host[Name] extends (...args: infer Args) => unknown
    ? (...args: Movable<Args>) => TaskResult<Host[Name]>
    : never;
};

type Unwrapped<Result> = 0 extends 1 & Result ? Result : Result extends Transfer<infer Value> ? Value : Result;

/** A task's input as an argument list, so that it can be left out where the task takes none. */
export type InputArguments<Task, Rest extends unknown[] = []> =
  undefined extends TaskInput<Task> ? [input?: TaskInput<Task>, ...Rest] : [input: TaskInput<Task>, ...Rest];

/** A result marked by `transfer()`. */
export interface Transfer<Value> {
  readonly '~transfer': Value;
}

/** A forked child. Call `join()` in a synchronous task, or await it. */
export interface ForkHandle<Result> extends PromiseLike<Result> {
  /** The child's result, or its error thrown. Throws `SKUA_INVALID_JOIN` if the child is async. */
  join(): Result;
}

/** A task's second argument. Name the module's type, as in `TaskContext<typeof import('./tasks.js')>`, to type `fork`. */
export interface TaskContext<Tasks = AnyTasks, Host = AnyHost> {
  /** How many times this item has started, this time included. */
  readonly attempt: number;
  /** Identifies the item within its pool; the same on every attempt. */
  readonly itemId: number;
  /** The caller's idempotency key; the same on every attempt. */
  readonly key: string | undefined;
  /** The worker's index, from 0, which its replacement inherits. */
  readonly workerId: number;
  /** What the pool's `context.capture()` returned when the item was submitted. */
  readonly context: unknown;
  /** Fires when this attempt is no longer wanted, once the thread yields. Made on first use. */
  readonly signal: AbortSignal;
  /** Whether this attempt is no longer wanted. Changes even inside a synchronous loop. */
  readonly aborted: boolean;
  /** Renews the lease. */
  heartbeat(): void;
  /** Sends a value to the caller's `onProgress`. */
  progress(value: unknown): void;
  /** The functions of the pool's `host` option, whose type is this type's second parameter. Each runs on the pool's thread. */
  readonly host: HostCalls<Host>;
  /** The same functions, for synchronous code: the thread blocks until it has the answer. */
  readonly hostSync: BlockingHostCalls<Host>;
  /** Starts a child task that an idle worker may steal. */
  fork<Name extends TaskName<Tasks>>(
    task: Name,
    ...input: InputArguments<Tasks[Name]>
  ): ForkHandle<TaskResult<Tasks[Name]>>;
}

/** The argument of `setup` and `teardown`. */
export interface WorkerInfo {
  readonly workerId: number;
  /** The worker's group; `undefined` for the pool's own threads. */
  readonly group: string | undefined;
}
