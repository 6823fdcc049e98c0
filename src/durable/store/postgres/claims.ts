// Takes claims, renews them, and remembers those that this process holds.
import type { Ack, Claim, Claimed, ClaimRequest, Fence, NewRun } from '../contract.js';
import type { Database, Transaction } from './database.js';
import { type Contents, type Fetched, Fetcher, TooManyBytes } from './fetcher.js';
import { LimitedChoice, MAX_LIMITED_CLAIMS } from './limits.js';
import { type Address, type Delivery, eligibilityOf, type Queue } from './queue.js';
import { isLimited, sourcesOf } from './queue-names.js';
import { outlook, shares } from './queue-reads.js';
import { parentOf } from './reads.js';
import type { Identity, Row } from './rows.js';

/** What this process remembers of one of its claims, which spares the ack a read. */
export interface Held extends Delivery {
  run: Identity;
  /** How often the instance had been woken when it was claimed. */
  wakes: number;
  /** Whether an ack that is under way moves its message to another queue. */
  moving: boolean;
}

interface Taken {
  found: Fetched[];
  now: number;
  retryAt: number;
}

/** Notifications wake an idle process. This poll is for when one is missed. */
const POLL_MS = 2000;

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
        const claims = taken.found.map((row) => this.#holdFetched(row));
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
    const { limit } = request;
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
    const fetcher = new Fetcher(transaction, this.#queue, request);
    const delivered = await fetcher.byId(admitted);
    choice.charge(admitted.filter(({ message }) => delivered.has(message)));
    const planned = [...plan.values()].reduce((sum, share) => sum + share, 0);
    await fetcher.fromQueues(free, plan, planned, eligibility);

    const { found, passedOver } = await fetcher.finish();
    const now = Math.max(transaction.now, choice.now);
    const more = passedOver || candidates.length === MAX_LIMITED_CLAIMS;
    return { found, now, retryAt: more ? now : choice.retryAt };
  }

  #holdFetched(row: Fetched): Claim {
    // This process may be given a message again before it has noticed that it lost it. The earlier claim is over.
    for (let earlier = 0; earlier < row.retryCount; earlier++) this.#held.delete(`${row.message}:${earlier}`);
    return this.#hold(row, row, row.wakes, row);
  }

  #hold({ queue, message, retryCount }: Delivery, run: Identity, wakes: number, contents: Contents): Claim {
    const { name, createdAt, input, key, options, attemptState, limitNumbers } = contents;
    const token = `${message}:${retryCount}`;
    this.#held.set(token, { queue, message, retryCount, run, wakes, moving: false });

    const claim: Claim = { id: run.id, token, kind: run.kind, name, createdAt, input, lost: retryCount };
    if (key != null) claim.key = key;
    if (options) claim.options = options;
    if (attemptState) claim.attemptState = attemptState;
    if (run.parentId !== null) claim.parent = parentOf(run.parentId, run.parentRef as string, run.parentGeneration);
    if (run.version !== null) claim.version = run.version;
    if (run.generation > 0) claim.generation = run.generation;
    if (limitNumbers) claim.limit = JSON.parse(limitNumbers);
    return claim;
  }
}
