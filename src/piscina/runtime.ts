/** Sets a skua pool up to run piscina's handlers, and submits calls to it. It starts with no threads. */
import source from 'thread:./thread.ts';
import { setEnvironmentData, type WorkerOptions } from 'node:worker_threads';
import { createPool, type Pool, type PoolOptions } from '../index.js';
import { startThread } from '../platform/threads.js';
import {
  EXTENSION,
  type ExtensionOptions,
  type ItemHandle,
  type Observer,
  type Outcome,
  type PoolExtension,
} from '../pool/extension.js';
import type { Call } from './call.js';
import { exited } from './errors.js';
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
const NO_OPTIONS = Object.freeze({});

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

/** Starts threads that find the briefing in their environment data, where no other thread does. */
function briefed(briefing: Briefing): typeof startThread {
  return (script, options, boot) => {
    setEnvironmentData(THREAD_KEY, briefing);
    try {
      return startThread(script, options, boot);
    } finally {
      setEnvironmentData(THREAD_KEY, undefined as never);
    }
  };
}

export class Runtime {
  readonly pool: Pool;
  readonly extension: PoolExtension;
  private readonly tasks = new Map<string, Map<string, string>>();
  private nameBudget = NAME_BUDGET;
  private submitting: Call | undefined;

  constructor(options: FilledOptions, posted: Int32Array, hooks: ExtensionOptions, attempted: Observer['attempted']) {
    const { filename, name, niceIncrement, env, argv, execArgv, resourceLimits, workerData, trackUnmanagedFds } =
      options;
    const { maxThreads, cells } = sizesOf(options);
    const threads = maxThreads + SPARE_PLACES;
    const workerOptions = { env, argv, execArgv, resourceLimits, workerData, trackUnmanagedFds } as WorkerOptions;
    const extension: ExtensionOptions = {
      ...hooks,
      dynamicTasks: true,
      ownLaneFirst: true,
      unpooledBuffers: true,
      workerOptions,
      startThread: briefed({ filename, name, niceIncrement, posted }),
      exitError: (_, exitCode) => exited(exitCode),
    };
    const settings: PoolOptions = ownOptions({
      threads,
      minThreads: 0,
      concurrency: cells,
      maxAttempts: options.maxAttempts,
      maxQueue: Infinity,
      maxQueueBytes: Infinity,
      highWaterMark: Infinity,
    });
    const module = `data:text/javascript;base64,${Buffer.from(TASK_MODULE).toString('base64')}`;
    this.pool = createPool(module, Object.assign(settings, { [EXTENSION]: extension }));
    this.extension = this.pool[EXTENSION];
    if (attempted) this.extension.observe({ submitted: () => this.submitting, attempted });
  }

  /** Captures the call's input, and hands it to its member or else to whichever thread is free first. */
  submit(call: Call, settle: (outcome: Outcome) => void): ItemHandle | undefined {
    const { filename, name, transferList, member, isAbortable } = call;
    const task = this.tasks.get(filename)?.get(name) ?? this.addTask(filename, name);
    const input = task === ANY_HANDLER ? [filename, name, call.task] : call.task;
    const options = transferList === undefined ? NO_OPTIONS : { transfer: transferList };
    const placement = { workerId: member?.workerId, watched: isAbortable, unlisted: true };
    call.task = null;
    call.transferList = undefined;
    this.submitting = call;
    const item = this.extension.start(task, input, options, placement, settle);
    this.submitting = undefined;
    return item;
  }

  private addTask(filename: string, name: string): string {
    const task = taskOf(filename, name);
    if (task.length > Math.min(LONGEST_NAME, this.nameBudget)) return ANY_HANDLER;
    this.nameBudget -= task.length + 1;
    this.tasks.set(filename, (this.tasks.get(filename) ?? new Map<string, string>()).set(name, task));
    return task;
  }
}
