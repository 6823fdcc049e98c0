/** The public types of a pool's options, events and statistics. */
import type { ResourceLimits, WorkerOptions } from 'node:worker_threads';
import type { FailedAttempt } from './errors.js';

/** The wait before a retry: `initialMs`, times `factor` for each further one, up to `maxMs`. */
export interface Backoff {
  /** Default 100. */
  initialMs?: number;
  /** Default 2. */
  factor?: number;
  /** Default 30,000. */
  maxMs?: number;
  /** `'full'`, the default, waits a random share of the time. */
  jitter?: 'full' | 'none';
}

/** The options that a pool sets for all items and a call can set for its own. */
export interface AttemptOptions {
  /** An attempt is redelivered this long after its claim or last heartbeat. Default `Infinity`. */
  leaseMs?: number;
  /** The longest run of one attempt, whatever its heartbeats. Default `Infinity`. */
  timeoutMs?: number;
  /** Failed attempts after which an item is a dead letter. Default 3; with 1, an item starts at most once. */
  maxAttempts?: number;
  /** Whether a thrown error or a timeout is tried again. By default it is the item's result. */
  // biome-ignore lint/suspicious/noExplicitAny: a task can throw anything, and predicates read fields such as `code`.
  retryOnError?: boolean | ((error: any) => boolean);
  backoff?: Backoff;
}

/** A further class of worker, on threads of its own. What it leaves out, but for `threads`, comes from the pool. */
export interface GroupOptions {
  /** Default 1. */
  threads?: number;
  concurrency?: number;
  nice?: boolean | number;
  workerData?: unknown;
  resourceLimits?: ResourceLimits;
}

/** The options of `createPool`. */
export interface PoolOptions extends AttemptOptions {
  /** The most worker threads. Default: the usable cores, container quota included. */
  threads?: number;
  /** The threads that start at once and stay when idle. Default `threads`. */
  minThreads?: number;
  /** A thread above `minThreads` stops after this long without work. Default never. */
  idleTimeoutMs?: number;
  /** Async tasks in flight on one worker. Default 1. */
  concurrency?: number;
  /** On Linux, adds this (0 to 19, or `true` for 10) to each worker's nice value, so that the main thread gets a core first. */
  nice?: boolean | number;
  groups?: Record<string, GroupOptions>;
  /** Waiting items past which `run` rejects. Default 2,097,152. */
  maxQueue?: number;
  /** Bytes of waiting input past which `run` rejects. Default 2 GiB. */
  maxQueueBytes?: number;
  /** Waiting items past which `ready()` waits. Default 1,024 for each thread. */
  highWaterMark?: number;
  /** Caps retries of errors at `ratio` (0.2) of the items submitted, plus `minPerSecond` (10). */
  retryBudget?: false | { ratio?: number; minPerSecond?: number };
  /** From signalling a running task to terminating its thread. Default 1,000. */
  graceMs?: number;
  /** How long a succeeded `key` is remembered. Default 60,000. */
  dedupWindowMs?: number;
  /** How many succeeded keys are remembered. Default 100,000. */
  maxKeys?: number;
  /** Dead letters kept for replay. Default 1,000. */
  maxDeadLetters?: number;
  /** For each task, the time without a success after which `stale` fires. */
  staleAfterMs?: Record<string, number>;
  /** Replaces a worker, between tasks, once it has run `afterTasks` or its heap has passed `heapMb`. */
  recycle?: { afterTasks?: number; heapMb?: number };
  /** `capture` runs at each submission, and its value is the task's `ctx.context`. */
  context?: { capture(): unknown };
  /** A task's error whose class has the name of one of these arrives as an instance of it. */
  errorClasses?: readonly ErrorClass[];
  /** Functions that tasks call as `ctx.host.name(…)`. They run on this thread, in the async context of the item's caller. */
  host?: object;
  workerData?: unknown;
  resourceLimits?: ResourceLimits;
  env?: WorkerOptions['env'];
  argv?: unknown[];
  execArgv?: string[];
}

/** A class of errors. Its constructor is never called. */
export type ErrorClass = { readonly name: string; readonly prototype: Error };

/** The options of `broadcast`. */
export interface BroadcastOptions {
  /** Also runs the task on every later thread, before its first item. A later sticky call of that task replaces this. */
  sticky?: boolean;
}

/** Which waiting items start first. The lowest still gets a share. */
export type Priority = 'high' | 'normal' | 'low';

/** The options of one call to `iterate`. */
export type IterateOptions = Omit<RunOptions, 'key'>;

/** The options of one call to `run`. */
export interface RunOptions extends AttemptOptions {
  /** Rejects the call at once with an `AbortError`, and signals the task if it has started. */
  signal?: AbortSignal;
  /** Rejects with `SKUA_DEADLINE` this long after submission, waiting included. */
  deadlineMs?: number;
  /** From signalling this call's task to terminating its thread. `Infinity` lets it finish. Default: the pool's. */
  graceMs?: number;
  priority?: Priority;
  /** One of the pool's `groups`. */
  group?: string;
  /** Items with equal values run on one worker, one at a time, in order. */
  affinity?: string | number;
  /** An idempotency key: a call with the key of an unsettled or lately succeeded item gets that item's outcome. */
  key?: string;
  /** Holds the item back this long. */
  delayMs?: number;
  /** Objects in the input to move instead of copy. The item then gets one attempt. */
  transfer?: readonly object[];
  /** Receives what the task passes to `ctx.progress`. */
  // biome-ignore lint/suspicious/noExplicitAny: the caller knows what its task reports.
  onProgress?: (value: any) => void;
}

/** How far a parallel loop has come. `total` is unknown for a source that has no length, until it ends. */
export interface LoopProgress {
  done: number;
  total: number | undefined;
}

/** The options of `map`. `signal` and `deadlineMs` cover the call, the others each element. */
export interface MapOptions<Input> extends Omit<RunOptions, 'key' | 'affinity' | 'transfer' | 'onProgress'> {
  /** `'throw'`, the default, cancels the rest at the first failure; `'collect'` gives a `Settled` for each element. */
  onError?: 'throw' | 'collect';
  key?: (input: Input) => string | undefined;
  affinity?: (input: Input) => string | number | undefined;
  transfer?: (input: Input) => readonly object[] | undefined;
  onProgress?: (progress: LoopProgress) => void;
}

/** The options of `stream`. */
export interface StreamOptions<Input> extends MapOptions<Input> {
  /** Whether results come in the order of their inputs, the default, or as they complete. */
  ordered?: boolean;
}

/** One element's outcome under `onError: 'collect'`. */
export type Settled<Result> = PromiseSettledResult<Result> & { index: number };

/** The indices from `start` up to but not including `end`, and what every part of them needs. */
export interface Range<Input = undefined> {
  start: number;
  end: number;
  input: Input;
}

/** The options of `forRange`. `signal` and `deadlineMs` cover the call, the others each sub-range. */
export interface RangeOptions
  extends AttemptOptions,
    Pick<RunOptions, 'signal' | 'deadlineMs' | 'graceMs' | 'priority' | 'group'> {
  /** The least size of a sub-range. Default 1. */
  grain?: number;
  onProgress?: (progress: LoopProgress) => void;
}

/** The options of `reduceRange`, and of `reduce`, where an array of inputs stands for a sub-range. */
export interface ReduceOptions<Result> extends RangeOptions {
  /** Where the fold starts, and so the result of an empty range. */
  initial?: Result;
}

/** An item that used up its attempts. */
export interface DeadLetter {
  id: number;
  task: string;
  /** For a call through `pool.tasks`, its arguments. `undefined` if the input was transferred, and so died with its worker. */
  input: unknown;
  attempts: readonly FailedAttempt[];
}

/** The dead letters that a pool keeps. */
export interface DeadLetters {
  /** Oldest first. */
  list(): DeadLetter[];
  /** Takes the letter off the list and runs it again with fresh attempts. */
  replay(id: number): Promise<unknown>;
  /** Takes the letter off the list, and says whether it was there. */
  discard(id: number): boolean;
}

/** One worker thread, in `stats().workers`. */
export interface WorkerStats {
  workerId: number;
  threadId: number;
  group: string | undefined;
  /** `stuck`: told to terminate, but inside a native call. */
  state: 'starting' | 'idle' | 'busy' | 'stopping' | 'stuck';
  running: number;
  /** Attempts that this thread has acked. */
  completed: number;
  /** Items and forked children that this thread took from another. */
  stolen: number;
  /** Time that this thread has spent on work since it started, as opposed to waiting for some. */
  busyMs: number;
  /** How many of this worker's earlier threads ended and had to be replaced. One that stopped as idle does not count. */
  restarts: number;
  /** How the worker's previous thread ended. `message` describes the cause, if there was one. */
  lastExit: { reason: WorkerExitEvent['reason']; message: string | undefined } | undefined;
}

/** One task, in `stats().tasks`. */
export interface TaskStats {
  /** Its items that no worker has claimed. */
  queued: number;
  completed: number;
  failed: number;
  /** Time since the task last succeeded, or since the pool was made if it never has. */
  stalenessMs: number;
}

/** A snapshot of a pool. The counters only grow. */
export interface PoolStats {
  /** Items accepted and not running: delayed ones and those that wait for a retry too. */
  queued: number;
  running: number;
  completed: number;
  /** Items that rejected, for whatever reason. */
  failed: number;
  /** Further deliveries, after a crash, an expired lease or a retried error. */
  redelivered: number;
  /** Outcomes that were dropped because their attempt had been given up. */
  staleAcks: number;
  stolen: number;
  deadLettered: number;
  /** Dead letters on the list now. */
  deadLetters: number;
  /** Dead letters that `maxDeadLetters` pushed off the list. */
  deadLettersDropped: number;
  workers: WorkerStats[];
  tasks: Record<string, TaskStats>;
}

/** An attempt has failed, and its item will run again. */
export interface RedeliveryEvent extends FailedAttempt {
  id: number;
  task: string;
  /** The attempt that failed. */
  attempt: number;
  /** Whether it counted towards `maxAttempts`. */
  charged: boolean;
  delayMs: number;
}

/** A worker thread has ended. */
export interface WorkerExitEvent {
  workerId: number;
  threadId: number;
  group: string | undefined;
  exitCode: number;
  /** `killed`: by `killWorker`. `terminated`: a task outlasted `graceMs`, or the thread hung between tasks. */
  reason: 'crash' | 'killed' | 'terminated' | 'recycled' | 'idle' | 'closed';
  cause: unknown;
}

/** A pool's events and their arguments. */
export interface PoolEvents {
  redelivery: [event: RedeliveryEvent];
  deadLetter: [letter: DeadLetter];
  /** `maxDeadLetters` pushed this letter off the list. */
  deadLetterDropped: [letter: DeadLetter];
  workerExit: [event: WorkerExitEvent];
  /** The queue has passed `highWaterMark`. */
  backpressure: [event: { queued: number }];
  /** The queue is back within `highWaterMark`. */
  drain: [];
  stale: [event: { task: string; stalenessMs: number }];
}
