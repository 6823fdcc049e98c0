// Keeps account of each limit's key: the numbers in force, the claims that hold, and when its rate allows the next.

import type { Limit } from '../contract.js';
import { claimsAllowed, nextAtAfter } from '../rate.js';
import type { Connection } from './driver.js';
import type { Transaction } from './transaction.js';

export interface LimitColumns {
  limit_key: string | null;
  concurrency: number | null;
  per_second: number | null;
}

export const LIMIT_COLUMNS = 'limit_key, concurrency, per_second';

export function limitOf({ limit_key: key, concurrency, per_second }: LimitColumns): Limit | undefined {
  return key === null ? undefined : { key, concurrency: concurrency ?? undefined, perSecond: per_second ?? undefined };
}

export class Limits {
  /** Is told when a key has one claim fewer. */
  onRoom: ((key: string) => void) | undefined;
  readonly #connection: Connection;
  /** Claims end with the process, so their counts are not stored. */
  readonly #claims = new Map<string, number>();
  /** The table `rates`, read when it is first needed and again after a rollback. */
  #rates: Map<string, number> | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  inForce(key: string): Limit | undefined {
    const [row] = this.#connection.all<LimitColumns>(
      `SELECT ${LIMIT_COLUMNS} FROM runs INDEXED BY runs_by_limit WHERE limit_key = ? AND finished_at IS NULL LIMIT 1`,
      [key],
    );
    return row && limitOf(row);
  }

  /** How many more claims the limit allows now. */
  room({ key, concurrency = Number.POSITIVE_INFINITY, perSecond }: Limit, now: number): number {
    const free = concurrency - (this.#claims.get(key) ?? 0);
    return perSecond === undefined ? free : Math.min(free, claimsAllowed(perSecond, this.#nextAt(key), now));
  }

  /** When a limit has room again, if time is all that it waits for. */
  opensAt(limit: Limit): number {
    return this.room(limit, Number.POSITIVE_INFINITY) > 0
      ? Math.ceil(this.#nextAt(limit.key))
      : Number.POSITIVE_INFINITY;
  }

  acquire(transaction: Transaction, { key, perSecond }: Limit): void {
    this.#count(key, 1);
    transaction.onRollback(() => {
      this.#count(key, -1);
      this.#rates = undefined;
    });
    if (perSecond === undefined) return;
    const nextAt = nextAtAfter(perSecond, this.#nextAt(key), transaction.now, 1);
    this.#rates?.set(key, nextAt);
    this.#connection.run('REPLACE INTO rates VALUES (?, ?)', [key, nextAt]);
  }

  release(transaction: Transaction, key: string): void {
    this.#count(key, -1);
    transaction.onRollback(() => this.#count(key, 1));
    transaction.madeWork = true;
  }

  /** Forgets the keys whose rate no longer holds anything back. */
  prune(now: number): void {
    if (this.#connection.run('DELETE FROM rates WHERE next_at < ?', [now - 1000]) > 0) this.#rates = undefined;
  }

  #count(key: string, change: number): void {
    const count = (this.#claims.get(key) ?? 0) + change;
    if (count === 0) this.#claims.delete(key);
    else this.#claims.set(key, count);
    if (change < 0) this.onRoom?.(key);
  }

  #nextAt(key: string): number {
    this.#rates ??= new Map(
      this.#connection
        .all<{ key: string; next_at: number }>('SELECT key, next_at FROM rates')
        .map((row) => [row.key, row.next_at]),
    );
    return this.#rates.get(key) ?? 0;
  }
}
