import type { Worker, WorkerOptions } from 'node:worker_threads';
import type { Backoff, RunOptions } from '../api/pool-types.js';

/**
 * The one door into the pool for the layers built on it: `skua/piscina`, `skua/durable` and `skua/observe`. It is the
 * key both of `pool[EXTENSION]` and of an extra pool option, and is not part of the public API.
 */
export const EXTENSION: unique symbol = Symbol.for('skua.extension');

/** `createPool(module, { [EXTENSION]: { … } })` */
export interface ExtensionOptions {
  /**
   * The task module's export `resolveTask(name)` returns, or resolves to, the function for any name, once for each
   * name and thread. This is how an item names a module of its own. If it throws, that is the item's error.
   */
  dynamicTasks?: boolean;
  /**
   * The caller starts and stops the threads, through `Steering`: the pool neither grows nor replaces one, and a thread
   * that cannot load just exits. A worker starts the items placed on it before any that were submitted after them.
   */
  steered?: boolean;
  /** Further options for `new Worker`. */
  workerOptions?: WorkerOptions;
  /** Called for each new thread, before it has loaded. */
  onWorker?(worker: Worker, workerId: number): void;
  /** Called when a thread has loaded the module and run `setup`. */
  onWorkerReady?(worker: Worker, workerId: number): void;
}

/** What `PoolExtension.submit` takes beyond the run options. */
export interface Placement {
  /** Only the worker with this index may run the item. */
  workerId?: number;
  /** The task's `ctx.key`, without the pool joining or remembering it. */
  key?: string;
  /** The task's first `ctx.attempt`, for a caller that counts attempts itself. */
  attempt?: number;
  /** The caller keeps its own dead letters: the item still rejects with `SKUA_DEAD_LETTER`, but is not listed. */
  unlisted?: boolean;
  /** It may be cancelled while it runs, which a `signal` or a `deadlineMs` needs too. */
  watched?: boolean | undefined;
}

/** One attempt, reported when it has ended. Times are `performance.now()` readings. */
export interface AttemptReport {
  itemId: number;
  task: string;
  attempt: number;
  workerId: number;
  /** The elements that the attempt covered: more than 1 for a chunk of a parallel loop. */
  elements: number;
  stolen: boolean;
  /** When the item was submitted, or became due again. */
  queuedAt: number;
  startedAt: number;
  endedAt: number;
  outcome: 'completed' | 'error' | 'crash' | 'lease' | 'timeout' | 'cancelled';
  error: unknown;
  /** What this observer's `submitted` returned. */
  token: unknown;
}

export interface Observer {
  /**
   * Called in the caller's async context for each new item. Anything but `undefined` has the item's attempts timed,
   * which costs three clock readings, and reported to `attempted`.
   */
  submitted?(task: string): unknown;
  attempted?(report: AttemptReport): void;
  /** Called for every ack, where the coordinator accepts it or drops it as stale. */
  acked?(itemId: number, attempt: number, accepted: boolean): void;
}

/** The pool's options with the defaults filled in. */
export interface PoolSettings {
  /** The pool's own threads first, with `name` undefined. */
  groups: readonly { name: string | undefined; threads: number; concurrency: number }[];
  leaseMs: number;
  timeoutMs: number;
  maxAttempts: number;
  retryOnError: boolean | ((error: unknown) => boolean);
  backoff: Required<Backoff>;
  retryBudget: false | { ratio: number; minPerSecond: number };
  staleAfterMs: Readonly<Record<string, number>>;
}

/** An item that a `submit` has accepted. */
export type ItemHandle = object;

/** What `Steering.submit` can say about an item. */
export interface SteeredTerms extends Placement {
  transfer?: readonly object[] | undefined;
}

/** The controls of a `steered` pool, which has no groups. Nothing here checks its arguments. */
export interface Steering {
  /** `run` without the promise. Throws if the item is refused; the callbacks must not throw. */
  submit(
    task: string,
    input: unknown,
    terms: SteeredTerms,
    resolve: (result: unknown) => void,
    reject: (error: unknown) => void,
  ): ItemHandle;
  /** Rejects an item wherever it is. Returns the worker whose thread was terminated for it, if any. */
  cancel(item: ItemHandle, error: unknown): number | undefined;
  /** Rejects an item that was not placed on a worker, unless one has claimed it. */
  withdraw(item: ItemHandle, error: unknown): void;
  /** Starts a thread for a worker that has none. Throws what `new Worker` throws; false if there is no room. */
  start(workerId: number): boolean;
  /** Ends a worker's thread, after what it is running or at once. */
  stop(workerId: number, gently: boolean): void;
  /** The attempts that a worker has claimed, and whose outcome is still awaited. */
  running(workerId: number): number;
}

export interface PoolExtension {
  readonly settings: PoolSettings;
  readonly steering: Steering;
  /** `run` without the promise. Throws if the item is refused; the callbacks must not throw. */
  submit(
    task: string,
    input: unknown,
    options: Omit<RunOptions, 'key' | 'onProgress'>,
    placement: Placement,
    resolve: (result: unknown) => void,
    reject: (error: unknown) => void,
  ): ItemHandle;
  /** What aborting its signal would do to a `watched` item, without the cost of an `AbortSignal` for each. */
  cancel(item: ItemHandle): void;
  /** The module's tasks; empty until `started()` has resolved. */
  taskNames(): readonly string[];
  /** `stats().queued` without the rest of the snapshot. */
  queued(): number;
  /** The live threads. */
  workers(): { worker: Worker; workerId: number }[];
  /** Returns a function that stops the observing. */
  observe(observer: Observer): () => void;
}
