// Lends a bounded number of connections. The driver's own pool will not do behind a pooler that has few server
// connections: it ties a caller to the connection that was opened for it, which may wait for as long as the others live.
import { SkuaError } from '../../../api/errors.js';
import { clearTimeout, now, setTimeout } from '../../../platform/clock.js';
import type { Connection } from './connection.js';

export interface Connector {
  newConnection(): Connection;
  /** Readies a connection that is open and identified. */
  setUp(connection: Connection): Promise<void>;
}

interface Waiter {
  urgent: boolean;
  resolve(connection: Connection): void;
  reject(error: unknown): void;
}

interface Entry {
  openedAt: number;
  /** Set while it is lent. */
  borrower?: Waiter;
  /** Set while it is idle. */
  expiry?: NodeJS.Timeout;
}

const IDLE_MS = 10_000;
/** In session mode a pooler frees a server connection only when its client leaves, so connections take turns. */
const TURN_MS = 1000;
const CROWDED_TURN_MS = 200;
/** A pooler that takes this long to give a new connection its first answer is short of server connections. */
const CROWDED_AFTER_MS = 250;
const CROWDED_FOR_MS = 30_000;

export class ConnectionPool {
  /** Set once a pooler has been seen to share its server connections between transactions. Turns are needless then. */
  poolerShares = false;
  /** Called when a pooler is found to be short of server connections. */
  onCrowded: () => void = () => {};
  readonly #connector: Connector;
  readonly #size: number;
  readonly #entries = new Map<Connection, Entry>();
  readonly #idle: Connection[] = [];
  readonly #waiters: Waiter[] = [];
  #opening: Connection | undefined;
  #ordinaryLoans = 0;
  #crowdedAt = -Infinity;
  #closed = false;

  constructor(connector: Connector, size: number) {
    this.#connector = connector;
    this.#size = size;
  }

  get crowded(): boolean {
    return now() - this.#crowdedAt < CROWDED_FOR_MS;
  }

  /** Urgent callers go first, and one connection is kept from the others for them. */
  borrow(urgent: boolean): Promise<Connection> {
    return new Promise((resolve, reject) => {
      if (this.#closed) return reject(closedError());
      this.#waiters.push({ urgent, resolve, reject });
      this.#lend();
    });
  }

  giveBack(connection: Connection, reusable: boolean): void {
    const entry = this.#entries.get(connection);
    if (!entry) return;
    if (entry.borrower?.urgent === false) this.#ordinaryLoans--;
    entry.borrower = undefined;
    const leftMs = this.#timeLeft(connection, entry);
    if (!reusable || connection.ended || leftMs <= 0) return void this.#remove(connection);
    connection.keepAlive(false);
    entry.expiry = setTimeout(() => this.#remove(connection), leftMs).unref();
    this.#idle.push(connection);
    this.#lend();
  }

  /** Ends every connection, lent or not. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const waiter of this.#waiters.splice(0)) waiter.reject(closedError());
    await Promise.all([
      this.#opening?.end(),
      ...[...this.#entries.keys()].map((connection) => this.#remove(connection)),
    ]);
  }

  #lend(): void {
    for (let index = this.#nextWaiter(); index >= 0; index = this.#nextWaiter()) {
      const connection = this.#idle.pop();
      if (!connection) {
        if (!this.#opening && this.#entries.size < this.#size) void this.#open();
        return;
      }
      const entry = this.#entries.get(connection) as Entry;
      [entry.borrower] = this.#waiters.splice(index, 1);
      if (!entry.borrower.urgent) this.#ordinaryLoans++;
      clearTimeout(entry.expiry);
      connection.keepAlive(true);
      entry.borrower.resolve(connection);
    }
  }

  #nextWaiter(): number {
    const urgent = this.#waiters.findIndex((waiter) => waiter.urgent);
    if (urgent >= 0) return urgent;
    return this.#waiters.length > 0 && this.#ordinaryLoans < this.#size - 1 ? 0 : -1;
  }

  /** One at a time, so that a process takes only one place in a pooler's queue. */
  async #open(): Promise<void> {
    let slow: NodeJS.Timeout | undefined;
    let connection: Connection | undefined;
    try {
      connection = this.#opening = this.#connector.newConnection();
      await connection.connect();
      slow = setTimeout(() => this.#noteCrowded(), CROWDED_AFTER_MS).unref();
      await connection.identify().finally(() => clearTimeout(slow));
      await this.#connector.setUp(connection);
      this.#opening = undefined;
      this.#admit(connection);
    } catch (error) {
      void connection?.end();
      this.#opening = undefined;
      // The other waiters may yet be served by the connections that there are.
      for (const waiter of this.#waiters.splice(0, this.#entries.size > 0 ? 1 : Infinity)) waiter.reject(error);
      this.#lend();
    }
  }

  #admit(connection: Connection): void {
    this.#entries.set(connection, { openedAt: now() });
    connection.onEnd(() => {
      if (!this.#entries.get(connection)?.borrower) void this.#remove(connection);
    });
    this.giveBack(connection, !this.#closed);
  }

  /** A connection counts against the size until the server has been told to stop its work. */
  async #remove(connection: Connection): Promise<void> {
    clearTimeout(this.#entries.get(connection)?.expiry);
    if (this.#idle.includes(connection)) this.#idle.splice(this.#idle.indexOf(connection), 1);
    await connection.end();
    this.#entries.delete(connection);
    this.#lend();
  }

  #timeLeft({ direct }: Connection, { openedAt }: Entry): number {
    if (direct || this.poolerShares) return IDLE_MS;
    return openedAt + (this.crowded ? CROWDED_TURN_MS : TURN_MS) - now();
  }

  #noteCrowded(): void {
    this.#crowdedAt = now();
    this.onCrowded();
  }
}

function closedError(): SkuaError {
  return new SkuaError('SKUA_CLOSED', 'The store is closed');
}
