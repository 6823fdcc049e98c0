// The writes that need no claim. Each is described at its method in `Store`.
import type { DefinitionChange, NewEvent, NewRun } from '../contract.js';
import { announce } from './changes.js';
import { type Changeset, hasMessage, type Row } from './changeset.js';
import { texts } from './columns.js';
import type { Transaction } from './database.js';
import { type Keyed, takeKeys } from './keys.js';

const CANCEL_TRIES = 100;

export async function add(changes: Changeset, runs: readonly NewRun[]): Promise<string[]> {
  const holders = await keyHolders(
    changes.transaction,
    runs.filter((run): run is NewRun & Keyed => run.key !== undefined),
  );
  const ids = runs.map(({ id }) => holders.get(id) ?? id);
  await changes.create(runs.filter(({ id }, index) => ids[index] === id));
  return ids;
}

async function keyHolders(transaction: Transaction, keyed: readonly Keyed[]): Promise<Map<string, string>> {
  if (keyed.length === 0) return new Map();
  // A call that is repeated after an outage must not take back a key that its run has since let go of.
  const known = await transaction.rows<{ id: string }>('SELECT id FROM runs WHERE id = ANY ($1::text[])', [
    texts(keyed.map(({ id }) => id)),
  ]);
  const existing = new Set(known.map(({ id }) => id));
  const fresh = keyed.filter(({ id }) => !existing.has(id));
  const holders = await takeKeys(transaction, fresh);
  return new Map(fresh.map(({ id }, index) => [id, holders[index]]));
}

export interface Post {
  id: string;
  events: readonly NewEvent[];
}

export async function post(changes: Changeset, posts: readonly Post[]): Promise<boolean[]> {
  await changes.lock(posts.map(({ id }) => id));
  return posts.map(({ id, events }) => changes.post(id, events));
}

export async function cancel(changes: Changeset, id: string): Promise<boolean> {
  const { queue, transaction } = changes;
  // An ack or the end of a lease may replace the message between the read and the removal.
  for (let tries = 0; tries < CANCEL_TRIES; tries++) {
    const [job] = await changes.peek([id]);
    if (job?.kind !== 'job' || !hasMessage(job)) return false;
    await changes.lock(job.parentId === null ? [] : [job.parentId]);
    if ((await queue.remove(transaction, [job])).size === 0) continue;
    changes.finish(job, 'cancelled');
    return true;
  }
  throw new Error(`job ${id} is unfinished, but its message is not in pg-boss`);
}

export async function revive(changes: Changeset, id: string, ledger: Uint8Array): Promise<boolean> {
  const row = await lockDeadLetter(changes, id);
  if (!row) return false;
  const { transaction } = changes;
  if (row.keyed) {
    await takeKeys(
      transaction,
      await transaction.rows<Keyed>('SELECT id, kind, name, key FROM runs WHERE id = $1', [id]),
    );
  }
  Object.assign(row, { state: 'pending', dead: false, finishedAt: null, outcome: null, ledger });
  changes.enqueue(row, transaction.now);
  return true;
}

export async function discard(changes: Changeset, id: string): Promise<boolean> {
  const row = await lockDeadLetter(changes, id);
  if (!row) return false;
  if (row.kind === 'step') {
    changes.report(row, 'discarded');
    changes.delete(row);
  } else {
    row.dead = false;
    changes.save(row);
  }
  return true;
}

async function lockDeadLetter(changes: Changeset, id: string): Promise<Row | undefined> {
  const [letter] = await changes.transaction.rows<{ parent_id: string | null }>(
    'SELECT parent_id FROM runs WHERE id = $1 AND dead',
    [id],
  );
  if (!letter) return undefined;
  await changes.lock([id, letter.parent_id ?? id]);
  const row = changes.locked(id);
  return row?.dead ? row : undefined;
}

export async function define(changes: Changeset, change: DefinitionChange): Promise<boolean> {
  const swapped = await changes.transaction.rows(...swapStatement(change));
  if (swapped.length === 0) return false;
  await add(changes, change.runs ?? []);
  await announce(changes.transaction, { definitions: true });
  return true;
}

/** A statement that gives a row if, and only if, the definition had the expected version. */
function swapStatement({ name, version, value }: DefinitionChange): [string, unknown[]] {
  if (version === 0) {
    return value
      ? ['INSERT INTO definitions (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING name', [name, value]]
      : ['SELECT WHERE NOT EXISTS (SELECT FROM definitions WHERE name = $1)', [name]];
  }
  const matching = 'WHERE name = $1 AND version = $2 RETURNING name';
  return value
    ? [`UPDATE definitions SET version = DEFAULT, value = $3 ${matching}`, [name, version, value]]
    : [`DELETE FROM definitions ${matching}`, [name, version]];
}

export async function prune(transaction: Transaction, olderThanMs: number, limit: number): Promise<number> {
  const pruned = await transaction.rows<{ id: string }>(
    `DELETE FROM runs WHERE id = ANY (ARRAY(
       SELECT id FROM runs WHERE finished_at <= $1 AND NOT dead
         AND NOT EXISTS (SELECT FROM keys WHERE run_id = id AND expires_at > $2 OFFSET 0)
       ORDER BY finished_at LIMIT $3 FOR UPDATE SKIP LOCKED
     )) RETURNING id`,
    [Math.max(Math.floor(transaction.now - olderThanMs), -1), transaction.now, limit],
  );
  if (pruned.length === 0) return 0;
  // Statements of their own, so that they see an event that a child committed just before its parent was locked.
  const ids = texts(pruned.map(({ id }) => id));
  await Promise.all([
    transaction.rows('DELETE FROM events WHERE run_id = ANY ($1::text[])', [ids]),
    transaction.rows('DELETE FROM keys WHERE run_id = ANY ($1::text[])', [ids]),
  ]);
  return pruned.length;
}
