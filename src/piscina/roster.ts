import type { Worker } from 'node:worker_threads';
import type { WorkerExitEvent } from '../index.js';
import type { Observer } from '../pool/extension.js';
import { codeOf, errorOfExit } from './errors.js';
import { Member } from './member.js';
import { Runtime, type Sizes, sizesOf } from './runtime.js';
import { Times } from './timings.js';
import type { FilledOptions } from './types.js';

/** A thread's death, when nobody asked for it. */
export interface Death {
  member: Member;
  error: unknown;
  /** Whether an error ended it, and not `process.exit`. */
  uncaught: boolean;
  /** Whether it was running a task. */
  busy: boolean;
}

export interface RosterListener {
  /** The pool's events. */
  announce(event: 'workerCreate' | 'workerDestroy' | 'message', detail: unknown): void;
  /** A thread has become ready, or has exited and so left room for another. */
  changed(): void;
  died(death: Death): void;
  attempted: Observer['attempted'];
}

/** The pool's threads, counted as piscina counts them: from the moment of starting one to that of deciding to stop it. */
export class Roster {
  readonly sizes: Sizes;
  members: Member[] = [];
  /** Those of `members` that are given calls. */
  ready: Member[] = [];
  /** The last thread to try could not load, so another is started only for a call. */
  loadFails = false;
  /** Made when it is first needed, and again after `destroy`, since a piscina can be used after that. */
  private current: Runtime | undefined;
  /** Stopped, and not yet exited. */
  private readonly leaving = new Set<Worker>();
  /** The exit that the pool is dealing with right now. */
  private exit: { code: number; busy: boolean } | undefined;
  private readonly options: FilledOptions;
  private readonly posted: Int32Array;
  private readonly listener: RosterListener;

  constructor(options: FilledOptions, posted: Int32Array, listener: RosterListener) {
    this.options = options;
    this.sizes = sizesOf(options);
    this.posted = posted;
    this.listener = listener;
  }

  get runtime(): Runtime {
    this.current ??= this.newRuntime();
    return this.current;
  }

  /** False from `destroy` until the next call. */
  get isOpen(): boolean {
    return this.current !== undefined;
  }

  find(workerId: number | undefined): Member | undefined {
    return this.members.find((member) => member.workerId === workerId);
  }

  /** The first threads take calls while they load, so that a new pool does not start more for its first calls. */
  open(): void {
    while (this.members.length < this.sizes.minThreads) this.grow();
    for (const member of this.members) this.admit(member);
  }

  /** Starts a thread if there is room, and says whether there was. Throws what `new Worker` throws. */
  grow(): boolean {
    if (this.members.length >= this.sizes.maxThreads) return false;
    if (this.runtime.startThread()) return true;
    // Whatever waits for the new thread waits for one of these to exit.
    for (const worker of this.leaving) worker.ref();
    return false;
  }

  dismiss(member: Member, gently: boolean): void {
    if (member.destroyed) return;
    this.runtime.steering.stop(member.workerId, gently);
    this.leaving.add(member.worker);
    this.drop(member);
  }

  /** Resolves when the threads have exited. */
  async destroy(): Promise<void> {
    const { current } = this;
    this.current = undefined;
    this.leaving.clear();
    for (const member of this.members) this.drop(member);
    await current?.pool.destroy();
  }

  /** The threads that have nothing to do, with how many tasks each has ended. */
  idle(): Map<Member, number> {
    const ended = new Map(this.runtime.pool.stats().workers.map((worker) => [worker.threadId, worker.completed]));
    const idle = this.ready.filter((member) => member.currentUsage === 0);
    return new Map(idle.map((member) => [member, ended.get(member.id) as number]));
  }

  /** What piscina rejects with where skua has a dead letter. Any other error passes through. */
  unwrapDeath(error: unknown): unknown {
    if (this.exit === undefined || codeOf(error) !== 'SKUA_DEAD_LETTER') return error;
    this.exit.busy = true;
    return errorOfExit((error as Error).cause, this.exit.code);
  }

  private newRuntime(): Runtime {
    const hooks = {
      onWorker: (worker: Worker, workerId: number) => this.enrol(runtime, worker, workerId),
      onWorkerReady: (worker: Worker) => this.loaded(worker),
    };
    const runtime: Runtime = new Runtime(this.options, this.posted, hooks, this.listener.attempted);
    runtime.pool.on('redelivery', () => {
      if (this.exit) this.exit.busy = true;
    });
    runtime.pool.on('workerExit', (event) => {
      runtime.vacancies.push(event.workerId);
      if (runtime === this.current) this.exited(event);
      this.exit = undefined;
    });
    return runtime;
  }

  private enrol({ steering }: Runtime, worker: Worker, workerId: number): void {
    const runTimes = this.options.workerHistogram ? new Times() : undefined;
    this.members = [...this.members, new Member(worker, workerId, runTimes, () => steering.running(workerId))];
    worker.on('message', (message) => this.listener.announce('message', message));
    // Ahead of the pool's own listener, which fails the thread's tasks.
    worker.prependListener('exit', (code) => {
      this.exit = { code, busy: false };
      this.leaving.delete(worker);
    });
    // A file that does not load is reported even if nothing else keeps the process alive.
    worker.ref();
  }

  private loaded(worker: Worker): void {
    const member = this.members.find((other) => other.worker === worker);
    if (member === undefined) return;
    worker.unref();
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
    this.members = this.members.filter((other) => other !== member);
    this.ready = this.ready.filter((other) => other !== member);
    // One that is still loading has not been announced, and a listener's count of threads would go wrong.
    if (!member.ready) queueMicrotask(() => this.listener.announce('workerCreate', member));
    queueMicrotask(() => this.listener.announce('workerDestroy', member));
  }

  private exited({ workerId, exitCode, cause }: WorkerExitEvent): void {
    const member = this.find(workerId);
    if (member !== undefined) {
      const busy = this.exit?.busy === true;
      const error = errorOfExit(cause, exitCode);
      this.loadFails = !member.loaded;
      this.drop(member);
      this.listener.died({ member, error, uncaught: error === cause, busy });
    }
    this.listener.changed();
  }
}
