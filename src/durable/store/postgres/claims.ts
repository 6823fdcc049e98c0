import type { Claim, Claimed, ClaimRequest, Fence } from '../contract.js';
import { IDENTITY_COLUMNS, type Identity } from './changeset.js';
import { texts } from './columns.js';
import type { Database, Transaction } from './database.js';
import { type Delivery, type Note, type Queue, queueForWait, queueOf } from './queue.js';

/** What this process remembers of one of its claims, which spares the ack a read. */
export interface Held extends Delivery {
  run: Identity;
  /** How often the instance had been woken when it was claimed. */
  wakes: number;
  /** Whether an ack has locked its message, or is about to. */
  acking: boolean;
}

interface ClaimedRow extends Identity {
  name: string;
  key: string | null;
  createdAt: number;
  wakes: number;
  input: Uint8Array;
  options: Uint8Array | null;
  ledger: Uint8Array | null;
}

/** Notifications wake an idle process. This poll is for when one is missed, as while the listener reconnects. */
const POLL_MS = 2000;

/** Takes claims, and remembers those that this process holds. */
export class Claims {
  readonly #database: Database;
  readonly #queue: Queue;
  readonly #held = new Map<string, Held>();
  #renewals: Promise<unknown> = Promise.resolve();

  constructor(database: Database, queue: Queue) {
    this.#database = database;
    this.#queue = queue;
  }

  async take(request: ClaimRequest): Promise<Claimed> {
    const queues = request.names
      .map((name) => queueOf(request.queue, name, request.group))
      .flatMap((queue) => [queue, queueForWait(queue, Infinity)]);
    const { now, due, nextAt } = await this.#queue.outlook(this.#database, queues);
    const retryAt = Math.min(nextAt ?? Infinity, now + POLL_MS);
    if (due.length === 0 || request.limit < 1) return { claims: [], now, retryAt };

    const taken = await this.#database.transaction(async (transaction) => {
      for (let { limit } = request; ; ) {
        const deliveries = await this.#fetch(transaction, due, limit);
        const fitting = countWithin(deliveries, request.maxBytes);
        if (fitting === deliveries.length) {
          return {
            found: await this.#read(transaction, deliveries),
            now: transaction.now,
            more: limit < request.limit,
          };
        }
        // Rare, and the only way to give messages back that does not count as a lost claim.
        await transaction.rows('ROLLBACK AND CHAIN');
        limit = fitting;
      }
    });
    const claims = taken.found.map(([delivery, row]) => this.#hold(delivery, row));
    if (claims.length === request.limit) return { claims, now: taken.now };
    return { claims, now: taken.now, retryAt: taken.more ? taken.now : retryAt };
  }

  /** Undefined for a claim that is known to be over. Any other may be over too: only pg-boss can say. */
  find({ id, token }: Fence): Held | undefined {
    const held = this.#held.get(token);
    return held?.run.id === id ? held : undefined;
  }

  forget(fence: Fence): void {
    if (this.find(fence)) this.#held.delete(fence.token);
  }

  async renew(fences: readonly Fence[]): Promise<boolean[]> {
    const claims = fences.map((fence) => this.find(fence));
    const idle = new Set(claims.filter((held): held is Held => held?.acking === false));
    const renewal = this.#queue.touch(this.#database.urgent, [...idle]);
    this.#renewals = Promise.allSettled([this.#renewals, renewal]).then(() => {});
    const renewed = await renewal;
    return claims.map((held, index) => {
      const holds = held !== undefined && (!idle.has(held) || renewed.has(held.message));
      if (!holds) this.forget(fences[index]);
      return holds;
    });
  }

  /**
   * Keeps renewals off these claims until their `acking` is cleared. An ack and a renewal lock messages in different
   * orders, and PostgreSQL takes a second to notice a deadlock.
   */
  async reserve(claims: readonly Held[]): Promise<void> {
    for (const held of claims) held.acking = true;
    await this.#renewals;
  }

  get count(): number {
    return this.#held.size;
  }

  all(): Held[] {
    return [...this.#held.values()];
  }

  /** In the order in which they should run. */
  async #fetch(transaction: Transaction, due: readonly string[], limit: number): Promise<(Delivery & Note)[]> {
    const shares = due.length === 1 ? new Map([[due[0], limit]]) : await this.#queue.shares(transaction, due, limit);
    const batches = await Promise.all(
      [...shares].map(([queue, share]) => this.#queue.fetch(transaction, queue, share)),
    );
    const deliveries = batches.flat();

    // Where another process got in first, the queues that have not run dry make up the difference.
    const planned = [...shares.values()].reduce((sum, share) => sum + share, 0);
    const dry = [...shares].filter(([, share], index) => batches[index].length < share).map(([queue]) => queue);
    for (const queue of due) {
      if (deliveries.length >= planned) break;
      if (!dry.includes(queue))
        deliveries.push(...(await this.#queue.fetch(transaction, queue, planned - deliveries.length)));
    }
    return deliveries.sort((a, b) => b.rank - a.rank || (a.run < b.run ? -1 : 1));
  }

  async #read(transaction: Transaction, deliveries: readonly (Delivery & Note)[]): Promise<[Delivery, ClaimedRow][]> {
    if (deliveries.length === 0) return [];
    const rows = await transaction.rows<ClaimedRow>(
      `SELECT ${IDENTITY_COLUMNS}, name, key, created_at AS "createdAt", wakes, input, options, ledger
       FROM runs WHERE id = ANY ($1::text[])`,
      [texts(deliveries.map(({ run }) => run))],
    );
    const byId = new Map(rows.map((row) => [row.id, row]));
    // A message whose run somebody has deleted by hand would otherwise come back after every lease.
    const orphans = deliveries.filter(({ run }) => !byId.has(run));
    await this.#queue.remove(transaction, orphans);
    return deliveries
      .filter(({ run }) => byId.has(run))
      .map((delivery) => [delivery, byId.get(delivery.run) as ClaimedRow]);
  }

  #hold({ queue, message, retryCount }: Delivery, row: ClaimedRow): Claim {
    const { name, key, createdAt, wakes, input, options, ledger, ...run } = row;
    const token = `${message}:${retryCount}`;
    // This process may be given a message again before it has noticed that it lost it. The earlier claim is over.
    for (let earlier = 0; earlier < retryCount; earlier++) this.#held.delete(`${message}:${earlier}`);
    this.#held.set(token, { queue, message, retryCount, run, wakes, acking: false });

    const claim: Claim = { id: run.id, token, kind: run.kind, name, createdAt, input, lost: retryCount };
    if (key !== null) claim.key = key;
    if (options) claim.options = options;
    if (ledger) claim.ledger = ledger;
    if (run.parentId !== null) claim.parent = { id: run.parentId, ref: run.parentRef as string };
    return claim;
  }
}

/** How many messages it takes for their inputs to add up to `maxBytes`. */
function countWithin(notes: readonly Note[], maxBytes: number): number {
  let count = 0;
  for (let bytes = 0; count < notes.length && (count === 0 || bytes < maxBytes); count++) bytes += notes[count].bytes;
  return count;
}
