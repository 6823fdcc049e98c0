import { describeError, SkuaError } from '../api/errors.js';
import { invalidOption } from '../options/checks.js';
import type { Coordinator } from './coordinator.js';
import { warn } from './items/callbacks.js';
import type { Settle } from './items/item.js';
import { checkStaleNames, watchStaleness } from './staleness.js';

/** A parallel loop, as the pool's closing sees it. */
export interface ActiveLoop {
  /** Whether it gets to its end with no help from its caller, so that `idle` and `close` wait for it. */
  readonly finishesAlone: boolean;
  /** The pool has begun to close. */
  closing(): void;
  stop(error: unknown): void;
}

/** A pool's life: loading, open, closing, and stopped by `close`, `destroy` or a module that does not load. */
export class Lifecycle {
  isOpen = true;
  /** Nothing more will run. */
  isStopped = false;
  readonly loops = new Set<ActiveLoop>();
  private readonly coordinator: Coordinator;
  private loadFailure: { cause: unknown } | undefined;
  private startWaiters: { resolve: () => void; reject: Settle }[] = [];
  private idleWaiters: (() => void)[] = [];
  private endWaiters: (() => void)[] = [];
  private hasEnded = false;

  constructor(coordinator: Coordinator) {
    this.coordinator = coordinator;
  }

  /** Node checks its own options, and clones `workerData`, only as a thread starts. */
  start(): void {
    try {
      for (const { crew } of this.coordinator.groups) crew.start();
    } catch (cause) {
      this.stop();
      const what = (cause as Error).name === 'DataCloneError' ? 'workerData cannot be cloned' : 'A thread cannot start';
      throw invalidOption(`${what}: ${describeError(cause)}`, cause);
    }
    watchStaleness(this.coordinator);
  }

  /** Why a pool that is not open takes no call. */
  refusal(): SkuaError {
    if (this.loadFailure === undefined) return new SkuaError('SKUA_CLOSED', 'The pool has been closed');
    const problem = `The task module ${this.coordinator.settings.module} did not load`;
    return new SkuaError('SKUA_LOAD_FAILED', `${problem}: ${describeError(this.loadFailure.cause)}`, this.loadFailure);
  }

  /** Whether a caller waits for threads to load or end, or for room, so that the process must not exit. */
  isAwaited(): boolean {
    return this.startWaiters.length > 0 || this.endWaiters.length > 0 || this.coordinator.meter.hasWaiters();
  }

  started(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.startWaiters.push({ resolve, reject });
      this.check();
      this.coordinator.pump.kick();
    });
  }

  idle(): Promise<void> {
    return new Promise((resolve) => {
      this.idleWaiters.push(resolve);
      this.check();
    });
  }

  close(timeoutMs: number): Promise<void> {
    const { coordinator } = this;
    if (this.isOpen) {
      this.isOpen = false;
      const error = this.refusal();
      for (const item of coordinator.held.toArray().reverse()) {
        const delayed = item.extras?.timer !== undefined && item.extras.charged === 0;
        if (delayed) coordinator.cancel(item, error, 'abort');
      }
      for (const loop of this.loops) loop.closing();
      coordinator.meter.wakeWaiters();
      coordinator.recovery.budget.close();
    }
    if (!this.hasEnded) coordinator.timers.after(timeoutMs, () => this.stop());
    return this.ended();
  }

  destroy(): Promise<void> {
    this.stop();
    return this.ended();
  }

  threadLoaded(tasks: readonly string[]): void {
    if (this.coordinator.tasks.known === undefined) {
      this.coordinator.tasks.learn(tasks);
      checkStaleNames(this.coordinator);
    }
    this.check();
  }

  loadFailed(cause: unknown): void {
    if (this.isStopped) return;
    this.loadFailure = { cause };
    this.stop();
  }

  /** Settles whichever of `started`, `idle` and `close` is due. */
  check(): void {
    if (this.startWaiters.length > 0) this.checkStarted();
    if ((this.isOpen && this.idleWaiters.length === 0) || this.coordinator.unsettled > 0) return;
    for (const loop of this.loops) if (loop.finishesAlone) return;
    for (const resolve of this.idleWaiters.splice(0)) resolve();
    // A stream that has not ended yet is between two of its items.
    if (this.isOpen || this.loops.size > 0) return;
    if (!this.isStopped) {
      this.isStopped = true;
      for (const { crew } of this.coordinator.groups) crew.disband(true);
    }
    this.checkEnded();
  }

  private ended(): Promise<void> {
    return new Promise((resolve) => {
      this.endWaiters.push(resolve);
      this.check();
      this.coordinator.pump.kick();
    });
  }

  private checkStarted(): void {
    const loaded = this.coordinator.groups.every(({ crew }) => crew.allLoaded());
    if (!loaded && !this.isStopped) return;
    for (const { resolve, reject } of this.startWaiters.splice(0)) {
      if (this.isStopped) reject(this.refusal());
      else resolve();
    }
    this.coordinator.pump.kick();
  }

  private checkEnded(): void {
    const { groups, timers, keys, pump } = this.coordinator;
    const threads = groups.flatMap(({ crew }) => crew.threads);
    if (threads.some((thread) => !thread.stuck)) return;
    if (!this.hasEnded) {
      this.hasEnded = true;
      timers.clear();
      keys.clear();
      for (const { workerId, threadId, stuckIn } of threads) {
        const where = stuckIn.length > 0 ? ` of task "${stuckIn.join('", "')}"` : '';
        warn(`The pool has closed, but worker ${workerId} (thread ${threadId}) is stuck in a native call${where}`);
      }
    }
    if (this.endWaiters.length === 0) return;
    for (const resolve of this.endWaiters.splice(0)) resolve();
    pump.close();
  }

  /** Rejects everything, and terminates every thread. */
  private stop(): void {
    const { coordinator } = this;
    this.isOpen = false;
    this.isStopped = true;
    const error = this.refusal();
    for (const { crew } of coordinator.groups) crew.disband(false);
    for (const loop of this.loops) loop.stop(error);
    // Held items go first, so that none of them is released by the end of another.
    const items = [
      coordinator.held.toArray().reverse(),
      ...coordinator.groups.flatMap(({ routes }) => routes.map(({ backlog }) => backlog.toArray())),
      ...coordinator.groups.map(({ slotTable }) => slotTable.currentItems()),
    ];
    for (const list of items) for (const item of list) coordinator.cancel(item, error, 'abort');
    coordinator.meter.wakeWaiters();
    this.check();
  }
}
