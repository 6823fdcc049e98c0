// One connection to PostgreSQL, or to a pooler in front of it. It sends statements without waiting for earlier answers,
// takes nothing from the driver's process-wide defaults but where to connect, and leaves no server waiting when it ends.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Client, QueryResult } from 'pg';
import { describeError, SkuaError } from '../../../api/errors.js';
import { clearTimeout, nextTick, setTimeout } from '../../../platform/clock.js';
import { driverFailure } from './failures.js';
import { TYPES } from './parsers.js';
import type { Driver } from './peers.js';
import { MIN_LEASE_MS } from './settings.js';

/** What a client of `pg` has beyond its declarations. */
interface DriverClient extends Client {
  binary: boolean;
  processID: number;
  secretKey: number;
  connectionParameters: Record<string, unknown>;
  ref(): void;
  unref(): void;
}

const CONNECT_TIMEOUT_MS = 10_000;
const CANCEL_TIMEOUT_MS = 1000;
/** The length and the code of a CancelRequest, from "Message Formats" in PostgreSQL's manual. */
const CANCEL_REQUEST = [16, 80_877_102];
/** Each takes memory in the server, and pg-boss has an insert for each queue. */
const MAX_PREPARED = 200;
/** The store sets its own timeouts, and a pooler refuses a connection that asks for any of these. */
const IGNORED_PARAMETERS = [
  'query_timeout',
  'statement_timeout',
  'lock_timeout',
  'idle_in_transaction_session_timeout',
];

export class Connection {
  /** The server and database, for messages. */
  readonly place: string;
  /** Whether no pooler is in between, so that what is set or prepared stays with this connection. Known once open. */
  direct = false;
  /** After this long without an answer, the statements under way are cancelled and the connection ends. */
  timeoutMs = CONNECT_TIMEOUT_MS;
  /** The first error of any statement. Later ones reject with it too, since they only say that a transaction is aborted. */
  failure: SkuaError | undefined;
  readonly #client: DriverClient;
  readonly #prepared = new Map<string, string>();
  #unanswered = 0;
  #watchdog: NodeJS.Timeout | undefined;
  #corked = false;
  #ending: Promise<void> | undefined;
  #timedOut = false;

  constructor(driver: Driver, connectionString: string) {
    const client = newClient(driver, connectionString);
    client.binary = false;
    for (const name of IGNORED_PARAMETERS) client.connectionParameters[name] = false;
    if (client.connectionParameters.options === driver.defaults.options)
      client.connectionParameters.options = undefined;
    // A broken connection also rejects the statements on it, which is where it is dealt with.
    client.on('error', () => {});
    this.#client = client;
    this.place = `${client.host}:${client.port}/${client.database}`;
  }

  get ended(): boolean {
    return this.#ending !== undefined || this.#client.connection.stream.destroyed;
  }

  async connect(): Promise<void> {
    await this.#client.connect().catch((error) => {
      throw driverFailure(error, this.place);
    });
  }

  /** Finds out whether the connection is direct. A pooler names a process of its own invention when it is connected to. */
  async identify(): Promise<void> {
    this.direct = (await this.backend()) === this.#client.processID;
  }

  /** The id of the server process that answers now. */
  async backend(): Promise<number> {
    const [{ pid }] = await this.rows<{ pid: number }>('SELECT pg_backend_pid() AS pid');
    return pid;
  }

  /** A statement with parameters is prepared if it `recurs`: for a few rows, planning takes longer than running. */
  async rows<Row>(text: string, values: unknown[] = [], recurs = true): Promise<Row[]> {
    const name = this.direct && recurs && values.length > 0 ? this.#nameOf(text) : undefined;
    this.#cork();
    if (this.#unanswered++ === 0) this.#watchdog = setTimeout(this.#timeOut, this.timeoutMs).unref();
    try {
      const result: QueryResult | QueryResult[] = await this.#client.query({ text, values, name });
      return Array.isArray(result) ? result.flatMap(({ rows }) => rows) : result.rows;
    } catch (error) {
      const cause = this.#timedOut ? new Error(`no answer came in ${this.timeoutMs} ms`) : error;
      this.failure ??= driverFailure(cause, this.place);
      throw this.failure;
    } finally {
      if (--this.#unanswered === 0) clearTimeout(this.#watchdog);
      else this.#watchdog?.refresh();
    }
  }

  onNotification(listener: (payload: string) => void): void {
    this.#client.on('notification', ({ payload = '' }) => listener(payload));
  }

  onEnd(listener: () => void): void {
    this.#client.once('end', listener);
  }

  /** Whether the connection keeps the process alive. */
  keepAlive(wanted: boolean): void {
    if (wanted) this.#client.ref();
    else this.#client.unref();
  }

  /** Rolls back what is not committed. Statements under way are rejected. */
  end(): Promise<void> {
    this.#ending ??= this.#end();
    return this.#ending;
  }

  async #end(): Promise<void> {
    const socket = this.#client.connection.stream as Socket;
    // A server process that waits for a lock does not notice that its client has gone.
    if (this.#unanswered > 0 && !socket.destroyed) await this.#cancel(socket);
    else if (this.#client.processID !== null) void this.#client.end();
    socket.destroy();
  }

  async #cancel({ remoteAddress }: Socket): Promise<void> {
    const { host, port, processID, secretKey } = this.#client;
    const request = Buffer.alloc(CANCEL_REQUEST[0]);
    for (const [index, word] of [...CANCEL_REQUEST, processID, secretKey].entries())
      request.writeInt32BE(word, 4 * index);
    const socket = host.startsWith('/') ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, remoteAddress ?? host);
    socket.setTimeout(CANCEL_TIMEOUT_MS, () => socket.destroy()).write(request);
    await once(socket.resume(), 'close').catch(() => {});
  }

  readonly #timeOut = (): void => {
    this.#timedOut = true;
    void this.end();
  };

  /** The statements of one turn of the event loop leave in one write. */
  #cork(): void {
    if (this.#corked) return;
    const { stream } = this.#client.connection;
    this.#corked = true;
    stream.cork();
    nextTick(() => {
      this.#corked = false;
      stream.uncork();
    });
  }

  #nameOf(text: string): string | undefined {
    const prepared = this.#prepared;
    if (prepared.size < MAX_PREPARED && !prepared.has(text)) prepared.set(text, `s${prepared.size}`);
    return prepared.get(text);
  }
}

function newClient(driver: Driver, connectionString: string): DriverClient {
  try {
    return new driver.Client({
      connectionString,
      fallback_application_name: 'skua',
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: MIN_LEASE_MS,
      pipeline: true,
      types: TYPES,
    }) as DriverClient;
  } catch (error) {
    // Such as a certificate file that cannot be read. The cause is left out because it may hold the whole string.
    const problem = `the connection string cannot be used: ${describeError(error)}`;
    throw new SkuaError('SKUA_INVALID_OPTION', `postgres(): ${problem}`);
  }
}
