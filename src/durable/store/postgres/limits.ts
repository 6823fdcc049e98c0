// Holds each limit across the fleet. pg-boss bounds a group within one queue only, and has no rate, so the store chooses
// which limited messages to claim. It counts pg-boss's own claims, so a lease that lapses frees its place by itself.
import { createHash } from 'node:crypto';
import type { LimitNumbers, NewRun } from '../contract.js';
import { assertSameLimit, claimsAllowed, nextAtAfter } from '../rate.js';
import { numbers, texts } from './columns.js';
import type { Transaction } from './database.js';
import type { Eligibility } from './queue.js';
import { type LimitedMessage, laneHeads, lanesAfter, limitedClaims, limitedHeads } from './queue-reads.js';

/** A limit as a run's row has it. */
export interface StoredLimit {
  limitKey: string;
  limitNumbers: string;
}

/** Where a limit stands. */
interface Standing {
  perSecond: number | undefined;
  nextAt: number;
  /** How many more claims it allows now. */
  room: number;
}

/** A claim locks each limit that it takes from, and PostgreSQL's table of locks is small. */
export const MAX_LIMITED_CLAIMS = 200;
const LANES_PER_PAGE = 200;
/** How soon to ask again when another process was claiming for the same limit. */
const CONTENDED_MS = 10;

/** SQL for the numbers that are in force for a limit, or null. */
export function numbersInForce(schema: string, limitKey: string): string {
  return `(SELECT limit_numbers FROM "${schema}".runs holder
    WHERE holder.limit_key = ${limitKey} AND holder.finished_at IS NULL ORDER BY holder.limit_key, holder.id LIMIT 1)`;
}

/**
 * The limits to store with new runs, by the runs' ids. A run whose numbers differ from those in force is refused, or
 * adopts them. With `exclusive`, two transactions cannot bring one key into use with different numbers.
 */
export async function limitsFor(
  transaction: Transaction,
  runs: readonly NewRun[],
  { onConflict, exclusive }: { onConflict: 'refuse' | 'adopt'; exclusive: boolean },
): Promise<Map<string, StoredLimit>> {
  const limited = runs.flatMap(({ id, limit }) => (limit ? { id, limit, digest: digestOf(limit.key) } : []));
  const stored = new Map<string, StoredLimit>();
  if (limited.length === 0) return stored;
  const { schema } = transaction;
  const digests = texts([...new Set(limited.map(({ digest }) => digest))]);
  const inForce = numbersInForce(schema, 'digest');
  // One lock serves for all new keys, of which a batch may have thousands.
  if (exclusive) {
    transaction.write(
      `SELECT pg_advisory_xact_lock(hashtextextended('skua adds limits ${schema}', 0))
       WHERE EXISTS (SELECT FROM unnest($1::text[]) digest WHERE ${inForce} IS NULL)`,
      [digests],
    );
  }
  const rows = await transaction.rows<{ digest: string; numbers: string | null }>(
    `SELECT digest, ${inForce} AS numbers FROM unnest($1::text[]) digest`,
    [digests],
  );
  const known = new Map(rows.map(({ digest, numbers }) => [digest, numbers]));
  for (const { id, limit, digest } of limited) {
    const limitNumbers =
      known.get(digest) ?? JSON.stringify({ concurrency: limit.concurrency, perSecond: limit.perSecond });
    if (onConflict === 'refuse') assertSameLimit(limit, JSON.parse(limitNumbers));
    known.set(digest, limitNumbers);
    stored.set(id, { limitKey: digest, limitNumbers });
  }
  return stored;
}

/** Chooses the limited messages for one claim. */
export class LimitedChoice {
  /** When a limit that held something back may allow more, if time is all that it waits for. */
  retryAt = Infinity;
  /** When the limits were last read, by the database's clock. */
  now = 0;
  readonly #transaction: Transaction;
  readonly #eligibility: Eligibility;
  #standings = new Map<string, Standing>();

  constructor(transaction: Transaction, eligibility: Eligibility) {
    this.#transaction = transaction;
    this.#eligibility = eligibility;
  }

  /**
   * Up to `count` messages that their limits seem to allow, best first. Nothing is locked yet. `cursors` is kept between
   * claims, so that the limits behind a held-back backlog are served in rotation.
   */
  async candidates(queues: readonly string[], count: number, cursors: Map<string, string>): Promise<LimitedMessage[]> {
    const found = await limitedHeads(this.#transaction, queues, MAX_LIMITED_CLAIMS, this.#eligibility);
    await this.#learn(found);
    let allowed = this.#allowed(found);
    if (found.length < MAX_LIMITED_CLAIMS) return allowed.slice(0, count);

    // The front of the queue is held back. The rest is visited limit by limit, which skips each one's backlog.
    const seen = new Set(found.map(({ message }) => message));
    for (const queue of queues) {
      const start = cursors.get(queue) ?? '';
      for (let after = start, laps = start === '' ? 1 : 2; laps > 0 && allowed.length < count; ) {
        const lanes = await lanesAfter(this.#transaction, queue, after, LANES_PER_PAGE);
        await this.#learn(lanes);
        const sized = lanes.map((lane) => ({ ...lane, count: Math.min(this.#standing(lane).room + 1, count) }));
        for (const head of await laneHeads(this.#transaction, sized, this.#eligibility)) {
          if (!seen.has(head.message)) found.push(head);
          seen.add(head.message);
        }
        allowed = this.#allowed(found.sort((a, b) => b.rank - a.rank || a.sentAt - b.sentAt));
        after = lanes.length < LANES_PER_PAGE ? '' : lanes[lanes.length - 1].label;
        if (after === '') laps--;
        cursors.set(queue, after);
      }
    }
    return allowed.slice(0, count);
  }

  /** Locks the candidates' limits until the transaction ends, and gives those that the limits really allow. */
  async admit(candidates: readonly LimitedMessage[]): Promise<LimitedMessage[]> {
    if (candidates.length === 0) return [];
    this.#standings = new Map();
    const [contended] = await Promise.all([
      this.#transaction.rows<{ digest: string }>(
        `SELECT digest FROM unnest($1::text[]) digest
         WHERE NOT pg_try_advisory_xact_lock(hashtextextended('skua limits ' || current_schema || digest, 0))`,
        [texts([...new Set(candidates.map(({ limitKey }) => limitKey))])],
      ),
      this.#learn(candidates),
    ]);
    const lost = new Set(contended.map(({ digest }) => digest));
    const admitted = this.#allowed(candidates.filter(({ limitKey }) => !lost.has(limitKey)));
    // What was passed over for these candidates deserves another look.
    if (admitted.length < candidates.length) this.retryAt = Math.min(this.retryAt, this.now + CONTENDED_MS);
    return admitted;
  }

  /** Counts claims against their limits' rates. */
  charge(claimed: readonly LimitedMessage[]): void {
    const nextAts = new Map<string, number>();
    for (const message of claimed) {
      const { perSecond, nextAt } = this.#standing(message);
      if (perSecond === undefined) continue;
      nextAts.set(message.limitKey, nextAtAfter(perSecond, nextAts.get(message.limitKey) ?? nextAt, this.now, 1));
    }
    if (nextAts.size === 0) return;
    this.retryAt = Math.min(this.retryAt, Math.ceil(Math.min(...nextAts.values())));
    this.#transaction.write(
      `INSERT INTO rates SELECT * FROM unnest($1::text[], $2::float8[])
       ON CONFLICT (limit_key) DO UPDATE SET next_at = excluded.next_at`,
      [texts([...nextAts.keys()]), numbers([...nextAts.values()])],
    );
  }

  #standing({ limitKey }: { limitKey: string }): Standing {
    return this.#standings.get(limitKey) as Standing;
  }

  #allowed(messages: readonly LimitedMessage[]): LimitedMessage[] {
    const taken = new Map<string, number>();
    return messages.filter((message) => {
      const { room, nextAt } = this.#standing(message);
      if (nextAt > this.now) this.retryAt = Math.min(this.retryAt, Math.ceil(nextAt));
      const before = taken.get(message.limitKey) ?? 0;
      taken.set(message.limitKey, before + 1);
      return before < room;
    });
  }

  /** Reads where these limits stand, unless that is known. */
  async #learn(wanted: readonly { limitKey: string }[]): Promise<void> {
    const digests = [...new Set(wanted.map(({ limitKey }) => limitKey))].filter((key) => !this.#standings.has(key));
    if (digests.length === 0) return;
    const [claims, rows] = await Promise.all([
      limitedClaims(this.#transaction),
      this.#transaction.rows<{ digest: string; numbers: LimitNumbers | null; nextAt: number; now: number }>(
        `SELECT digest, ${numbersInForce(this.#transaction.schema, 'digest')}::json AS numbers,
           coalesce((SELECT next_at FROM rates WHERE limit_key = digest), 0) AS "nextAt",
           floor(extract(epoch FROM statement_timestamp()) * 1000) AS now
         FROM unnest($1::text[]) digest`,
        [texts(digests)],
      ),
    ]);
    for (const { digest, numbers, nextAt, now } of rows) {
      const { concurrency = Infinity, perSecond } = numbers ?? {};
      const paced = perSecond === undefined ? Infinity : claimsAllowed(perSecond, nextAt, now);
      const room = Math.max(Math.min(concurrency - (claims.get(digest) ?? 0), paced), 0);
      this.#standings.set(digest, { perSecond, nextAt, room });
      this.now = now;
    }
  }
}

function digestOf(key: string): string {
  return createHash('sha256').update(key).digest('hex').slice(0, 32);
}
