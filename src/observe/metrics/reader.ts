/** Takes readings of a pool's and a store's statistics, and works out the workers' utilisation between them. */
import { SkuaError } from '../../api/errors.js';
import type { PoolStats, WorkerStats } from '../../api/pool-types.js';
import type { DurableOperator, DurableStats } from '../../durable/types.js';
import { clearTimeout, now, setTimeout } from '../../platform/clock.js';
import type { Parts } from '../source.js';

/** Utilisation is measured from an earlier reading, which is replaced only once it is this old. */
const LEAST_SPAN_MS = 500;
/** A store would wait a minute for an unreachable database, but Prometheus gives a scrape up after 10 s. */
const STORE_TIMEOUT_MS = 5000;

/** One look at a source. */
export interface Reading {
  /** The store's figures if there is a store, and else the pool's. */
  stats: PoolStats | DurableStats;
  pool: PoolStats | undefined;
  store: DurableStats | undefined;
  /** Time at work by `workerId`, summed over the threads that have had it. */
  busyMs: ReadonlyMap<number, number>;
  /** The share of their time that the workers have been at work lately. */
  utilization: number;
}

function statsInTime(store: DurableOperator): Promise<DurableStats> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void =>
      reject(new SkuaError('SKUA_STORE_UNAVAILABLE', `The store did not answer within ${STORE_TIMEOUT_MS} ms.`));
    const timer = setTimeout(giveUp, STORE_TIMEOUT_MS);
    store
      .stats()
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

/** Reads one source, and remembers enough of the earlier readings to give totals and rates. */
export class Reader {
  readonly #parts: Parts;
  readonly #busyMs = new Map<number, number>();
  #busyMsByThread = new Map<number, number>();
  #mark: { at: number; busyMs: number } | undefined;
  #utilization = 0;
  #pending: Promise<Reading> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async read(): Promise<Reading> {
    const store = this.#parts.store && (await statsInTime(this.#parts.store));
    const pool = this.#parts.pool?.stats();
    if (pool) this.#account(pool.workers);
    const stats = (store ?? pool) as Reading['stats'];
    return { stats, pool, store, busyMs: this.#busyMs, utilization: this.#utilization };
  }

  /** Joins a reading that is under way, for collectors that ask once for each metric. */
  readShared(): Promise<Reading> {
    this.#pending ??= this.read().finally(() => {
      this.#pending = undefined;
    });
    return this.#pending;
  }

  #account(workers: readonly WorkerStats[]): void {
    // A replacement thread counts from zero, and a counter must not fall.
    for (const { workerId, threadId, busyMs } of workers) {
      const gained = Math.max(0, busyMs - (this.#busyMsByThread.get(threadId) ?? 0));
      this.#busyMs.set(workerId, (this.#busyMs.get(workerId) ?? 0) + gained);
    }
    this.#busyMsByThread = new Map(workers.map(({ threadId, busyMs }) => [threadId, busyMs]));

    const mark = { at: now(), busyMs: [...this.#busyMs.values()].reduce((sum, ms) => sum + ms, 0) };
    const last = this.#mark;
    const busyWorkers = last
      ? (mark.busyMs - last.busyMs) / (mark.at - last.at)
      : workers.filter(({ state }) => state === 'busy').length;
    this.#utilization = Math.min(1, busyWorkers / Math.max(1, workers.length)) || 0;
    if (!last || mark.at - last.at >= LEAST_SPAN_MS) this.#mark = mark;
  }
}
