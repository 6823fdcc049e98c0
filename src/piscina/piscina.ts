/** The class `Piscina`: piscina's public API and its checks of arguments, on skua's pool. */
import { EventEmitterAsyncResource } from 'node:events';
import { type Worker, workerData } from 'node:worker_threads';
import { clearTimeout, now, setTimeout } from '../platform/clock.js';
import type { Request } from './call.js';
import { AbortError, closeTimedOut, noFilename } from './errors.js';
import { THREAD_KEY } from './handshake.js';
import { move } from './movable.js';
import { checkOptions, fillOptions, ownOptions, pathOf } from './options.js';
import { ArrayTaskQueue, FixedQueue } from './queues.js';
import { Scheduler } from './scheduler.js';
import { queueOptionsSymbol, transferableSymbol, valueSymbol } from './symbols.js';
import { histogramOf } from './timings.js';
import type { CloseOptions, FilledOptions, Options, PiscinaHistogram, RunOptions } from './types.js';

const NO_OPTIONS = Object.freeze({});
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** An option that was added to a prototype is not the caller's. */
function own<Name extends keyof RunOptions>(options: RunOptions, name: Name): RunOptions[Name] {
  const value = options[name];
  return value !== undefined && Object.hasOwn(options, name) ? value : undefined;
}

function checkIsObject(options: unknown): void {
  if (typeof options !== 'object' || options === null) throw new TypeError('options must be an object');
}

/** piscina's pool class, on skua's runtime. */
// biome-ignore lint/suspicious/noExplicitAny: these are piscina's defaults, which its users' code relies on.
export class Piscina<Input = any, Result = any> extends EventEmitterAsyncResource {
  /** The version of piscina whose API this is. */
  static readonly version: string = '5.4.0';
  /** Whether this is one of a pool's threads. */
  static readonly isWorkerThread: boolean = Symbol.for(THREAD_KEY) in globalThis;
  /** In a pool's thread, the pool's `workerData`. */
  // biome-ignore lint/suspicious/noExplicitAny: as in piscina and in Node.
  static readonly workerData: any = this.isWorkerThread ? workerData : undefined;
  static readonly Piscina = this;
  static readonly FixedQueue = FixedQueue;
  static readonly ArrayTaskQueue = ArrayTaskQueue;
  static readonly move = move;
  static readonly transferableSymbol: typeof transferableSymbol = transferableSymbol;
  static readonly valueSymbol: typeof valueSymbol = valueSymbol;
  static readonly queueOptionsSymbol: typeof queueOptionsSymbol = queueOptionsSymbol;

  readonly #options: FilledOptions;
  readonly #scheduler: Scheduler;
  readonly #histogram: PiscinaHistogram;
  readonly #createdAt = now();

  constructor(options: Options = {}) {
    const given = ownOptions(options);
    super(ownOptions({ ...given, name: 'Piscina' }));
    checkOptions(given);
    this.#options = fillOptions(given);
    this.#scheduler = new Scheduler(this, this.#options, 'taskQueue' in given);
    this.#histogram = histogramOf(this.#scheduler.timings);
  }

  /** Calls the handler with `task` on a thread. Never throws: it rejects. */
  run(task: Input, options: RunOptions = NO_OPTIONS): Promise<Result> {
    try {
      return this.#scheduler.run(this.#requestOf(task, options)) as Promise<Result>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Refuses new calls, finishes the accepted ones, and stops the threads. Past `closeTimeout` it emits `error`. */
  async close(options: CloseOptions = NO_OPTIONS): Promise<void> {
    checkIsObject(options);
    const { force = false } = ownOptions(options);
    if (typeof force !== 'boolean') throw new TypeError('force argument must be a boolean');
    const scheduler = this.#scheduler;
    scheduler.stopping++;
    if (force) scheduler.rejectWaiting(() => new AbortError('pool is closed'));
    try {
      if (!(await this.#emptiesInTime())) this.emit('error', closeTimedOut());
    } finally {
      await scheduler.destroy();
      scheduler.stopping--;
      this.emit('close');
    }
  }

  /** Rejects every unsettled call, and terminates the threads. A later `run` starts new ones. */
  destroy(): Promise<void> {
    return this.#scheduler.destroy();
  }

  /** `close()`, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }

  /** `close()`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get minThreads(): number {
    return this.#options.minThreads;
  }

  get maxThreads(): number {
    return this.#options.maxThreads;
  }

  /** The options, with the defaults filled in. */
  get options(): FilledOptions {
    return this.#options;
  }

  /** The threads, those that are still loading included. */
  get threads(): Worker[] {
    return this.#scheduler.members.all.map((member) => member.worker);
  }

  /** How many threads are ready and have no task. */
  get idleThreads(): number {
    return this.#scheduler.idleThreads();
  }

  /** How many tasks no thread has room for. */
  get queueSize(): number {
    return this.#scheduler.queueSize();
  }

  /** How many tasks have ended, with a result or an error. */
  get completed(): number {
    return this.#scheduler.completed;
  }

  get histogram(): PiscinaHistogram {
    return this.#histogram;
  }

  /** The tasks' run time as a share of `duration` times `maxThreads`. */
  get utilization(): number {
    const runMs = this.#scheduler.timings?.run.totalMs() ?? 0;
    return runMs === 0 ? 0 : runMs / (this.duration * this.maxThreads);
  }

  /** Milliseconds since the pool was made. */
  get duration(): number {
    return now() - this.#createdAt;
  }

  /** Whether every thread that the pool may have is full. The `drain` event follows when one has room again. */
  get needsDrain(): boolean {
    return this.#scheduler.needsDrain;
  }

  #requestOf(input: unknown, options: RunOptions): Request {
    checkIsObject(options);
    const transferList = own(options, 'transferList');
    const filename = own(options, 'filename') ?? this.#options.filename;
    const name = own(options, 'name') ?? this.#options.name;
    const signal = own(options, 'signal') ?? undefined;
    if (transferList !== undefined && !Array.isArray(transferList)) {
      throw new TypeError('transferList argument must be an Array');
    }
    if (filename !== null && typeof filename !== 'string') throw new TypeError('filename argument must be a string');
    if (typeof name !== 'string') throw new TypeError('name argument must be a string');
    if (signal !== undefined && typeof signal !== 'object') throw new TypeError('signal argument must be an object');
    if (filename === null) throw noFilename();
    return { input, filename: pathOf(filename), name, transferList, signal };
  }

  #emptiesInTime(): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, Math.min(this.#options.closeTimeout, LONGEST_TIMER_MS), false);
      this.#scheduler.emptied().then(() => {
        clearTimeout(timer);
        resolve(true);
      });
    });
  }
}
