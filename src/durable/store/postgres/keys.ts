import { createHash } from 'node:crypto';
import type { NewRun } from '../contract.js';
import { flags, texts } from './columns.js';
import type { Transaction } from './database.js';

export type Keyed = Pick<NewRun, 'id' | 'kind' | 'name'> & { key: string };

/**
 * Gives each run its key unless another holds it, and answers with the holder's id for each. Of two that want the same
 * free key the first wins; a transaction that wants it meanwhile waits for this one.
 */
export async function takeKeys(transaction: Transaction, runs: readonly Keyed[]): Promise<string[]> {
  const digests = runs.map(({ kind, name, key }) =>
    createHash('sha256').update(`${kind}\0${name}\0${key}`).digest('base64url'),
  );
  const wanted = new Map<string, string>();
  digests.forEach((digest, index) => {
    if (!wanted.has(digest)) wanted.set(digest, runs[index].id);
  });
  // Every transaction locks keys in this order, so none deadlocks with another.
  const ordered = [...wanted.keys()].sort();
  const [, holders] = await Promise.all([
    transaction.rows(
      `INSERT INTO keys (digest, run_id) SELECT * FROM unnest($1::text[], $2::text[])
       ON CONFLICT (digest) DO UPDATE SET run_id = excluded.run_id, expires_at = NULL WHERE keys.expires_at <= $3`,
      [texts(ordered), texts(ordered.map((digest) => wanted.get(digest))), transaction.now],
    ),
    transaction.rows<{ digest: string; run_id: string }>(
      'SELECT digest, run_id FROM keys WHERE digest = ANY ($1::text[])',
      [texts(ordered)],
    ),
  ]);
  for (const { digest, run_id } of holders) wanted.set(digest, run_id);
  return digests.map((digest) => wanted.get(digest) as string);
}

/** A run that completed keeps its key for its window. Any other lets go at once. */
export async function releaseKeys(
  transaction: Transaction,
  finished: readonly { id: string; completed: boolean }[],
): Promise<void> {
  const ids = texts(finished.map(({ id }) => id));
  await Promise.all([
    transaction.rows(
      `SELECT FROM keys WHERE digest = ANY (ARRAY(SELECT digest FROM keys WHERE run_id = ANY ($1::text[])))
       ORDER BY digest FOR UPDATE`,
      [ids],
    ),
    transaction.rows(
      `UPDATE keys
       SET expires_at = CASE WHEN completed THEN $3 + (SELECT keep_key_ms FROM runs WHERE id = run_id) ELSE 0 END
       FROM unnest($1::text[], $2::bool[]) finished (run, completed) WHERE run_id = run AND run_id = ANY ($1)`,
      [ids, flags(finished.map(({ completed }) => completed)), transaction.now],
    ),
  ]);
}
