/** piscina's public types. */
import type { ResourceLimits, WorkerOptions } from 'node:worker_threads';
import type { queueOptionsSymbol, transferableSymbol, valueSymbol } from './symbols.js';

/** An object that says what to transfer, and what arrives in its place, once `move` has marked it. */
export interface Transferable {
  readonly [transferableSymbol]: object;
  readonly [valueSymbol]: object;
}

/** What a `TaskQueue` holds. */
export interface Task {
  readonly [queueOptionsSymbol]: object | null;
}

/** A call to `run`, as a queue or a load balancer sees it. */
export interface PiscinaTask extends Task {
  taskId: number;
  filename: string;
  name: string;
  /** A `performance.now()` reading. */
  created: number;
  isAbortable: boolean;
}

/** Holds the tasks that no worker has room for, and decides their order. */
export interface TaskQueue {
  readonly size: number;
  shift(): Task | null;
  remove(task: Task): void;
  push(task: Task): void;
  /** With `stricterFIFO`, takes back a task that `shift` gave out too early. */
  unshift?(task: Task): void;
}

type Percentile =
  '0_001' | '0_01' | '0_1' | 1 | '2_5' | 10 | 25 | 50 | 75 | 90 | '97_5' | 99 | '99_9' | '99_99' | '99_999';

/** A distribution of times, in milliseconds. `p99_9` is the 99.9th percentile. */
export type PiscinaHistogramSummary = Record<'average' | 'mean' | 'stddev' | 'min' | 'max' | `p${Percentile}`, number>;

/** How long tasks have waited and run. Both summaries are `undefined` under `recordTiming: false`. */
export interface PiscinaHistogram {
  runTime: PiscinaHistogramSummary;
  waitTime: PiscinaHistogramSummary;
  resetRunTime(): void;
  resetWaitTime(): void;
}

/** A thread, as a load balancer and the `workerCreate` and `workerDestroy` events show it. */
export interface PiscinaWorker {
  /** Its `threadId`. */
  id: number;
  /** How many tasks it has, or `Infinity` while it has an abortable one. */
  currentUsage: number;
  isRunningAbortableTask: boolean;
  /** Its run times, under `workerHistogram: true`. */
  histogram: PiscinaHistogramSummary | null;
  terminating: boolean;
  destroyed: boolean;
}

/** Chooses one of `workers` for a task, or `null` to make it wait. */
export type PiscinaLoadBalancer = (task: PiscinaTask, workers: PiscinaWorker[]) => PiscinaWorker | null;

/** An `AbortSignal`, or an `EventEmitter` that emits `abort`. */
export type AbortSignalAny =
  | {
      addEventListener(name: 'abort', listener: () => void, options?: { once: boolean }): void;
      removeEventListener(name: 'abort', listener: () => void): void;
      aborted?: boolean;
      reason?: unknown;
    }
  | { once(name: 'abort', listener: () => void): void; off(name: 'abort', listener: () => void): void };

/** The options of `new Piscina`. */
export interface Options {
  /** The task file, as a path or a `file:` URL, for calls that name none. */
  filename?: string | null;
  /** The export to call, for calls that name none. Default `'default'`. */
  name?: string;
  /** Default: half the cores. */
  minThreads?: number;
  /** Default: 1.5 times the cores. */
  maxThreads?: number;
  /** Milliseconds without work after which a thread above `minThreads` stops. Default 0, which acts as 25. */
  idleTimeout?: number;
  /** Waiting tasks past which `run` rejects. `'auto'` is the square of `maxThreads`. Default `Infinity`. */
  maxQueue?: number | 'auto';
  /** Default 1. */
  concurrentTasksPerWorker?: number;
  /** Accepted and ignored: an idle thread's event loop always runs. */
  atomics?: 'sync' | 'async' | 'disabled';
  resourceLimits?: ResourceLimits;
  argv?: string[];
  execArgv?: string[];
  env?: WorkerOptions['env'];
  // biome-ignore lint/suspicious/noExplicitAny: as in piscina, where `pool.options.workerData` needs no cast.
  workerData?: any;
  taskQueue?: TaskQueue;
  /** On Linux, lowers each thread's priority by this much. */
  niceIncrement?: number;
  trackUnmanagedFds?: boolean;
  /** Milliseconds that `close` waits for tasks. Default 30,000. */
  closeTimeout?: number;
  /** Whether `histogram` and `utilization` are kept. Default true. */
  recordTiming?: boolean;
  /** Whether a task that the load balancer refuses keeps its place in the queue. Default false. */
  stricterFIFO?: boolean;
  loadBalancer?: PiscinaLoadBalancer;
  /** Whether each `PiscinaWorker` has a `histogram`. Default false. */
  workerHistogram?: boolean;
  /** skua's addition: how often a task is started if its thread dies under it. Default 1. */
  maxAttempts?: number;
}

type Unfilled = 'resourceLimits' | 'argv' | 'execArgv' | 'env' | 'workerData' | 'loadBalancer';

/** The options with the defaults filled in. */
export type FilledOptions = Required<Omit<Options, Unfilled>> & Pick<Options, Unfilled> & { maxQueue: number };

/** The options of one call to `run`. */
export interface RunOptions {
  /** Objects in the input to move instead of copy. */
  transferList?: readonly object[];
  filename?: string | null;
  name?: string | null;
  /** Rejects the call with an `AbortError`, and terminates its thread if it is running. */
  signal?: AbortSignalAny | null;
}

/** The options of `close`. */
export interface CloseOptions {
  /** Aborts the tasks that are waiting instead of running them. */
  force?: boolean;
}
