// Idempotency keys: the table `keys` says which run holds each, and until when.
import { createHash } from 'node:crypto';
import type { NewRun } from '../contract.js';
import { flags, texts } from './columns.js';
import type { Transaction } from './database.js';
import type { Identity } from './rows.js';

export type Keyed = Pick<NewRun, 'kind' | 'name'> & { key: string };

export function keyDigest({ kind, name, key }: Keyed): string {
  return createHash('sha256').update(`${kind}\0${name}\0${key}`).digest('base64url');
}

/** The run that holds each of these keys, where one does. This locks nothing, so a duplicate delays nobody. */
export async function keyHolders(transaction: Transaction, digests: readonly string[]): Promise<Map<string, string>> {
  if (digests.length === 0) return new Map();
  const rows = await transaction.rows<{ digest: string; run_id: string }>(
    `SELECT digest, run_id FROM "${transaction.schema}".keys
     WHERE digest = ANY ($1::text[]) AND (expires_at IS NULL OR expires_at > $2)`,
    [texts(digests), transaction.now],
  );
  return new Map(rows.map(({ digest, run_id }) => [digest, run_id]));
}

/**
 * SQL that gives each free key to the run that `wanted` pairs it with, and returns the ids of those runs. A transaction
 * that wants the same key meanwhile waits for this one. All lock keys in one order, so none deadlocks with another.
 */
export function takeKeysSql(schema: string, wanted: string, now: string): string {
  return `INSERT INTO "${schema}".keys (digest, run_id) SELECT * FROM (${wanted}) wanted (digest, run_id) ORDER BY digest COLLATE "C"
    ON CONFLICT (digest) DO UPDATE SET run_id = excluded.run_id, expires_at = NULL WHERE keys.expires_at <= ${now}
    RETURNING run_id`;
}

/** Gives a failed run its key back. If another run holds that, it gives that run's id instead. */
export async function retakeKey(transaction: Transaction, { id, keyed }: Identity): Promise<string | undefined> {
  if (!keyed) return undefined;
  const [run] = await transaction.rows<Keyed>('SELECT kind, name, key FROM runs WHERE id = $1', [id]);
  const digest = keyDigest(run);
  // This locks the key's row even if it does not take it, so the holder that is read next is the one that kept it.
  transaction.write(takeKeysSql(transaction.schema, 'SELECT $1::text, $2::text', '$3'), [digest, id, transaction.now]);
  const holder = (await keyHolders(transaction, [digest])).get(digest);
  return holder === id ? undefined : holder;
}

/** A run that completed keeps its key for its window. Any other lets go at once. */
export function releaseKeys(transaction: Transaction, finished: readonly { id: string; completed: boolean }[]): void {
  const ids = texts(finished.map(({ id }) => id));
  transaction.write(
    `SELECT FROM keys WHERE digest = ANY (ARRAY(SELECT digest FROM keys WHERE run_id = ANY ($1::text[])))
     ORDER BY digest FOR UPDATE`,
    [ids],
  );
  transaction.write(
    `UPDATE keys
     SET expires_at = CASE WHEN completed THEN $3 + (SELECT keep_key_ms FROM runs WHERE id = run_id) ELSE 0 END
     FROM unnest($1::text[], $2::bool[]) finished (run, completed) WHERE run_id = run AND run_id = ANY ($1)`,
    [ids, flags(finished.map(({ completed }) => completed)), transaction.now],
  );
}
