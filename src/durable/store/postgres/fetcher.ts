// Fetches the messages of one claim, each with its run in the same statement. That saves a round trip, and half of the
// rows that the driver would parse.
import type { ClaimRequest } from '../contract.js';
import { texts } from './columns.js';
import type { Session, Transaction } from './database.js';
import type { Address, Delivery, Eligibility, Queue } from './queue.js';
import { IDENTITY_COLUMNS, type Identity } from './rows.js';

/** What a claim hands to the engine, and an ack does not need. */
export interface Contents {
  name: string;
  createdAt: number;
  input: Uint8Array;
  key?: string | null;
  options?: Uint8Array | null;
  attemptState?: Uint8Array | null;
  limitNumbers?: string | null;
}

/** A message that was claimed, and its run. */
export interface Fetched extends Delivery, Identity, Contents {
  wakes: number;
  /** Anybody can write to pg-boss's table, so this is text, which cannot fail to be read. */
  rank: string | null;
  /** Why the message has no run. The run's columns are then null. */
  stray: 'orphaned' | 'unreadable' | null;
}

/** Rolls a claim back, which is the only way to return messages that does not count as a lost claim. */
export class TooManyBytes extends Error {
  readonly fitting: number;

  constructor(fitting: number) {
    super('the claimed inputs are too large');
    this.fitting = fitting;
  }
}

export class Fetcher {
  readonly #transaction: Transaction;
  readonly #queue: Queue;
  readonly #maxBytes: number;
  readonly #withRuns: Session;
  #fetched: Fetched[] = [];

  constructor(transaction: Transaction, queue: Queue, { limit, maxBytes }: ClaimRequest) {
    this.#transaction = transaction;
    this.#queue = queue;
    this.#maxBytes = maxBytes;
    // An input that is within its share of the bytes comes at once. A larger one waits until the total is known.
    this.#withRuns = {
      rows: (text, values = [], recurs) =>
        transaction.rows(withRuns(text, `$${values.length + 1}`), [...values, maxBytes / limit], recurs),
    };
  }

  /** Gives the ids of the messages that no other process got first. */
  async byId(addresses: readonly Address[]): Promise<Set<string>> {
    const fetched = await this.#queue.fetchById<Fetched>(this.#withRuns, addresses);
    this.#fetched = this.#fetched.concat(fetched);
    return new Set(fetched.map(({ message }) => message));
  }

  /**
   * Fetches each queue's share. Where another process got in first, the queues that have not run dry make up for it,
   * until the claim has `total` messages.
   */
  async fromQueues(
    queues: readonly string[],
    shares: ReadonlyMap<string, number>,
    total: number,
    eligibility: Eligibility,
  ): Promise<void> {
    const fetch = async (queue: string, count = 0): Promise<number> => {
      if (count <= 0) return 0;
      const fetched = await this.#queue.fetch<Fetched>(this.#withRuns, queue, count, eligibility);
      this.#fetched = this.#fetched.concat(fetched);
      return fetched.length;
    };
    const counts = await Promise.all(queues.map((queue) => fetch(queue, shares.get(queue))));
    for (const [index, queue] of queues.entries()) {
      const dry = counts[index] < (shares.get(queue) ?? 0);
      if (!dry) await fetch(queue, total - this.#fetched.length);
    }
  }

  /** Gives the messages that have a run, best first, and says whether there were others. */
  async finish(): Promise<{ found: Fetched[]; passedOver: boolean }> {
    const found = this.#fetched.filter(({ stray }) => stray === null);
    found.sort((a, b) => (a.rank === b.rank ? 0 : Number(b.rank) - Number(a.rank)) || (a.id < b.id ? -1 : 1));
    const fitting = countWithin(found, this.#maxBytes);
    if (fitting < found.length) throw new TooManyBytes(fitting);
    await this.#readInputs(found.filter(({ input }) => input === null));
    const passedOver = found.length < this.#fetched.length;
    if (passedOver) await this.#clearStrays();
    return { found, passedOver };
  }

  async #readInputs(large: readonly Fetched[]): Promise<void> {
    if (large.length === 0) return;
    const rows = await this.#transaction.rows<{ id: string; input: Uint8Array }>(
      'SELECT id, input FROM runs WHERE id = ANY ($1::text[])',
      [texts(large.map(({ id }) => id))],
    );
    const inputs = new Map(rows.map(({ id, input }) => [id, input]));
    for (const run of large) run.input = inputs.get(run.id) as Uint8Array;
  }

  /**
   * These would come back after every lease. A message whose run was deleted by hand, or has another message, is of no
   * use. One that cannot be read is kept, and upkeep gives its run a new one.
   */
  async #clearStrays(): Promise<void> {
    const strays = (reason: Fetched['stray']): Fetched[] => this.#fetched.filter(({ stray }) => stray === reason);
    await this.#queue.remove(this.#transaction, strays('orphaned'));
    await this.#queue.setAside(this.#transaction, strays('unreadable'));
  }
}

/** SQL that adds each message's run to a statement that claims messages. */
function withRuns(claiming: string, maxInputBytes: string): string {
  return `WITH fetched AS (${claiming})
    SELECT fetched.name AS queue, fetched.id AS message, "retryCount", data->>'rank' AS rank, run.*,
      CASE WHEN run.id IS NOT NULL THEN NULL WHEN jsonb_typeof(data->'run') = 'string' THEN 'orphaned' ELSE 'unreadable' END AS stray
    FROM fetched LEFT JOIN LATERAL (
      SELECT ${IDENTITY_COLUMNS}, wakes, name, key, created_at AS "createdAt", options, ledger AS "attemptState",
        limit_numbers AS "limitNumbers", CASE WHEN octet_length(input) <= ${maxInputBytes}::float8 THEN input END AS input
      FROM runs WHERE id = data->>'run' AND message = fetched.id OFFSET 0
    ) run ON true`;
}

/** How many runs it takes for their inputs to add up to `maxBytes`. */
function countWithin(runs: readonly Fetched[], maxBytes: number): number {
  let count = 0;
  for (let bytes = 0; count < runs.length && (count === 0 || bytes < maxBytes); count++) bytes += runs[count].bytes;
  return count;
}
