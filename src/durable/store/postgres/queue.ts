// The writes to the queue. A run's message is a pg-boss job, which is changed through pg-boss's API, except for what the
// API lacks: to claim a message by its id, to move a claimed one to another queue, and to renew without waiting.
import type { Clock, Db, PgBoss } from 'pg-boss';
import { clearTimeout, setInterval, setTimeout } from '../../../platform/clock.js';
import { wallClock } from '../../../platform/wall-clock.js';
import type { ClaimRequest } from '../contract.js';
import { numbers, texts } from './columns.js';
import type { Database, Session, Transaction, Writer } from './database.js';
import type { BossModule } from './peers.js';
import { isLimited } from './queue-names.js';
import type { Settings } from './settings.js';

/** Where a message is. */
export interface Address {
  queue: string;
  message: string;
}

/** One delivery of a message. pg-boss raises `retryCount` with each, and refuses an ack that names an earlier one. */
export interface Delivery extends Address {
  retryCount: number;
}

/** What a message says. */
interface Note {
  run: string;
  /** The size of the run's input, which processes on the first schema version go by. */
  bytes: number;
  /** Its priority in pg-boss: see `rankOf`. */
  rank: number;
}

export interface NewMessage extends Address, Note {
  dueAt: number;
  affinity: string | null;
  limitKey: string | null;
}

/** Which of the due messages a claim may take. */
export interface Eligibility {
  busyGroups: string[];
  leastRank: number;
}

/** In a prepared statement, pg-boss's fence compares each message with every delivery that it was given. */
const FENCE_BATCH = 128;
const INT_MAX = 2 ** 31 - 1;

/** The engine counts attempts and keeps dead letters, so pg-boss must never give up on a message or let one lapse. */
const QUEUE_OPTIONS = { retryLimit: INT_MAX, retentionSeconds: INT_MAX, expireInSeconds: 14 * 24 * 60 * 60 };

/** pg-boss's timers must not keep the process alive. */
const UNREFERENCED_CLOCK: Clock = {
  now: wallClock,
  setTimeout: (callback, ms) => setTimeout(callback, ms).unref(),
  setInterval: (callback, ms) => setInterval(callback, ms).unref(),
  clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout),
  clearInterval: (timer) => clearTimeout(timer as NodeJS.Timeout),
};

/** A message that goes back to the front outranks the others of its priority. */
export function rankOf(priority: number, front = false): number {
  return priority * 2 + Number(front);
}

export function eligibilityOf({ busyAffinities = [], urgentOnly }: ClaimRequest): Eligibility {
  return { busyGroups: busyAffinities.map(groupOf), leastRank: rankOf(urgentOnly ? 1 : -1) };
}

/** An affinity is a group in pg-boss, which refuses one with an empty name. */
function groupOf(affinity: string): string {
  return `:${affinity}`;
}

/**
 * Thrown within a transaction that has met queues which this process has not used before. pg-boss makes and looks up a
 * queue on another connection, and a transaction that waited for one could wait for ever when connections are few.
 */
class UnpreparedQueues extends Error {
  readonly queues: readonly string[];

  constructor(queues: readonly string[]) {
    super('a queue is not prepared');
    this.queues = queues;
  }
}

export class Queue {
  readonly #database: Database;
  readonly #newBoss: () => PgBoss;
  readonly #installation: () => string;
  readonly #boss: PgBoss;
  readonly #leaseSeconds: number;
  readonly #prepared = new Set<string>();

  constructor({ PgBoss, getConstructionPlans }: BossModule, database: Database, { bossSchema, leaseMs }: Settings) {
    this.#database = database;
    this.#leaseSeconds = Math.ceil(leaseMs / 1000);
    this.#installation = () => getConstructionPlans(bossSchema, { createSchema: false });
    this.#newBoss = () =>
      new PgBoss({
        db: { executeSql: async (text, values) => ({ rows: await this.#maintain(text, values) }) },
        schema: bossSchema,
        createSchema: false,
        clock: UNREFERENCED_CLOCK,
        schedule: false,
        registerInstance: false,
        openTelemetry: { enabled: false },
        // Upkeep decides when to supervise, and then it must not be put off.
        supervise: false,
        monitorIntervalSeconds: 1,
        // The errors come from its timers, which try again. The calls that matter report the same trouble to their callers.
      }).on('error', () => {});
    this.#boss = this.#newBoss();
  }

  async install(transaction: Transaction): Promise<void> {
    await transaction.rows(withoutBeginAndCommit(this.#installation()));
  }

  async start(): Promise<void> {
    await this.#boss.start();
  }

  stop(): Promise<void> {
    return this.#boss.stop({ graceful: false });
  }

  /** As `Database.transaction`, for work that uses this queue. `work` is called again once its queues are prepared. */
  async transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await this.#database.transaction(work);
      } catch (error) {
        if (!(error instanceof UnpreparedQueues)) throw error;
        await this.prepare(error.queues);
      }
    }
  }

  isPrepared(queue: string): boolean {
    return this.#prepared.has(queue);
  }

  /** Creates those of the queues that do not exist, and has pg-boss look them up. */
  async prepare(queues: Iterable<string>): Promise<void> {
    for (const queue of queues) {
      if (this.#prepared.has(queue)) continue;
      await this.#boss.createQueue(queue, QUEUE_OPTIONS);
      this.#prepared.add(queue);
    }
  }

  /** Resolves when the statements are on their way. */
  async send(transaction: Transaction, messages: readonly NewMessage[]): Promise<void> {
    const db: Db = {
      executeSql: async (text, values) => {
        transaction.write(text, values);
        return { rows: [] };
      },
    };
    await this.#perQueue(messages, (queue, batch) => {
      const jobs = batch.map(({ message, run, bytes, rank, dueAt, affinity, limitKey }) => ({
        id: message,
        data: { run, bytes, rank },
        priority: rank,
        startAfter: dueAt > transaction.now ? new Date(dueAt).toISOString() : undefined,
        heartbeatSeconds: this.#leaseSeconds,
        group: affinity === null ? undefined : { id: groupOf(affinity) },
        // In a queue of the standard policy this key is only a label, by which pg-boss indexes the waiting messages.
        singletonKey: limitKey === null ? undefined : `${limitKey} ${rank}`,
      }));
      // pg-boss sorts a batch by label, which shuffles the messages of one label unless the batch is sorted already.
      if (isLimited(queue))
        jobs.sort(({ singletonKey: a = '' }, { singletonKey: b = '' }) => Number(a > b) - Number(a < b));
      return this.#boss.insert(queue, jobs, { db });
    });
  }

  /**
   * Claims a queue's first messages. The statement runs in `session`, which decides what its rows are. It returns each
   * message's `name`, `id`, `"retryCount"` and `data`.
   */
  async fetch<Row>(
    session: Session,
    queue: string,
    limit: number,
    { busyGroups, leastRank }: Eligibility,
  ): Promise<Row[]> {
    let rows: Row[] = [];
    const db: Db = {
      async executeSql(text, values) {
        // pg-boss writes the limit into its statement.
        rows = await session.rows(text, values, false);
        return { rows: [] };
      },
    };
    await this.#boss.fetch(queue, { batchSize: limit, ignoreGroups: busyGroups, minPriority: leastRank, db });
    return rows;
  }

  /** As `fetch`, for those of these messages that are waiting and that no other transaction has locked. */
  async fetchById<Row>(session: Session, addresses: readonly Address[]): Promise<Row[]> {
    const batches = await this.#perQueue(addresses, (queue, batch) =>
      session.rows<Row>(
        `UPDATE job_common SET state = 'active', started_on = now(), heartbeat_on = now(),
           retry_count = retry_count + (started_on IS NOT NULL)::int
         WHERE name = $1 AND id = ANY (ARRAY(
           SELECT id FROM job_common WHERE name = $1 AND id = ANY ($2::text[]::uuid[])
             AND state::text IN ('created', 'retry') FOR UPDATE SKIP LOCKED
         )) RETURNING name, id, retry_count AS "retryCount", data`,
        [queue, texts(batch.map(idOf))],
      ),
    );
    return batches.flat();
  }

  /** Claims messages that the same transaction has sent, which no other can see yet. */
  claimSent(writer: Writer, addresses: readonly Address[]): void {
    if (addresses.length === 0) return;
    writer.write(
      `UPDATE job_common SET state = 'active', started_on = now(), heartbeat_on = now()
       FROM unnest($1::text[], $2::text[]::uuid[]) sent (queue, message) WHERE name = queue AND id = message`,
      [texts(addresses.map(({ queue }) => queue)), texts(addresses.map(idOf))],
    );
  }

  /** Moves a message that the transaction has locked, with its claim. */
  move(transaction: Transaction, { queue, message }: Address, to: string): void {
    this.#require([to]);
    transaction.write('UPDATE job_common SET name = $3 WHERE name = $1 AND id = $2', [queue, message, to]);
  }

  /**
   * Renews the deliveries that are still current, and gives their messages' ids. It passes over a message that an ack has
   * locked: the two lock in different orders, and PostgreSQL takes a second to notice a deadlock.
   */
  async renew(session: Session, deliveries: readonly Delivery[]): Promise<Set<string>> {
    if (deliveries.length === 0) return new Set();
    const found = (lock: string): string => `SELECT found.* FROM wanted, LATERAL (
      SELECT name, id, state, retry_count FROM job_common WHERE name = queue AND id = message OFFSET 0 ${lock}
    ) found WHERE state = 'active' AND retry_count = retries`;
    const current = await session.rows<{ id: string }>(
      `WITH wanted (queue, message, retries) AS (SELECT * FROM unnest($1::text[], $2::text[]::uuid[], $3::float8[])),
       renewed AS (
         UPDATE job_common SET heartbeat_on = now() FROM (${found('FOR UPDATE SKIP LOCKED')}) free
         WHERE job_common.name = free.name AND job_common.id = free.id
       ) ${found('')}`,
      [
        texts(deliveries.map(({ queue }) => queue)),
        texts(deliveries.map(idOf)),
        numbers(deliveries.map(({ retryCount }) => retryCount)),
      ],
    );
    return new Set(current.map(({ id }) => id));
  }

  /** Locks and renews the messages whose delivery is still current, and gives their ids. */
  touch(transaction: Transaction, deliveries: readonly Delivery[]): Promise<Set<string>> {
    return this.#settled(deliveries, (queue, batch) =>
      this.#boss.touch(queue, batch.map(attemptOf), through(transaction)),
    );
  }

  /** Deletes the messages whose delivery is still current, and gives their ids. This is the fence. */
  ack(transaction: Transaction, deliveries: readonly Delivery[]): Promise<Set<string>> {
    return this.#settled(deliveries, (queue, batch) =>
      this.#boss.deleteJob(queue, batch.map(attemptOf), through(transaction)),
    );
  }

  /** Ends deliveries as the end of their lease would. */
  async abandon(transaction: Transaction, deliveries: readonly Delivery[]): Promise<void> {
    await this.#perQueue(deliveries, (queue, batch) =>
      this.#boss.fail(queue, batch.map(attemptOf), null, through(transaction)),
    );
  }

  /** Takes messages out of the queue without deleting them. */
  async setAside(transaction: Transaction, addresses: readonly Address[]): Promise<void> {
    await this.#perQueue(addresses, (queue, batch) => this.#boss.cancel(queue, batch.map(idOf), through(transaction)));
  }

  /** Deletes messages, claimed or not, and gives the ids of those that were there. */
  remove(transaction: Transaction, addresses: readonly Address[]): Promise<Set<string>> {
    return this.#settled(addresses, (queue, batch) =>
      this.#boss.deleteJob(queue, batch.map(idOf), through(transaction)),
    );
  }

  /** Deletes those of the messages that were never delivered, and gives their ids. */
  async removeUndelivered(transaction: Transaction, addresses: readonly Address[]): Promise<Set<string>> {
    if (addresses.length === 0) return new Set();
    const undelivered = await transaction.rows<Address>(
      `SELECT name AS queue, id AS message FROM unnest($1::text[], $2::text[]) wanted (queue, message), LATERAL (
         SELECT name, id, state FROM job_common WHERE name = queue AND id = message::uuid FOR UPDATE
       ) found WHERE state = 'created'`,
      [texts(addresses.map(({ queue }) => queue)), texts(addresses.map(idOf))],
    );
    return this.remove(transaction, undelivered);
  }

  /** Has pg-boss make the messages whose lease has run out due again. */
  recoverLeases(): Promise<void> {
    return this.#boss.supervise(undefined, { reindex: false });
  }

  /**
   * Has pg-boss rebuild its bloated indexes, if no process has looked for a day. That waits for every older snapshot, and
   * an instance of pg-boss does one chore at a time, so it gets an instance of its own and no queue to supervise.
   */
  reindex(): Promise<void> {
    return this.#newBoss().supervise('none', { reindex: true });
  }

  /** Runs one of pg-boss's own statements. */
  #maintain(text: string, values?: unknown[]): Promise<unknown[]> {
    if (/\bINDEX CONCURRENTLY\b/.test(text) && !BEGIN.test(text) && !values?.length)
      return this.#database.outsideTransaction(text);
    return this.#database.transaction(
      (transaction) => transaction.rows(withoutBeginAndCommit(text), values, false),
      'maintenance',
    );
  }

  #require(queues: readonly string[]): void {
    if (!queues.every((queue) => this.#prepared.has(queue))) throw new UnpreparedQueues(queues);
  }

  /** The calls share one round trip, because the connection is pipelined. */
  #perQueue<Item extends Address, Result>(
    items: readonly Item[],
    call: (queue: string, batch: Item[]) => Promise<Result>,
  ): Promise<Result[]> {
    const batches = new Map<string, Item[]>();
    for (const item of items) {
      const batch = batches.get(item.queue);
      if (batch) batch.push(item);
      else batches.set(item.queue, [item]);
    }
    const queues = [...batches.keys()].sort();
    this.#require(queues);
    return Promise.all(queues.map((queue) => call(queue, batches.get(queue) as Item[])));
  }

  async #settled<Item extends Address>(
    items: readonly Item[],
    call: (queue: string, batch: Item[]) => Promise<{ settled?: string[] }>,
  ): Promise<Set<string>> {
    const responses = await this.#perQueue(items, (queue, batch) => {
      const calls = [];
      for (let at = 0; at < batch.length; at += FENCE_BATCH) calls.push(call(queue, batch.slice(at, at + FENCE_BATCH)));
      return Promise.all(calls);
    });
    return new Set(responses.flat().flatMap((response) => response.settled ?? []));
  }
}

const BEGIN = /^\s*BEGIN;/;

/** pg-boss writes its transactions as scripts. They run inside the store's, which has the settings. */
function withoutBeginAndCommit(script: string): string {
  return BEGIN.test(script) ? script.replace(BEGIN, '').replace(/COMMIT;\s*$/, '') : script;
}

/** The option that has pg-boss run its statement in our session. */
function through(session: Session): { db: Db } {
  return { db: { executeSql: async (text, values) => ({ rows: await session.rows(text, values) }) } };
}

function idOf({ message }: Address): string {
  return message;
}

function attemptOf({ message, retryCount }: Delivery): { id: string; retryCount: number } {
  return { id: message, retryCount };
}
