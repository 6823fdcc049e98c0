// Takes claims, renews them, and remembers those that this process holds.
import type { Ack, Claim, Claimed, ClaimRequest, Fence, NewRun } from '../contract.js';
import { texts } from './columns.js';
import type { Database, Transaction } from './database.js';
import { LimitedChoice, MAX_LIMITED_CLAIMS } from './limits.js';
import { type Address, type Delivery, type Eligibility, eligibilityOf, type Note, type Queue } from './queue.js';
import { isLimited, sourcesOf } from './queue-names.js';
import { outlook, shares } from './queue-reads.js';
import { parentOf } from './reads.js';
import { IDENTITY_COLUMNS, type Identity, type Row } from './rows.js';

/** What this process remembers of one of its claims, which spares the ack a read. */
export interface Held extends Delivery {
  run: Identity;
  /** How often the instance had been woken when it was claimed. */
  wakes: number;
  /** Whether an ack that is under way moves its message to another queue. */
  moving: boolean;
}

/** What a claim hands to the engine, and an ack does not need. */
interface Contents {
  name: string;
  createdAt: number;
  input: Uint8Array;
  key?: string | null;
  options?: Uint8Array | null;
  ledger?: Uint8Array | null;
}

interface ClaimedRow extends Identity, Contents {
  message: string | null;
  wakes: number;
}

type Fetched = Delivery & Note;

interface Taken {
  found: [Delivery, ClaimedRow][];
  now: number;
  retryAt: number;
}

/** Notifications wake an idle process. This poll is for when one is missed. */
const POLL_MS = 2000;

/** Rolls a claim back, which is the only way to return messages that does not count as a lost claim. */
class TooManyBytes extends Error {
  readonly fitting: number;

  constructor(fitting: number) {
    super('the claimed inputs are too large');
    this.fitting = fitting;
  }
}

export class Claims {
  readonly #database: Database;
  readonly #queue: Queue;
  readonly #held = new Map<string, Held>();
  readonly #laneCursors = new Map<string, string>();

  constructor(database: Database, queue: Queue) {
    this.#database = database;
    this.#queue = queue;
  }

  async take(request: ClaimRequest): Promise<Claimed> {
    const { now, due, nextAt } = await outlook(this.#database, sourcesOf(request));
    const retryAt = Math.min(nextAt ?? Infinity, now + POLL_MS);
    if (due.length === 0 || request.limit < 1) return { claims: [], now, retryAt };
    await this.#queue.prepare(due);

    for (let { limit } = request; ; ) {
      try {
        const taken = await this.#queue.transaction((transaction) =>
          this.#take(transaction, due, { ...request, limit }),
        );
        const claims = taken.found.map(([delivery, row]) => this.#holdFetched(delivery, row));
        if (claims.length === request.limit) return { claims, now: taken.now };
        return {
          claims,
          now: taken.now,
          retryAt: limit < request.limit ? taken.now : Math.min(retryAt, taken.retryAt),
        };
      } catch (error) {
        if (!(error instanceof TooManyBytes)) throw error;
        limit = error.fitting;
      }
    }
  }

  /** Remembers the claim of a step that an ack has just created. */
  holdNew({ name, input, options }: NewRun, row: Row & Address, createdAt: number): Claim {
    return this.#hold({ queue: row.queue, message: row.message, retryCount: 0 }, row, 0, {
      name,
      createdAt,
      input,
      options,
    });
  }

  /** Undefined for a claim that is known to be over. Any other may be over too: only pg-boss can say. */
  find({ id, token }: Fence): Held | undefined {
    const held = this.#held.get(token);
    return held?.run.id === id ? held : undefined;
  }

  /** Whether something waits for this claim's ack: a workflow, a place under a limit, or an attempt that is to start. */
  isAwaited(ack: Ack): boolean {
    const run = this.find(ack)?.run;
    return run !== undefined && (run.kind !== 'job' || run.limitKey !== null || ack.next.to === 'hold');
  }

  forget(fence: Fence): void {
    if (this.find(fence)) this.#held.delete(fence.token);
  }

  async renew(fences: readonly Fence[]): Promise<boolean[]> {
    const claims = fences.map((fence) => this.find(fence));
    const queues = claims.map((held) => held?.queue);
    const current = await this.#queue.renew(
      this.#database.urgent,
      claims.filter((held) => held !== undefined),
    );
    return claims.map((held, index) => {
      // A message that an ack has moved meanwhile was looked for in the wrong queue.
      const holds = held !== undefined && (current.has(held.message) || held.moving || held.queue !== queues[index]);
      if (!holds) this.forget(fences[index]);
      return holds;
    });
  }

  get count(): number {
    return this.#held.size;
  }

  all(): Held[] {
    return [...this.#held.values()];
  }

  async #take(transaction: Transaction, due: readonly string[], request: ClaimRequest): Promise<Taken> {
    const { limit, maxBytes } = request;
    const eligibility = eligibilityOf(request);
    const [limited, free] = [due.filter(isLimited), due.filter((queue) => !isLimited(queue))];
    const choice = new LimitedChoice(transaction, eligibility);
    const candidates =
      limited.length > 0
        ? await choice.candidates(limited, Math.min(limit, MAX_LIMITED_CLAIMS), this.#laneCursors)
        : [];

    // Which queue has how many of the first messages is only in question where there are several.
    const alone = free.length === 1 && candidates.length === 0;
    const plan = alone ? new Map([[free[0], limit]]) : await shares(transaction, free, candidates, limit, eligibility);
    const limitedShare = limited.reduce((sum, queue) => sum + (plan.get(queue) ?? 0), 0);
    const admitted = await choice.admit(candidates.slice(0, limitedShare));
    const deliveries = await this.#queue.fetchById(transaction, admitted);
    const delivered = new Set(deliveries.map(({ message }) => message));
    choice.charge(admitted.filter(({ message }) => delivered.has(message)));
    const planned = [...plan.values()].reduce((sum, share) => sum + share, 0);
    deliveries.push(...(await this.#fetch(transaction, free, plan, planned - deliveries.length, eligibility)));

    deliveries.sort((a, b) => b.rank - a.rank || (a.run < b.run ? -1 : 1));
    const fitting = countWithin(deliveries, maxBytes);
    if (fitting < deliveries.length) throw new TooManyBytes(fitting);
    const found = await this.#read(transaction, deliveries);
    const now = Math.max(transaction.now, choice.now);
    const more = found.length < deliveries.length || candidates.length === MAX_LIMITED_CLAIMS;
    return { found, now, retryAt: more ? now : choice.retryAt };
  }

  /** Fetches each queue's share. Where another process got in first, the queues that have not run dry make up for it. */
  async #fetch(
    transaction: Transaction,
    queues: readonly string[],
    plan: ReadonlyMap<string, number>,
    wanted: number,
    eligibility: Eligibility,
  ): Promise<Fetched[]> {
    const fetch = (queue: string, count = 0) =>
      count > 0 ? this.#queue.fetch(transaction, queue, count, eligibility) : [];
    const batches = await Promise.all(queues.map((queue) => fetch(queue, plan.get(queue))));
    const deliveries = batches.flat();
    for (const [index, queue] of queues.entries()) {
      const dry = batches[index].length < (plan.get(queue) ?? 0);
      if (!dry) deliveries.push(...(await fetch(queue, wanted - deliveries.length)));
    }
    return deliveries;
  }

  async #read(transaction: Transaction, deliveries: readonly Fetched[]): Promise<Taken['found']> {
    if (deliveries.length === 0) return [];
    const rows = await transaction.rows<ClaimedRow>(
      `SELECT ${IDENTITY_COLUMNS}, message, wakes, name, key, created_at AS "createdAt", input, options, ledger
       FROM runs WHERE id = ANY ($1::text[])`,
      [texts(deliveries.map(({ run }) => run))],
    );
    const byMessage = new Map(rows.map((row) => [row.message, row]));
    const unowned = deliveries.filter(({ message }) => !byMessage.has(message));
    // These would come back after every lease. One whose run was deleted by hand, or has another message, is of no use.
    // One that cannot be read is kept, and upkeep gives its run a new one.
    await this.#queue.remove(
      transaction,
      unowned.filter(({ run }) => run !== ''),
    );
    await this.#queue.setAside(
      transaction,
      unowned.filter(({ run }) => run === ''),
    );
    return deliveries
      .filter(({ message }) => byMessage.has(message))
      .map((delivery) => [delivery, byMessage.get(delivery.message) as ClaimedRow]);
  }

  #holdFetched(delivery: Delivery, row: ClaimedRow): Claim {
    // This process may be given a message again before it has noticed that it lost it. The earlier claim is over.
    for (let earlier = 0; earlier < delivery.retryCount; earlier++) this.#held.delete(`${delivery.message}:${earlier}`);
    return this.#hold(delivery, row, row.wakes, row);
  }

  #hold({ queue, message, retryCount }: Delivery, run: Identity, wakes: number, contents: Contents): Claim {
    const { name, createdAt, input, key, options, ledger } = contents;
    const token = `${message}:${retryCount}`;
    this.#held.set(token, { queue, message, retryCount, run, wakes, moving: false });

    const claim: Claim = { id: run.id, token, kind: run.kind, name, createdAt, input, lost: retryCount };
    if (key != null) claim.key = key;
    if (options) claim.options = options;
    if (ledger) claim.ledger = ledger;
    if (run.parentId !== null) claim.parent = parentOf(run.parentId, run.parentRef as string, run.parentGeneration);
    if (run.version !== null) claim.version = run.version;
    if (run.generation > 0) claim.generation = run.generation;
    if (run.limitKey !== null) claim.limited = true;
    return claim;
  }
}

/** How many messages it takes for their inputs to add up to `maxBytes`. */
function countWithin(notes: readonly Note[], maxBytes: number): number {
  let count = 0;
  for (let bytes = 0; count < notes.length && (count === 0 || bytes < maxBytes); count++) bytes += notes[count].bytes;
  return count;
}
