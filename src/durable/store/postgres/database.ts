import type { Client, ClientBase, ClientConfig, Pool, QueryConfig, QueryResult } from 'pg';
import { describeError, SkuaError } from '../../../api/errors.js';
import { driverFailure, isDeadlock } from './failures.js';
import type { Driver } from './peers.js';
import { MIN_LEASE_MS, type Settings } from './settings.js';

/** Runs statements. Table names need no schema: every session has skua's and pg-boss's on its search path. */
export interface Session {
  rows<Row>(text: string, values?: unknown[]): Promise<Row[]>;
}

export interface Transaction extends Session {
  /** When it began, by the database's clock. */
  readonly now: number;
}

/** SQL for the start of the transaction, in whole milliseconds since 1970. */
export const NOW = 'floor(extract(epoch FROM now()) * 1000)::bigint';

const CONNECT_TIMEOUT_MS = 10_000;
/** After this long without an answer a connection is taken for dead: a vanished host sends no reset. */
const ANSWER_TIMEOUT_MS = 60_000;
/** Migrations and index rebuilds take as long as the tables are large. */
const MAINTENANCE_TIMEOUT_MS = 3_600_000;
const DEADLOCK_RETRIES = 3;
/** Each takes memory on every connection, and pg-boss has an insert for each queue. */
const MAX_PREPARED = 200;
const SIDE_CONNECTIONS = 2;
const LISTENING_CONNECTIONS = 1;

/**
 * Statements that move work find their rows by key. A queue's size swings by orders of magnitude between two runs of
 * ANALYZE, so the planner is kept from plans that are only good for a table as small as it last saw, and
 * one plan then serves for any parameters.
 */
const INDEXED_PLANS = `
  SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
  SET enable_hashjoin = off; SET enable_mergejoin = off; SET random_page_cost = 1;
  SET plan_cache_mode = force_generic_plan`;

/** The connections of one store. Whatever fails here rejects with a coded error. */
export class Database implements Session {
  /** The server and database, for messages. */
  readonly place: string;
  /**
   * For pg-boss's own statements. It has connections of its own, because a transaction may have to wait
   * for pg-boss to create or look up a queue.
   */
  readonly maintenance: Session = {
    rows: (text, values) => this.#once(this.#side, text, values, MAINTENANCE_TIMEOUT_MS),
  };
  /** For what must not wait behind a backlog of other calls, such as renewals. */
  readonly urgent: Session = { rows: (text, values) => this.#once(this.#side, text, values, MIN_LEASE_MS) };

  readonly #Client: new () => Client;
  readonly #main: Pool;
  readonly #side: Pool;
  readonly #prepared = new Map<string, string>();

  constructor(driver: Driver, { connectionString, schema, bossSchema, maxConnections }: Settings) {
    const config: ClientConfig = {
      connectionString,
      fallback_application_name: 'skua',
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: MIN_LEASE_MS,
      pipeline: true,
      // The driver gives a bigint as a string, unless the application has told it otherwise for the whole process.
      types: {
        getTypeParser: (oid, format) =>
          oid === driver.types.builtins.INT8 ? Number : driver.types.getTypeParser(oid, format),
      },
    };
    // Configured here and not through the pool, which would apply the connection timeout to waiting for a turn too.
    this.#Client = class extends driver.Client {
      constructor() {
        super(config);
        // A broken connection also rejects the statements on it, which is where it is dealt with.
        this.on('error', ignore);
      }
    };
    this.place = this.#describePlace();

    const session = `
      SET search_path = "${schema}", "${bossSchema}";
      SET default_transaction_isolation = 'read committed';
      SET idle_in_transaction_session_timeout = ${MIN_LEASE_MS};
      SET bytea_output = hex;
      SET jit = off;
      SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;
    const pool = (max: number, setUp: string): Pool =>
      new driver.Pool({
        Client: this.#Client,
        max,
        allowExitOnIdle: true,
        onConnect: (client) => this.#send(client, setUp, undefined, CONNECT_TIMEOUT_MS),
      }).on('error', ignore);
    this.#main = pool(maxConnections - SIDE_CONNECTIONS - LISTENING_CONNECTIONS, `${session}; ${INDEXED_PLANS}`);
    this.#side = pool(SIDE_CONNECTIONS, session);
  }

  rows<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.#once(this.#main, text, values, ANSWER_TIMEOUT_MS);
  }

  /** Commits what `work` does, or none of it. `work` is called again if it loses a deadlock. */
  async transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    for (let retries = 0; ; retries++) {
      try {
        return await this.#borrow(this.#main, (client) => this.#transact(client, work));
      } catch (error) {
        if (!isDeadlock(error) || retries === DEADLOCK_RETRIES) throw error;
      }
    }
  }

  /** A client outside the pools, not yet connected. The caller ends it. */
  newClient(): Client {
    return new this.#Client();
  }

  async close(): Promise<void> {
    await Promise.all([this.#main.end(), this.#side.end()]);
  }

  async #transact<T>(client: ClientBase, work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const [{ now }] = await this.#send<{ now: number }>(client, `BEGIN; SELECT ${NOW} AS now`);
    const result = await work({ now, rows: (text, values) => this.#send(client, text, values) });
    await this.#send(client, 'COMMIT');
    return result;
  }

  #once<Row>(pool: Pool, text: string, values: unknown[] | undefined, timeoutMs: number): Promise<Row[]> {
    return this.#borrow(pool, (client) => this.#send<Row>(client, text, values, timeoutMs));
  }

  /**
   * A connection on which anything failed is closed. That rolls back, refuses statements that were still on their way,
   * and lets the next connection find the new primary after a failover.
   */
  async #borrow<T>(pool: Pool, use: (client: ClientBase) => Promise<T>): Promise<T> {
    const client = await pool.connect().catch((error) => {
      throw driverFailure(error, this.place);
    });
    let failed = true;
    try {
      const result = await use(client);
      failed = false;
      return result;
    } finally {
      client.release(failed);
    }
  }

  async #send<Row>(
    client: ClientBase,
    text: string,
    values?: unknown[],
    timeoutMs = ANSWER_TIMEOUT_MS,
  ): Promise<Row[]> {
    try {
      const query: QueryConfig & { query_timeout: number } = {
        text,
        values,
        name: this.#nameOf(text, values),
        query_timeout: timeoutMs,
      };
      const result: QueryResult | QueryResult[] = await client.query(query);
      return Array.isArray(result) ? result.flatMap(({ rows }) => rows) : result.rows;
    } catch (error) {
      throw driverFailure(error, this.place);
    }
  }

  /** For a few rows, planning a statement takes longer than running it, so those with parameters are prepared. */
  #nameOf(text: string, values: readonly unknown[] = []): string | undefined {
    if (values.length === 0) return undefined;
    if (this.#prepared.size < MAX_PREPARED && !this.#prepared.has(text))
      this.#prepared.set(text, `s${this.#prepared.size}`);
    return this.#prepared.get(text);
  }

  #describePlace(): string {
    try {
      const { host, port, database } = this.newClient();
      return `${host}:${port}/${database}`;
    } catch (error) {
      // Such as a certificate file that cannot be read. The cause is left out because it may hold the whole string.
      throw new SkuaError(
        'SKUA_INVALID_OPTION',
        `postgres(): the connection string cannot be used: ${describeError(error)}`,
      );
    }
  }
}

function ignore(): void {}
