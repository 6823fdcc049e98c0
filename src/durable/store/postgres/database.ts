// Runs the store's statements and transactions with the settings that they need. A direct connection is given those once.
// Behind a pooler they are set for each transaction, so that nothing stays on a server connection that others will use.
import { assert } from '../../../platform/assert.js';
import { Connection } from './connection.js';
import { ConnectionPool } from './connection-pool.js';
import { isDeadlock } from './failures.js';
import type { Driver } from './peers.js';
import { MIN_LEASE_MS, type Settings } from './settings.js';

/** Runs statements. Table names need no schema: skua's and pg-boss's are on the search path. */
export interface Session {
  /** `recurs: false` is for a statement whose text is seldom the same twice. */
  rows<Row>(text: string, values?: unknown[], recurs?: boolean): Promise<Row[]>;
}

export interface Writer {
  /** Sends a statement whose answer is not needed, and so costs no round trip. If it fails, the transaction does. */
  write(text: string, values?: unknown[]): void;
}

export interface Transaction extends Session, Writer {
  /** When it began, by the database's clock. Known once `begun`, or any statement, has been awaited. */
  readonly now: number;
  readonly begun: Promise<unknown>;
  /** skua's schema. The statements that add runs name it, because a caller's transaction has its own search path. */
  readonly schema: string;
  /** SQL for whether a statement is still within the transaction, which a caller may end at any moment. */
  readonly stillOpen: string;
}

/**
 * `ordinary` is for moving work. `urgent` must not wait behind a backlog of that, as renewals must not. `maintenance`
 * reads whole tables, and may take as long as they are large.
 */
export type Purpose = 'ordinary' | 'urgent' | 'maintenance';

/** SQL for the start of the transaction, in whole milliseconds since 1970. */
export const NOW = 'floor(extract(epoch FROM now()) * 1000)::bigint';

/** The first half of the shared advisory lock by which a store's own transactions can be told from any others. */
export const TRANSACTION_MARK = 0x736b7561;

/** A vanished host sends no reset, so a connection that is silent for this long is taken for dead. */
const TIMEOUTS_MS: Record<Purpose, number> = { ordinary: 60_000, urgent: MIN_LEASE_MS, maintenance: 3_600_000 };
const DEADLOCK_RETRIES = 3;
const LISTENING_CONNECTIONS = 1;

/**
 * Statements that move work find their rows by key. A queue's size swings by orders of magnitude between two runs of
 * ANALYZE, so the planner is kept from plans that are only good for a table as small as it last saw. One plan then
 * serves for any parameters.
 */
const INDEXED_PLANS = {
  enable_seqscan: 'off',
  enable_bitmapscan: 'off',
  enable_sort: 'off',
  enable_hashjoin: 'off',
  enable_mergejoin: 'off',
  random_page_cost: 1,
  plan_cache_mode: 'force_generic_plan',
};
const DEFAULT_PLANS = Object.keys(INDEXED_PLANS).map((name) => `SET LOCAL ${name} TO DEFAULT`);

function settingsSql({ schema, bossSchema }: Settings, local: boolean): string {
  const settings = {
    ...INDEXED_PLANS,
    search_path: `"${schema}", "${bossSchema}"`,
    default_transaction_isolation: 'read committed',
    idle_in_transaction_session_timeout: MIN_LEASE_MS,
    // This ends the wait of a server process whose client has died, or whose cancellation did not arrive.
    lock_timeout: TIMEOUTS_MS.ordinary,
    bytea_output: 'hex',
    extra_float_digits: 1,
    jit: 'off',
    // The schema's triggers tell by this that a writer knows more than the first version.
    'skua.writer': 2,
  };
  const calls = Object.entries(settings).map(([name, value]) => `set_config('${name}', '${value}', ${local})`);
  const durable = `CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', ${local}) END`;
  return `SELECT ${calls.join(', ')}, ${durable}`;
}

/** The connections of one store. Whatever fails here rejects with a coded error. */
export class Database implements Session {
  /** The server and database, for messages. */
  readonly place: string;
  readonly pool: ConnectionPool;
  /** Whether the latest connection had no pooler in between. */
  direct = false;
  readonly urgent: Session = { rows: (...statement) => this.#single('urgent', statement) };
  /** A connection outside the pool, not yet open. The caller ends it. */
  readonly newConnection: () => Connection;
  readonly #schema: string;
  readonly #begin: string;
  readonly #localSettings: string;

  constructor(driver: Driver, settings: Settings) {
    this.newConnection = () => new Connection(driver, settings.connectionString);
    this.place = this.newConnection().place;
    this.#schema = settings.schema;
    this.#localSettings = settingsSql(settings, true);
    this.#begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
      SELECT ${NOW} AS now, pg_advisory_xact_lock_shared(${TRANSACTION_MARK}, hashtext('${settings.schema}'))`;
    const setUp = async (connection: Connection): Promise<void> => {
      this.direct = connection.direct;
      if (connection.direct) await connection.rows(settingsSql(settings, false));
    };
    const size = settings.maxConnections - LISTENING_CONNECTIONS;
    this.pool = new ConnectionPool({ newConnection: this.newConnection, setUp }, size);
  }

  rows<Row>(...statement: Parameters<Session['rows']>): Promise<Row[]> {
    return this.#single('ordinary', statement);
  }

  /** Commits what `work` does, or none of it. `work` is called again if it loses a deadlock. */
  async transaction<T>(work: (transaction: Transaction) => Promise<T>, purpose: Purpose = 'ordinary'): Promise<T> {
    for (let retries = 0; ; retries++) {
      try {
        return await this.#borrow(purpose, (connection) => this.#start(connection, purpose).run(work));
      } catch (error) {
        if (!isDeadlock(error) || retries === DEADLOCK_RETRIES) throw error;
      }
    }
  }

  /** Runs a statement that cannot be in a transaction, such as REINDEX CONCURRENTLY, and lets it wait for old snapshots. */
  outsideTransaction<Row>(text: string): Promise<Row[]> {
    return this.#borrow('maintenance', async (connection) => {
      if (connection.direct) await connection.rows('RESET ALL');
      return connection.rows<Row>(text).finally(() => connection.end());
    });
  }

  /** Rejects whatever is still under way. */
  close(): Promise<void> {
    return this.pool.close();
  }

  #start(connection: Connection, purpose: Purpose): OpenTransaction {
    const begin = [this.#begin];
    if (!connection.direct) begin.push(this.#localSettings);
    if (purpose === 'maintenance') begin.push(...DEFAULT_PLANS);
    return new OpenTransaction(connection, this.#schema, begin.join(';'));
  }

  #single<Row>(purpose: Purpose, statement: Parameters<Session['rows']>): Promise<Row[]> {
    return this.#borrow(purpose, async (connection) => {
      if (connection.direct) return connection.rows<Row>(...statement);
      // Wrapped in an object, the answer is not awaited before the commit is sent.
      const transaction = this.#start(connection, purpose);
      return (await transaction.run(async () => ({ answer: transaction.rows<Row>(...statement) }))).answer;
    });
  }

  /** A connection on which a statement failed is closed, which lets the next one find the new primary after a failover. */
  async #borrow<T>(purpose: Purpose, use: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = await this.pool.borrow(purpose === 'urgent');
    connection.timeoutMs = TIMEOUTS_MS[purpose];
    try {
      return await use(connection);
    } finally {
      this.pool.giveBack(connection, !connection.failure);
    }
  }
}

/** BEGIN travels with the first statements, and COMMIT with the last. */
class OpenTransaction implements Transaction {
  readonly begun: Promise<unknown>;
  readonly schema: string;
  readonly stillOpen = 'true';
  readonly #connection: Connection;
  #now = Number.NaN;
  #over = false;

  constructor(connection: Connection, schema: string, begin: string) {
    this.schema = schema;
    this.#connection = connection;
    this.begun = connection.rows<{ now: number }>(begin).then(([{ now }]) => {
      this.#now = now;
    });
    this.begun.catch(ignore);
  }

  get now(): number {
    assert(!Number.isNaN(this.#now), 'the time is read before BEGIN has been answered');
    return this.#now;
  }

  rows<Row>(...statement: Parameters<Session['rows']>): Promise<Row[]> {
    // Where one of several concurrent branches of the work has failed, the others must not go on after the rollback.
    const answer = this.#over
      ? Promise.reject(new Error('the transaction is over'))
      : this.#connection.rows<Row>(...statement);
    answer.catch(ignore);
    return answer;
  }

  write(text: string, values?: unknown[]): void {
    void this.rows(text, values);
  }

  async run<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const connection = this.#connection;
    let result: T;
    try {
      result = await work(this);
    } catch (error) {
      this.#over = true;
      if (!connection.failure) await connection.rows('ROLLBACK').catch(ignore);
      throw connection.failure ?? error;
    }
    this.#over = true;
    // After a failure, the server answers COMMIT by rolling back, and reports no error.
    await connection.rows('COMMIT').catch(ignore);
    if (connection.failure) throw connection.failure;
    return result;
  }
}

function ignore(): void {}
