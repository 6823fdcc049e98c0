/**
 * Shows the supervisor's threads as piscina counts them: from the moment of starting one to that of deciding to stop
 * it. It also gives the supervisor piscina's scaling policy.
 */
import type { Worker } from 'node:worker_threads';
import { queueMicrotask } from '../platform/clock.js';
import type { ExtensionOptions, Observer, ScalingPolicy, WorkerExit } from '../pool/extension.js';
import type { Member } from './call.js';
import { ThreadInfo } from './member.js';
import { Runtime, type Sizes, sizesOf } from './runtime.js';
import { Times } from './timings.js';
import type { FilledOptions } from './types.js';

/** About what a new thread costs, so that stopping one sooner could only lose time. */
const LEAST_IDLE_MS = 25;
/** How long idle threads get to exit by themselves and write their coverage. */
const COVERAGE_LIMIT_MS = 5000;

export interface MembersListener {
  /** Emits one of the pool's events. */
  announce(event: 'workerCreate' | 'workerDestroy' | 'message', detail: unknown): void;
  /** A thread has become ready, or has exited and so left room for another. */
  changed(): void;
  /** A thread has ended that nobody had asked to. */
  died(member: Member, exit: WorkerExit): void;
  startFailed(error: unknown): void;
  needsThread(): boolean;
  hasIdleThread(): boolean;
  attempted: Observer['attempted'];
}

export class Members {
  readonly sizes: Sizes;
  all: Member[] = [];
  /** Those that are given calls. */
  ready: Member[] = [];
  /** Whether the last thread to try could not load, so that another is started only for a call. */
  loadFails = false;
  /** This is made when it is first needed, and again after `destroy`, since a piscina can be used after that. */
  private current: Runtime | undefined;
  private readonly options: FilledOptions;
  private readonly posted: Int32Array;
  private readonly listener: MembersListener;

  constructor(options: FilledOptions, posted: Int32Array, listener: MembersListener) {
    this.options = options;
    this.sizes = sizesOf(options);
    this.posted = posted;
    this.listener = listener;
  }

  get runtime(): Runtime {
    this.current ??= new Runtime(this.options, this.posted, this.hooks(), this.listener.attempted);
    return this.current;
  }

  find(workerId: number | undefined): Member | undefined {
    return this.all.find((member) => member.workerId === workerId);
  }

  /** The first threads take calls while they load, so that a new pool does not start more for its first calls. */
  open(): void {
    while (this.all.length < this.sizes.minThreads) this.add();
    for (const member of this.all) this.admit(member);
  }

  /** Starts a thread if there is room, and says whether there was. Throws what `new Worker` throws. */
  add(workerId?: number): boolean {
    if (this.all.length >= this.sizes.maxThreads) return false;
    if (this.runtime.extension.threads.start(workerId)) return true;
    this.awaitExits();
    return false;
  }

  /** Starts threads up to `minThreads`, and for the calls that wait. */
  scale(): void {
    this.current?.extension.threads.scale();
  }

  terminate(member: Member): void {
    if (member.destroyed) return;
    this.runtime.extension.threads.terminate(member.workerId);
    this.drop(member);
  }

  /** Resolves when the threads have exited. */
  async destroy(): Promise<void> {
    const { current } = this;
    this.current = undefined;
    const loading = this.all.filter((member) => !member.loaded);
    for (const member of this.all) this.drop(member);
    if (current === undefined) return;
    const { pool, extension } = current;
    if (!process.env.NODE_V8_COVERAGE || pool.stats().running + extension.queued() > 0) return pool.destroy();
    // Node often loses the coverage of a thread that is terminated while its event loop waits, as an idle one's does here.
    for (const { workerId } of loading) extension.threads.terminate(workerId);
    return pool.close({ timeoutMs: COVERAGE_LIMIT_MS });
  }

  private policy(): ScalingPolicy {
    const { listener, sizes } = this;
    return {
      minThreads: sizes.minThreads,
      idleTimeoutMs: Math.max(this.options.idleTimeout, LEAST_IDLE_MS),
      followsLanes: false,
      nextToStart: (vacant) => {
        if (this.current === undefined || this.all.length >= sizes.maxThreads || !listener.needsThread())
          return undefined;
        if (vacant.length === 0) this.awaitExits();
        return vacant[0];
      },
      maySpare: (workerId) => this.find(workerId)?.currentUsage === 0 && listener.hasIdleThread(),
      restartDelayMs: () => Infinity,
      startFailed: (_, error) => {
        listener.startFailed(error);
        return Infinity;
      },
    };
  }

  private hooks(): ExtensionOptions {
    const memberOf = (worker: Worker): Member | undefined => this.all.find((member) => member.worker === worker);
    return {
      scaling: this.policy(),
      onWorker: (worker, workerId) => this.enrol(worker, workerId),
      onWorkerReady: (worker) => {
        const member = memberOf(worker);
        if (member !== undefined) this.loaded(member);
      },
      onWorkerStopping: (worker, reason) => {
        const member = memberOf(worker);
        if (member !== undefined && reason === 'idle') this.drop(member);
      },
      onWorkerExit: (worker, exit) => {
        const member = memberOf(worker);
        if (member !== undefined) {
          this.loadFails = !member.loaded;
          this.drop(member);
          this.listener.died(member, exit);
        }
        this.listener.changed();
      },
    };
  }

  /** Whatever waits for a new thread waits for an old one to exit, so the process must stay alive for that. */
  private awaitExits(): void {
    for (const { worker } of this.runtime.extension.workers()) {
      if (!this.all.some((member) => member.worker === worker)) worker.ref();
    }
  }

  private enrol(worker: Worker, workerId: number): void {
    const { threads } = this.runtime.extension;
    const runTimes = this.options.workerHistogram ? new Times() : undefined;
    this.all = [...this.all, new ThreadInfo(worker, workerId, runTimes, () => threads.running(workerId))];
    worker.on('message', (message) => this.listener.announce('message', message));
    // A file that does not load is reported even if nothing else keeps the process alive.
    worker.ref();
  }

  private loaded(member: Member): void {
    member.worker.unref();
    member.loaded = true;
    this.loadFails = false;
    if (!member.ready) this.admit(member);
  }

  private admit(member: Member): void {
    member.ready = true;
    this.ready = [...this.ready, member];
    queueMicrotask(() => this.listener.announce('workerCreate', member));
    this.listener.changed();
  }

  private drop(member: Member): void {
    member.destroyed = true;
    this.all = this.all.filter((other) => other !== member);
    this.ready = this.ready.filter((other) => other !== member);
    // One that is still loading has not been announced, and a listener's count of threads would go wrong.
    if (!member.ready) queueMicrotask(() => this.listener.announce('workerCreate', member));
    queueMicrotask(() => this.listener.announce('workerDestroy', member));
  }
}
