import { describeError } from '../../../api/errors.js';
import { announce } from './changes.js';
import type { Database } from './database.js';
import { isUnavailable } from './failures.js';
import type { Queue } from './queue.js';
import { MIN_LEASE_MS, type Settings } from './settings.js';

const SECOND = 1000;
const REINDEX_EVERY_MS = 3600 * SECOND;

/**
 * The chores of a store. Every process that writes does them, so that none is special: each chore is skipped or is
 * harmless while another process is at it.
 */
export class Upkeep {
  readonly #database: Database;
  readonly #queue: Queue;
  readonly #settings: Settings;
  readonly #warned = new Set<string>();
  readonly #timers: NodeJS.Timeout[] = [];
  readonly #running = new Set<Promise<void>>();
  #lastReindex = performance.now();
  #lastOutage = -Infinity;

  constructor(database: Database, queue: Queue, settings: Settings) {
    this.#database = database;
    this.#queue = queue;
    this.#settings = settings;
  }

  start(): void {
    if (this.#timers.length > 0) return;
    this.#repeat(SECOND, () => this.#recoverLeases());
    this.#repeat(SECOND, () => this.#refreshStatistics());
    this.#repeat(2 * SECOND, () => this.#endStalledSessions());
    this.#repeat(5 * SECOND, () => this.#foldSums());
  }

  async stop(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    await Promise.all(this.#running);
  }

  /** Each chore has its own timer, because one may be waiting for a lock that another is there to free. */
  #repeat(everyMs: number, chore: () => Promise<void>): void {
    let run: Promise<void> = Promise.resolve();
    const timer = setInterval(() => {
      if (this.#running.has(run)) return;
      run = chore()
        .catch((error) => this.#failed(error))
        .finally(() => this.#running.delete(run));
      this.#running.add(run);
    }, everyMs);
    this.#timers.push(timer.unref());
  }

  #failed(error: unknown): void {
    const message = describeError(error);
    if (isUnavailable(error)) this.#lastOutage = performance.now();
    else if (!this.#warned.has(message)) {
      this.#warned.add(message);
      process.emitWarning(`Upkeep of the store failed and will be tried again. ${message}`, 'SkuaWarning');
    }
  }

  async #recoverLeases(): Promise<void> {
    const reindex = performance.now() - this.#lastReindex > REINDEX_EVERY_MS;
    if (!(await this.#queue.hasLapsedLease(this.#database)) && !reindex) return;
    // Nobody could renew during an outage. Those who are alive get their chance first.
    if (performance.now() - this.#lastOutage < MIN_LEASE_MS) return;
    if (reindex) this.#lastReindex = performance.now();
    await this.#queue.supervise(reindex);
    await announce(this.#database, { work: true });
  }

  /**
   * Autovacuum looks once a minute. A burst into a queue that it last saw empty would until then be planned as if each
   * queue held one message, and a batch would read the whole backlog.
   */
  async #refreshStatistics(): Promise<void> {
    const { schema, bossSchema } = this.#settings;
    const stale = await this.#database.rows<{ name: string }>(
      `SELECT oid::regclass::text AS name FROM pg_class
       JOIN (VALUES ($1::regclass, 2), ($2::regclass, 0.1)) tables (relation, tolerance) ON relation = oid
       WHERE pg_has_role(relowner, 'USAGE') AND pg_stat_get_mod_since_analyze(oid) > 1000 + tolerance * reltuples`,
      [`"${schema}".runs`, `"${bossSchema}".job_common`],
    );
    for (const { name } of stale) {
      await this.#database.rows(`SET LOCAL default_statistics_target = 5; ANALYZE (SKIP_LOCKED) ${name}`);
    }
  }

  /**
   * A process that is paused or cut off inside a transaction keeps its locks. PostgreSQL ends such a session when it is
   * between statements, but not in the middle of sending or receiving one. Only sessions of this role and application
   * that are writing to this store are touched.
   */
  async #endStalledSessions(): Promise<void> {
    await this.#database.urgent.rows(
      `WITH stalled AS MATERIALIZED (
         SELECT pid FROM pg_stat_activity
         WHERE datname = current_database() AND usename = current_user
           AND application_name = current_setting('application_name') AND backend_xid IS NOT NULL
           AND wait_event IN ('ClientRead', 'ClientWrite') AND state_change < now() - $1 * interval '1ms'
       )
       SELECT pg_terminate_backend(pid) FROM stalled WHERE pid IN (
         SELECT pid FROM pg_locks WHERE relation IN ('runs'::regclass, 'job_common'::regclass, 'definitions'::regclass)
       )`,
      [this.#settings.leaseMs],
    );
  }

  async #foldSums(): Promise<void> {
    await this.#database.rows(`
      WITH turn AS (SELECT pg_try_advisory_xact_lock(hashtextextended('skua folds ' || current_schema, 0)) AS ours),
      old_tallies AS (
        DELETE FROM tallies WHERE (SELECT ours FROM turn)
          AND (SELECT count(*) > count(DISTINCT (kind, name, state, dead)) FROM tallies) RETURNING *
      ),
      old_counters AS (
        DELETE FROM counters WHERE (SELECT ours FROM turn)
          AND (SELECT count(*) > count(DISTINCT name) FROM counters) RETURNING *
      ),
      new_tallies AS (
        INSERT INTO tallies SELECT kind, name, state, dead, sum(amount) FROM old_tallies
        GROUP BY 1, 2, 3, 4 HAVING sum(amount) <> 0
      )
      INSERT INTO counters SELECT name, sum(amount), max(at) FROM old_counters GROUP BY 1`);
  }
}
