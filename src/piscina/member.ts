/** One thread of the pool. A load balancer and the worker events are shown these. */
import type { Worker } from 'node:worker_threads';
import type { Times } from './timings.js';
import type { PiscinaHistogramSummary, PiscinaWorker } from './types.js';

export class ThreadInfo<Call extends { isAbortable: boolean }> implements PiscinaWorker {
  readonly worker: Worker;
  /** Its place in skua's pool. */
  readonly workerId: number;
  readonly id: number;
  readonly runTimes: Times | undefined;
  /** The calls that were given to this thread. */
  readonly calls = new Set<Call>();
  /** Whether it is given calls. A pool's first threads are, from the start; later ones once they have loaded. */
  ready = false;
  loaded = false;
  /** A thread is dropped in one step, so nobody can see it half gone. */
  readonly terminating = false;
  destroyed = false;
  readonly #running: () => number;

  constructor(worker: Worker, workerId: number, runTimes: Times | undefined, running: () => number) {
    this.worker = worker;
    this.workerId = workerId;
    this.id = worker.threadId;
    this.runTimes = runTimes;
    this.#running = running;
  }

  get isRunningAbortableTask(): boolean {
    return this.calls.size === 1 && (this.calls.values().next().value as Call).isAbortable;
  }

  get currentUsage(): number {
    if (this.calls.size === 0) return this.destroyed ? 0 : this.#running();
    return this.isRunningAbortableTask ? Infinity : this.calls.size;
  }

  get histogram(): PiscinaHistogramSummary | null {
    return this.runTimes?.summary() ?? null;
  }
}
