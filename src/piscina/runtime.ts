import source from 'thread:./thread.ts';
import { setEnvironmentData, type WorkerOptions } from 'node:worker_threads';
import { createPool, type Pool, type PoolOptions } from '../index.js';
import { EXTENSION, type ExtensionOptions, type ItemHandle, type Observer, type Steering } from '../pool/extension.js';
import type { Call } from './call.js';
import { ANY_HANDLER, type Briefing, THREAD_KEY, taskOf } from './handshake.js';
import { ownOptions } from './options.js';
import type { FilledOptions } from './types.js';

/** skua's own limits, less the spares. */
const MAX_THREADS = 500;
const MAX_CONCURRENCY = 4096;
const MAX_IN_FLIGHT = 65_536;
/** A thread keeps its place until it has exited, and its replacement should not wait for that. */
const SPARE_PLACES = 4;
/** A load balancer may give a thread more than `concurrentTasksPerWorker`, and piscina then runs them all. */
const BALANCED_CONCURRENCY = 256;
/** Half of the pool's table of task names, in characters. */
const NAME_BUDGET = 2 ** 19;
const LONGEST_NAME = 2 ** 15;

/** A module without a file, so that the layer still works inside a bundle. The last line keeps it out of stack traces. */
const TASK_MODULE = `await ${source};
export const { setup, resolveTask } = globalThis[Symbol.for(${JSON.stringify(THREAD_KEY)})];
//# sourceURL=skua/piscina`;

/** The sizes that the options come to: whole numbers, within the runtime's limits. */
export interface Sizes {
  minThreads: number;
  maxThreads: number;
  concurrency: number;
  /** The most tasks that a thread runs at once. */
  cells: number;
}

export function sizesOf(options: FilledOptions): Sizes {
  const maxThreads = Math.min(Math.ceil(options.maxThreads), MAX_THREADS);
  const mostEach = Math.min(MAX_CONCURRENCY, Math.floor(MAX_IN_FLIGHT / (maxThreads + SPARE_PLACES)));
  const concurrency = Math.min(Math.ceil(options.concurrentTasksPerWorker), mostEach);
  return {
    minThreads: Math.min(Math.ceil(options.minThreads), maxThreads),
    maxThreads,
    concurrency,
    cells: Math.max(concurrency, options.loadBalancer ? Math.min(BALANCED_CONCURRENCY, mostEach) : 1),
  };
}

/** A skua pool set up for the layer. It has no threads until it is told to start them. */
export class Runtime {
  readonly pool: Pool;
  readonly steering: Steering;
  /** The places that have no thread, the next to be used last. */
  readonly vacancies: number[];
  private readonly briefing: Briefing;
  private readonly tasks = new Map<string, Map<string, string>>();
  private nameBudget = NAME_BUDGET;
  private submitting: Call | undefined;

  constructor(options: FilledOptions, posted: Int32Array, hooks: ExtensionOptions, attempted: Observer['attempted']) {
    const { filename, name, niceIncrement, env, argv, execArgv, resourceLimits, workerData, trackUnmanagedFds } =
      options;
    const { maxThreads, cells } = sizesOf(options);
    const threads = maxThreads + SPARE_PLACES;
    const workerOptions = { env, argv, execArgv, resourceLimits, workerData, trackUnmanagedFds } as WorkerOptions;
    const extension: ExtensionOptions = { ...hooks, dynamicTasks: true, steered: true, workerOptions };
    const settings: PoolOptions = ownOptions({
      threads,
      concurrency: cells,
      maxAttempts: options.maxAttempts,
      maxQueue: Infinity,
      maxQueueBytes: Infinity,
      highWaterMark: Infinity,
    });
    const module = `data:text/javascript;base64,${Buffer.from(TASK_MODULE).toString('base64')}`;
    this.pool = createPool(module, Object.assign(settings, { [EXTENSION]: extension }));
    this.steering = this.pool[EXTENSION].steering;
    this.vacancies = Array.from({ length: threads }, (_, index) => threads - 1 - index);
    this.briefing = { filename, name, niceIncrement, posted };
    if (attempted) this.pool[EXTENSION].observe({ submitted: () => this.submitting, attempted });
  }

  /** False if every place is held by a thread that has yet to exit. Throws what `new Worker` throws. */
  startThread(): boolean {
    const workerId = this.vacancies.at(-1);
    if (workerId === undefined) return false;
    setEnvironmentData(THREAD_KEY, this.briefing);
    try {
      if (!this.steering.start(workerId)) return false;
    } finally {
      setEnvironmentData(THREAD_KEY, undefined as never);
    }
    this.vacancies.pop();
    return true;
  }

  /** Captures the call's input, and hands it to its member or else to whichever thread is free first. */
  submit(call: Call, resolve: (result: unknown) => void, reject: (error: unknown) => void): ItemHandle {
    const { filename, name, transferList, member, isAbortable } = call;
    const task = this.tasks.get(filename)?.get(name) ?? this.addTask(filename, name);
    const input = task === ANY_HANDLER ? [filename, name, call.task] : call.task;
    const terms = { workerId: member?.workerId, transfer: transferList, watched: isAbortable, unlisted: true };
    call.task = null;
    call.transferList = undefined;
    this.submitting = call;
    try {
      return this.steering.submit(task, input, terms, resolve, reject);
    } finally {
      this.submitting = undefined;
    }
  }

  /** How many submitted calls no thread has claimed. */
  unclaimed(): number {
    return this.pool[EXTENSION].queued();
  }

  private addTask(filename: string, name: string): string {
    const task = taskOf(filename, name);
    if (task.length > Math.min(LONGEST_NAME, this.nameBudget)) return ANY_HANDLER;
    this.nameBudget -= task.length + 1;
    this.tasks.set(filename, (this.tasks.get(filename) ?? new Map<string, string>()).set(name, task));
    return task;
  }
}
