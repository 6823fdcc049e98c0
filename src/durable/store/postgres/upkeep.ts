// The chores of a store. Every process that writes does them, so that none is special: each chore is skipped or is
// harmless while another process is at it.
import { describeError } from '../../../api/errors.js';
import { clearTimeout, now, setTimeout } from '../../../platform/clock.js';
import { type Database, NOW, TRANSACTION_MARK } from './database.js';
import { isUnavailable } from './failures.js';
import type { Queue } from './queue.js';
import { hasLapsedLease } from './queue-reads.js';
import { Repair, type Write } from './repair.js';
import { MIN_LEASE_MS, type Settings } from './settings.js';

type Chore = () => Promise<void>;

const SECOND = 1000;

/** The tables that hold amounts to be summed, the columns that name a sum, and how the others are folded. */
const SUMS = [
  { table: 'tallies', by: 'kind, name, state, dead', folded: 'sum(amount)' },
  { table: 'version_tallies', by: 'name, version', folded: 'sum(amount)' },
  { table: 'counters', by: 'name', folded: 'sum(amount), max(at)' },
];

export class Upkeep {
  readonly #database: Database;
  readonly #queue: Queue;
  readonly #settings: Settings;
  readonly #write: Write;
  readonly #warned = new Set<string>();
  readonly #timers = new Map<Chore, NodeJS.Timeout>();
  readonly #running = new Set<Promise<void>>();
  #lastOutage = -Infinity;
  #stopped = false;

  constructor(database: Database, queue: Queue, settings: Settings, write: Write) {
    this.#database = database;
    this.#queue = queue;
    this.#settings = settings;
    this.#write = write;
  }

  start(): void {
    if (this.#timers.size > 0 || this.#stopped) return;
    const repair = new Repair(this.#database, this.#write);
    this.#repeat(SECOND, () => this.#recoverLeases());
    this.#repeat(SECOND, () => this.#refreshStatistics());
    this.#repeat(SECOND, () => repair.sendUnsent());
    this.#repeat(2 * SECOND, () => repair.inspectNext());
    this.#repeat(2 * SECOND, () => this.#endStalledSessions());
    this.#repeat(5 * SECOND, () => this.#tidy());
    this.#repeat(3600 * SECOND, () => this.#queue.reindex(), 5 * SECOND);
  }

  /** Resolves when the chores under way have ended, which closing the database makes them do. */
  async stop(): Promise<void> {
    this.#stopped = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
    await Promise.all(this.#running);
  }

  /** Each chore has its own timer, because one may be waiting for a lock that another is there to free. */
  #repeat(everyMs: number, chore: Chore, firstMs = everyMs): void {
    const timer = setTimeout(() => {
      const run = chore()
        .catch((error) => this.#failed(error))
        .finally(() => {
          this.#running.delete(run);
          if (!this.#stopped) this.#repeat(everyMs, chore);
        });
      this.#running.add(run);
    }, firstMs);
    this.#timers.set(chore, timer.unref());
  }

  #failed(error: unknown): void {
    const message = describeError(error);
    if (isUnavailable(error)) this.#lastOutage = now();
    else if (!this.#stopped && !this.#warned.has(message)) {
      this.#warned.add(message);
      process.emitWarning(`Upkeep of the store failed and will be tried again. ${message}`, 'SkuaWarning');
    }
  }

  async #recoverLeases(): Promise<void> {
    if (!(await hasLapsedLease(this.#database))) return;
    // Nobody could renew during an outage. Those who are alive get their chance first.
    if (now() - this.#lastOutage < MIN_LEASE_MS) return;
    await this.#queue.recoverLeases();
    await this.#write(async ({ news }) => {
      news.work = true;
    });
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
   * between statements, but not in the middle of sending or receiving one. Only this store's own transactions carry the
   * mark, so the application's are never touched.
   */
  async #endStalledSessions(): Promise<void> {
    const { leaseMs, schema } = this.#settings;
    await this.#database.urgent.rows(
      `WITH stalled AS MATERIALIZED (
         SELECT pid FROM pg_stat_activity
         WHERE datname = current_database() AND usename = current_user AND xact_start IS NOT NULL
           AND wait_event IN ('ClientRead', 'ClientWrite') AND state_change < now() - $1 * interval '1ms'
       )
       SELECT pg_terminate_backend(pid) FROM stalled WHERE pid IN (
         SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = $2 AND objid = hashtext($3)::oid AND objsubid = 2
       )`,
      [leaseMs, TRANSACTION_MARK, schema],
    );
  }

  /** Folds the rows of each sum into one, and forgets the rates that hold nothing back any more. */
  #tidy(): Promise<void> {
    return this.#database.transaction(async (transaction) => {
      const [{ ours }] = await transaction.rows<{ ours: boolean }>(
        `SELECT pg_try_advisory_xact_lock(hashtextextended('skua folds ' || current_schema, 0)) AS ours`,
      );
      if (!ours) return;
      for (const { table, by, folded } of SUMS) {
        transaction.write(`
          WITH old AS (DELETE FROM ${table} WHERE (SELECT count(*) > count(DISTINCT (${by})) FROM ${table}) RETURNING *)
          INSERT INTO ${table} SELECT ${by}, ${folded} FROM old GROUP BY ${by} HAVING sum(amount) <> 0`);
      }
      transaction.write(`DELETE FROM rates WHERE limit_key = ANY (ARRAY(
        SELECT limit_key FROM rates WHERE next_at < ${NOW} - ${SECOND} FOR UPDATE SKIP LOCKED))`);
    }, 'maintenance');
  }
}
