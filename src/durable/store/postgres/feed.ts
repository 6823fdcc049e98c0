// Tells this process of what any process has committed. It listens on a connection of its own where it can have one,
// and polls where it cannot: behind a pooler in transaction mode, or one that has no server connection to spare.
import { clearTimeout, now, setTimeout } from '../../../platform/clock.js';
import type { Change } from '../contract.js';
import { changesOf, type News, readPayload } from './changes.js';
import type { Connection } from './connection.js';
import type { Database } from './database.js';
import { FINAL_STATES } from './reads.js';

/** For each type of change, something that differs after one. */
type Fingerprints = Record<Change['type'], string>;

const TYPES = ['work', 'finished', 'definitions'] as const;
const POLL_MS = 100;
/** A poll can miss a change that another cancels out, so this often it reports everything. */
const FULL_POLL_MS = 2000;
const RECONNECT_MS = 250;
/** A connection that only listens would never notice that its peer has vanished. */
const PING_MS = 5000;
/** A pooler in transaction mode that is busy passes one round by chance at most half of the time. */
const PROBE_ROUNDS = 10;
const PROBE_TIMEOUT_MS = 1000;

const FINGERPRINTS = `SELECT pg_current_snapshot()::text AS work,
  (SELECT concat(sum(amount)) FROM tallies WHERE kind <> 'step' AND state IN ${FINAL_STATES}) AS finished,
  concat((SELECT (count(*), sum(version)) FROM definitions), (SELECT json_agg(name ORDER BY name) FROM paused_tasks)) AS definitions`;

export class ChangeFeed {
  readonly #database: Database;
  readonly #listen: string;
  readonly #listeners = new Set<(change: Change) => void>();
  #connection: Connection | undefined;
  #listening = false;
  #connectTimer: NodeJS.Timeout | undefined;
  #pollTimer: NodeJS.Timeout | undefined;
  #seen: Partial<Fingerprints> = {};
  #lastFullPoll = now();
  #closed = false;

  constructor(database: Database, channel: string) {
    this.#database = database;
    this.#listen = `LISTEN "${channel}"`;
    database.pool.onCrowded = () => {
      if (!this.#connection?.direct) void this.#connection?.end();
    };
  }

  /** From when this resolves, no change is missed. */
  async start(): Promise<void> {
    this.#pollLater();
    const connected = this.#connect();
    // A pooler may keep a connection waiting, and polling has the time in between covered.
    if (this.#database.direct) await connected;
  }

  watch(listener: (change: Change) => void): () => void {
    const entry = (change: Change): void => listener(change);
    this.#listeners.add(entry);
    return () => void this.#listeners.delete(entry);
  }

  /** This process has committed something. Where no notification will come, its own work need not wait for a poll. */
  committed(news: News): void {
    if (!this.#listening) for (const change of changesOf(news)) this.#emit(change);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#listeners.clear();
    clearTimeout(this.#connectTimer);
    clearTimeout(this.#pollTimer);
    await this.#connection?.end();
  }

  async #connect(): Promise<void> {
    const { pool } = this.#database;
    if (pool.crowded && !this.#database.direct) return this.#later(PING_MS, () => this.#connect());
    let connection: Connection | undefined;
    try {
      connection = this.#connection = this.#database.newConnection();
      await connection.connect();
      await connection.identify();
      if (!connection.direct && !(await this.#keepsItsBackend(connection))) {
        pool.poolerShares = true;
        return await connection.end();
      }
      await connection.rows(this.#listen);
      this.#hear(connection);
    } catch {
      // Polling goes on meanwhile, and the store's other calls report the trouble.
      void connection?.end();
      this.#later(RECONNECT_MS, () => this.#connect());
    }
  }

  /**
   * Whether a pooler keeps one server process for this connection alone. Anywhere else, LISTEN would stay behind on a
   * server connection and send skua's notifications to the application.
   */
  async #keepsItsBackend(connection: Connection): Promise<boolean> {
    // With a single server connection, which this one now holds, the pool's question would never be answered.
    const timeout = setTimeout(() => void connection.end(), PROBE_TIMEOUT_MS).unref();
    try {
      const backend = await connection.backend();
      for (let round = 0; round < PROBE_ROUNDS; round++) {
        const [other] = await this.#database.rows<{ pid: number }>('SELECT pg_backend_pid() AS pid');
        // These reject if the connection has been ended meanwhile, which is the other way for the pool to get its backend.
        const backends = [await connection.backend(), await connection.backend()];
        if (other.pid === backend || backends.some((pid) => pid !== backend)) return false;
      }
      return true;
    } finally {
      clearTimeout(timeout);
    }
  }

  #hear(connection: Connection): void {
    this.#listening = true;
    connection.keepAlive(false);
    connection.onNotification((payload) => {
      const change = readPayload(payload);
      if (change) this.#emit(change);
    });
    connection.onEnd(() => {
      this.#listening = false;
      this.#later(RECONNECT_MS, () => this.#connect());
      this.#pollLater();
    });
    this.#later(PING_MS, () => this.#ping(connection));
    for (const type of TYPES) this.#emit({ type });
  }

  /** Behind a pooler the connection is given up instead, in case another client is waiting for its server connection. */
  async #ping(connection: Connection): Promise<void> {
    if (connection.direct) await connection.rows(this.#listen).catch(() => {});
    if (!connection.direct || connection.failure) return connection.end();
    this.#later(PING_MS, () => this.#ping(connection));
  }

  #later(ms: number, step: () => Promise<void>): void {
    clearTimeout(this.#connectTimer);
    if (!this.#closed) this.#connectTimer = setTimeout(step, ms).unref();
  }

  #pollLater(): void {
    if (!this.#closed) this.#pollTimer ??= setTimeout(() => this.#poll(), POLL_MS).unref();
  }

  async #poll(): Promise<void> {
    if (!this.#listening && this.#listeners.size > 0) {
      const [found] = await this.#database.rows<Fingerprints>(FINGERPRINTS).catch(() => []);
      if (found) this.#compare(found);
    }
    this.#pollTimer = undefined;
    if (!this.#listening) this.#pollLater();
  }

  #compare(found: Fingerprints): void {
    const full = now() - this.#lastFullPoll > FULL_POLL_MS;
    if (full) this.#lastFullPoll = now();
    for (const type of TYPES) if (full || found[type] !== this.#seen[type]) this.#emit({ type });
    this.#seen = found;
  }

  #emit(change: Change): void {
    for (const listener of this.#listeners) listener(change);
  }
}
