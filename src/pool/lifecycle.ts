/** Takes a pool through its life: loading, open, closing, and stopped by `close`, `destroy` or a module that fails. */
import { describeError } from '../api/errors.js';
import { invalidOption } from '../options/checks.js';
import type { Timers } from '../platform/timers.js';
import type { Backpressure } from './admission/backpressure.js';
import type { Keys } from './admission/keys.js';
import type { Host } from './calls/host.js';
import type { AckLoop } from './dispatch/ack-loop.js';
import type { Group } from './group.js';
import { transition, warn } from './items/callbacks.js';
import { DELAY, type Item, type Reject } from './items/item.js';
import type { ItemStates } from './items/item-states.js';
import { loadFailed, type PoolStatus } from './items/status.js';
import type { Iterations } from './iterations.js';
import type { ParallelLoop } from './parallel/loop.js';
import type { Settings } from './settings.js';
import { warnOfHeapFlags } from './threads/heap-flags.js';

interface Parts {
  settings: Settings;
  status: PoolStatus;
  items: ItemStates;
  groups: readonly Group[];
  running: ReadonlySet<ParallelLoop>;
  backpressure: Backpressure;
  keys: Keys;
  iterations: Iterations;
  host: Host;
  ackLoop: AckLoop;
  timers: Timers;
}

export class Lifecycle {
  private readonly parts: Parts;
  private readonly startWaiters: { resolve: () => void; reject: Reject }[] = [];
  private readonly idleWaiters: (() => void)[] = [];
  private readonly endWaiters: (() => void)[] = [];
  private hasEnded = false;

  constructor(parts: Parts) {
    this.parts = parts;
  }

  /** Starts the first threads. Node checks its own options, and clones `workerData`, only as a thread starts. */
  start(): void {
    const { groups, settings } = this.parts;
    try {
      for (const [index, { minThreads, workerOptions }] of settings.groups.entries()) {
        warnOfHeapFlags(workerOptions.resourceLimits);
        for (let count = 0; count < minThreads; count++) groups[index].supervisor.start();
      }
    } catch (cause) {
      this.stop();
      const what = (cause as Error).name === 'DataCloneError' ? 'workerData cannot be cloned' : 'A thread cannot start';
      throw invalidOption(`${what}: ${describeError(cause)}`, cause);
    }
  }

  /** Whether a caller waits for threads to load or end, or for room, so that the process must not exit. */
  isAwaited(): boolean {
    return this.startWaiters.length > 0 || this.endWaiters.length > 0 || this.parts.backpressure.hasWaiters();
  }

  started(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.startWaiters.push({ resolve, reject });
      this.check();
      this.parts.ackLoop.wake();
    });
  }

  ready(): Promise<void> {
    const { status, backpressure, ackLoop, host } = this.parts;
    const call = status.isStopped ? undefined : host.currentCall();
    if (call !== undefined) {
      // The queue may be waiting for this host function, so only its own items hold it back.
      if (call.nestedItems <= backpressure.quietItems) return Promise.resolve();
      return new Promise((resolve) => call.waiters.push(resolve));
    }
    if (!status.isOpen) return Promise.reject(status.refusal());
    if (!backpressure.isHigh()) return Promise.resolve();
    return new Promise((resolve, reject) => {
      backpressure.whenLow(() => (status.isOpen ? resolve() : reject(status.refusal())));
      ackLoop.wake();
    });
  }

  idle(): Promise<void> {
    return new Promise((resolve) => {
      this.idleWaiters.push(resolve);
      this.check();
    });
  }

  close(timeoutMs: number): Promise<void> {
    const { status, items, running, backpressure, timers, iterations, settings } = this.parts;
    if (status.isOpen) {
      status.isOpen = false;
      const isDelayed = ({ extras }: Item): boolean => (extras.holds & DELAY) !== 0 && extras.charged === 0;
      transition(() => this.cancelAll(items.held.toArray().reverse().filter(isDelayed), status.refusal()));
      for (const loop of running) loop.closing();
      if (timeoutMs === Infinity) iterations.closeAfter(settings.graceMs);
      backpressure.wakeWaiters();
    }
    if (!this.hasEnded) timers.after(timeoutMs, () => this.stop());
    return this.ended();
  }

  destroy(): Promise<void> {
    this.stop();
    return this.ended();
  }

  /** Called when a thread has failed to start before any has loaded. The pool fails with the last such thread. */
  loadFailed(cause: unknown): void {
    const { status, settings, groups } = this.parts;
    if (status.isStopped || groups.some(({ supervisor }) => supervisor.canServe())) return;
    status.loadFailure = { module: settings.module, cause };
    this.stop();
  }

  /** Settles whichever of `started`, `idle` and `close` is due. */
  check(): void {
    const { status, items, running, groups } = this.parts;
    if (this.startWaiters.length > 0) this.checkStarted();
    if ((status.isOpen && this.idleWaiters.length === 0) || items.unsettled > 0) return;
    for (const loop of running) if (loop.finishesAlone) return;
    for (const resolve of this.idleWaiters.splice(0)) resolve();
    // A stream that has not ended yet is between two of its items.
    if (status.isOpen || running.size > 0) return;
    if (!status.isStopped) {
      status.isStopped = true;
      for (const { supervisor } of groups) supervisor.shutDown(true);
    }
    this.checkEnded();
  }

  private ended(): Promise<void> {
    return new Promise((resolve) => {
      this.endWaiters.push(resolve);
      this.check();
      this.parts.ackLoop.wake();
    });
  }

  private checkStarted(): void {
    const { status, groups, ackLoop, settings } = this.parts;
    const [outage] = groups.flatMap(({ supervisor }) => supervisor.outage() ?? []);
    if (!status.isStopped && !outage && !groups.every(({ supervisor }) => supervisor.allLoaded())) return;
    for (const { resolve, reject } of this.startWaiters.splice(0)) {
      if (status.isStopped) reject(status.refusal());
      else if (outage) reject(loadFailed(settings.module, outage.cause));
      else resolve();
    }
    ackLoop.wake();
  }

  private checkEnded(): void {
    const { groups, timers, keys, ackLoop } = this.parts;
    const threads = groups.flatMap(({ supervisor }) => supervisor.threads);
    if (threads.some((thread) => !thread.stuck)) return;
    if (!this.hasEnded) {
      this.hasEnded = true;
      timers.clear();
      keys.clear();
      this.parts.host.stopTracking();
      for (const { workerId, threadId, stuckIn } of threads) {
        const where = stuckIn.length > 0 ? ` of task "${stuckIn.join('", "')}"` : '';
        warn(`The pool has closed, but worker ${workerId} (thread ${threadId}) is stuck in a native call${where}`);
      }
    }
    if (this.endWaiters.length === 0) return;
    for (const resolve of this.endWaiters.splice(0)) resolve();
    ackLoop.close();
  }

  /** Rejects everything, and terminates every thread. */
  private stop(): void {
    const { status, items, groups, running, backpressure } = this.parts;
    status.isOpen = false;
    status.isStopped = true;
    const error = status.refusal();
    transition(() => {
      for (const { supervisor } of groups) supervisor.shutDown(false);
      for (const loop of running) loop.stop(error, 'closed');
      // Held items go first, so that none of them is released by the end of another.
      this.cancelAll(items.held.toArray().reverse(), error);
      this.cancelAll(items.taken.toArray(), error);
      for (const { shared } of groups) {
        for (const { backlog } of shared.routes) this.cancelAll(backlog.toArray(), error);
        this.cancelAll(shared.slotTable.currentItems(), error);
      }
    });
    backpressure.wakeWaiters();
    this.check();
  }

  private cancelAll(items: Item[], error: unknown): void {
    for (const item of items) this.parts.groups[item.route.group].dispatcher.cancel(item, error, 'closed');
  }
}
