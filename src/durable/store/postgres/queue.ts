// Everything that knows pg-boss. A run's message is a pg-boss job, which is only ever changed through pg-boss's API.
// What that API cannot tell cheaply, such as when the next message is due, is read from its table, `job_common`.
import { createHash } from 'node:crypto';
import type { Clock, Db, PgBoss } from 'pg-boss';
import type { RunKind } from '../contract.js';
import { texts } from './columns.js';
import { NOW, type Session, type Transaction } from './database.js';
import { MIN_LEASE_MS, type Settings } from './settings.js';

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
export interface Note {
  run: string;
  /** The size of the run's input. */
  bytes: number;
  /** Its priority in pg-boss: see `rankOf`. */
  rank: number;
}

export interface NewMessage extends Address, Note {
  dueAt: number;
}

export interface Outlook {
  now: number;
  /** The queues that have a message due. */
  due: string[];
  /** When the first of the other messages falls due. */
  nextAt: number | null;
}

const LATER = '/later';
const LONG_WAIT_MS = 60_000;
/** In a prepared statement, pg-boss's fence compares each message with every delivery that it was given. */
const FENCE_BATCH = 128;
const INT_MAX = 2 ** 31 - 1;

/** The engine counts attempts and keeps dead letters, so pg-boss must never give up on a message or let one lapse. */
const QUEUE_OPTIONS = { retryLimit: INT_MAX, retentionSeconds: INT_MAX, expireInSeconds: 14 * 24 * 60 * 60 };

/** SQL for the ids of the runs whose message is claimed, or was and has lost its claim. */
export const STARTED_RUNS = ['active', 'retry']
  .map(
    (state) => `SELECT run FROM queue, LATERAL (
      SELECT data->>'run' COLLATE "C" AS run FROM job_common
      WHERE name = queue.name AND state = '${state}' AND NOT blocked ORDER BY start_after
    ) started`,
  )
  .join(' UNION ALL ');

/** SQL for whether that is so for one row of `runs`. */
export const HAS_STARTED = `(SELECT state <> 'created' FROM job_common WHERE name = runs.queue AND id = runs.message)`;

/** pg-boss's timers must not keep the process alive. */
const UNREFERENCED_CLOCK: Clock = {
  now: Date.now,
  setTimeout: (callback, ms) => setTimeout(callback, ms).unref(),
  setInterval: (callback, ms) => setInterval(callback, ms).unref(),
  clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout),
  clearInterval: (timer) => clearInterval(timer as NodeJS.Timeout),
};

const MAX_CACHED_NAMES = 10_000;
const queueNames = new Map<string, string>();

/**
 * Each task or workflow has a queue for each group, so a process fetches only what it can run. The name is a digest
 * because pg-boss writes it into its SQL.
 */
export function queueOf(kind: RunKind | 'task', name: string, group: string | null | undefined): string {
  const family = kind === 'workflow' ? 'workflow' : 'task';
  const route = group == null ? `${family}\0${name}` : `${family}\0${name}\0${group}`;
  let queue = queueNames.get(route);
  if (queue === undefined) {
    if (queueNames.size === MAX_CACHED_NAMES) queueNames.clear();
    queue = `${family}/${createHash('sha256').update(route).digest('hex').slice(0, 20)}`;
    queueNames.set(route, queue);
  }
  return queue;
}

/**
 * pg-boss's fetch reads past every message that is not yet due, so long sleepers wait in a twin of their queue, which is
 * only fetched from when one of them is due.
 */
export function queueForWait(queue: string, waitMs: number): string {
  const prompt = queue.endsWith(LATER) ? queue.slice(0, -LATER.length) : queue;
  return waitMs > LONG_WAIT_MS ? prompt + LATER : prompt;
}

/** A message that goes back to the front outranks the others of its priority. */
export function rankOf(priority: number, front = false): number {
  return priority * 2 + Number(front);
}

export class Queue {
  readonly #boss: PgBoss;
  readonly #leaseSeconds: number;
  readonly #created = new Map<string, Promise<void>>();

  constructor(Boss: typeof PgBoss, maintenance: Session, { bossSchema, leaseMs }: Settings) {
    this.#leaseSeconds = Math.ceil(leaseMs / 1000);
    this.#boss = new Boss({
      ...through(maintenance),
      schema: bossSchema,
      createSchema: false,
      clock: UNREFERENCED_CLOCK,
      schedule: false,
      registerInstance: false,
      openTelemetry: { enabled: false },
      // Upkeep decides when to supervise, and then it must not be put off.
      supervise: false,
      monitorIntervalSeconds: 1,
    });
    // From its timers, which try again. The calls that matter report the same trouble to their callers.
    this.#boss.on('error', () => {});
  }

  isInstalled(): Promise<boolean> {
    return this.#boss.isInstalled();
  }

  async start(): Promise<void> {
    await this.#boss.start();
  }

  stop(): Promise<void> {
    return this.#boss.stop({ graceful: false });
  }

  async send(transaction: Transaction, messages: readonly NewMessage[]): Promise<void> {
    await perQueue(messages, async (queue, batch) => {
      await this.#create(queue);
      const jobs = batch.map(({ message, run, bytes, rank, dueAt }) => ({
        id: message,
        data: { run, bytes, rank },
        priority: rank,
        startAfter: dueAt > transaction.now ? new Date(dueAt).toISOString() : undefined,
        heartbeatSeconds: this.#leaseSeconds,
      }));
      await this.#boss.insert(queue, jobs, through(transaction));
    });
  }

  /** One cheap look at many queues, which is all that an idle process pays. */
  async outlook(session: Session, queues: readonly string[]): Promise<Outlook> {
    // With the state spelt out and this order, each probe is one descent of pg-boss's index on state and due time.
    const heads = ['created', 'retry'].map((state) => {
      const waiting = `FROM job_common WHERE name = queue AND state = '${state}' AND NOT blocked`;
      return `SELECT queue,
          (SELECT true ${waiting} AND start_after <= now() ORDER BY start_after DESC LIMIT 1) AS due,
          (SELECT start_after ${waiting} AND start_after > now() ORDER BY start_after LIMIT 1) AS next
        FROM unnest($1::text[]) queue`;
    });
    const [outlook] = await session.rows<Outlook>(
      `WITH heads AS (${heads.join(' UNION ALL ')})
       SELECT ${NOW} AS now, ARRAY(SELECT DISTINCT queue FROM heads WHERE due) AS due,
              (SELECT ceil(extract(epoch FROM min(next)) * 1000)::bigint FROM heads) AS "nextAt"`,
      [texts(queues)],
    );
    return outlook;
  }

  /** How many of the first `limit` due messages, by priority and then age, are in each of these queues. */
  async shares(session: Session, queues: readonly string[], limit: number): Promise<Map<string, number>> {
    const rows = await session.rows<{ queue: string; share: number }>(
      `SELECT queue, count(*) AS share FROM (
         SELECT queue FROM unnest($1::text[]) queue, LATERAL (
           SELECT priority, created_on FROM job_common
           WHERE name = queue AND state < 'active' AND NOT blocked AND start_after <= now()
           ORDER BY priority DESC, created_on LIMIT $2
         ) heads ORDER BY priority DESC, created_on LIMIT $2
       ) first GROUP BY queue`,
      [texts(queues), limit],
    );
    return new Map(rows.map(({ queue, share }) => [queue, share]));
  }

  async fetch(transaction: Transaction, queue: string, limit: number): Promise<(Delivery & Note)[]> {
    const jobs = await this.#boss.fetch<Note>(queue, { batchSize: limit, ...through(transaction) });
    return jobs.map(({ id, retryCount, data }) => ({ queue, message: id, retryCount, ...data }));
  }

  /** Renews the deliveries that are still current, locks their messages, and gives those messages' ids. */
  touch(session: Session, deliveries: readonly Delivery[]): Promise<Set<string>> {
    return settled(deliveries, (queue, batch) => this.#boss.touch(queue, batch.map(attemptOf), through(session)));
  }

  /** Deletes the messages whose delivery is still current, and gives their ids. This is the fence. */
  ack(transaction: Transaction, deliveries: readonly Delivery[]): Promise<Set<string>> {
    return settled(deliveries, (queue, batch) =>
      this.#boss.deleteJob(queue, batch.map(attemptOf), through(transaction)),
    );
  }

  /** Ends deliveries as the end of their lease would. */
  async abandon(transaction: Transaction, deliveries: readonly Delivery[]): Promise<void> {
    await perQueue(deliveries, (queue, batch) =>
      this.#boss.fail(queue, batch.map(attemptOf), null, through(transaction)),
    );
  }

  /** Deletes messages, claimed or not, and gives the ids of those that were there. */
  remove(transaction: Transaction, addresses: readonly Address[]): Promise<Set<string>> {
    return settled(addresses, (queue, batch) => this.#boss.deleteJob(queue, batch.map(idOf), through(transaction)));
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

  /**
   * Whether any lease has run out, on a server that has been up for long enough to renew it. Unlike `supervise`, this
   * takes time by the number of claims, not by the backlog.
   */
  async hasLapsedLease(session: Session): Promise<boolean> {
    const lapsed = await session.rows(
      `SELECT FROM queue, LATERAL (
         SELECT FROM job_common WHERE name = queue.name AND state = 'active' AND NOT blocked
           AND heartbeat_on + heartbeat_seconds * interval '1s' < now() ORDER BY start_after LIMIT 1
       ) lapsed WHERE now() > pg_postmaster_start_time() + $1 * interval '1ms' LIMIT 1`,
      [MIN_LEASE_MS],
    );
    return lapsed.length > 0;
  }

  /** Has pg-boss make messages whose lease has run out due again, and if asked, rebuild its bloated indexes. */
  supervise(reindex: boolean): Promise<void> {
    return this.#boss.supervise(undefined, { reindex });
  }

  #create(queue: string): Promise<void> {
    let created = this.#created.get(queue);
    if (!created) {
      created = this.#boss.createQueue(queue, QUEUE_OPTIONS);
      created.catch(() => this.#created.delete(queue));
      this.#created.set(queue, created);
    }
    return created;
  }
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

/** The calls share one round trip, because the connection is pipelined. */
function perQueue<Item extends Address, Result>(
  items: readonly Item[],
  call: (queue: string, batch: Item[]) => Promise<Result>,
): Promise<Result[]> {
  const batches = new Map<string, Item[]>();
  for (const item of items) {
    const batch = batches.get(item.queue);
    if (batch) batch.push(item);
    else batches.set(item.queue, [item]);
  }
  return Promise.all([...batches.keys()].sort().map((queue) => call(queue, batches.get(queue) as Item[])));
}

async function settled<Item extends Address>(
  items: readonly Item[],
  call: (queue: string, batch: Item[]) => Promise<{ settled?: string[] }>,
): Promise<Set<string>> {
  const responses = await perQueue(items, (queue, batch) => {
    const calls = [];
    for (let at = 0; at < batch.length; at += FENCE_BATCH) calls.push(call(queue, batch.slice(at, at + FENCE_BATCH)));
    return Promise.all(calls);
  });
  return new Set(responses.flat().flatMap((response) => response.settled ?? []));
}
