// The writes that need no claim. Each is described at its method in `Store`.
import { type DefinitionChange, isFinal, type NewEvent, type PostGuard, type Retry } from '../contract.js';
import { keyIsHeld } from '../held-key.js';
import type { Changeset } from './changeset.js';
import { texts } from './columns.js';
import type { Transaction } from './database.js';
import { retakeKey } from './keys.js';
import { lockStranded } from './repair.js';
import { hasMessage, type Row } from './rows.js';

const CANCEL_TRIES = 100;

export interface Post {
  id: string;
  events: readonly NewEvent[];
  guard?: PostGuard;
}

export async function post(changes: Changeset, posts: readonly Post[]): Promise<boolean[]> {
  await changes.lock(posts.map(({ id }) => id));
  const posted: boolean[] = [];
  for (const { id, events, guard } of posts) {
    posted.push((!guard || (await guardHolds(changes, id, guard))) && changes.post(id, events));
  }
  return posted;
}

async function guardHolds(changes: Changeset, id: string, guard: PostGuard): Promise<boolean> {
  const instance = changes.locked(id);
  return instance?.generation === guard.generation && (await changes.events(instance, guard)).length === 0;
}

export async function cancel(changes: Changeset, id: string): Promise<boolean> {
  const { queue, transaction } = changes;
  // An ack or the end of a lease may replace the message between the read and the removal.
  for (let tries = 0; tries < CANCEL_TRIES; tries++) {
    const [job] = await changes.peek([id]);
    if (job?.kind !== 'job' || isFinal(job.state)) return false;
    await changes.lock(job.parentId === null ? [] : [job.parentId]);
    const removed = hasMessage(job) && (await queue.remove(transaction, [job])).size > 0;
    const [guarded] = removed ? [job] : await lockStranded(changes, [id]);
    if (!guarded) continue;
    changes.finish(guarded, 'cancelled');
    return true;
  }
  throw new Error(`the message of job ${id} was replaced ${CANCEL_TRIES} times while it was being cancelled`);
}

export async function revive(
  changes: Changeset,
  id: string,
  attemptState: Uint8Array,
  needsKey: boolean,
): Promise<boolean> {
  const row = await lockDeadLetter(changes, id);
  if (!row) return false;
  const rival = await retakeKey(changes.transaction, row);
  if (rival && needsKey) return false;
  changes.reopen(row, attemptState);
  return true;
}

export async function retry(changes: Changeset, retries: readonly Retry[]): Promise<boolean> {
  const ids = retries.map(({ id }) => id);
  // Only a finished run may be locked, because an ack locks a job's message first and its row second.
  if ((await changes.peek(ids)).some(({ state }) => state !== 'failed')) return false;
  await changes.lock(ids);
  const rows = retries.flatMap(({ id, lastSeq }) => {
    const row = changes.locked(id);
    return row?.state === 'failed' && row.kind !== 'step' && (lastSeq ?? row.lastSeq) === row.lastSeq ? row : [];
  });
  if (rows.length < retries.length) return false;
  for (const [index, { id, attemptState, events = [] }] of retries.entries()) {
    const rival = await retakeKey(changes.transaction, rows[index]);
    if (rival) throw keyIsHeld(id, rival);
    if (rows[index].kind === 'workflow') changes.append(rows[index], events);
    changes.reopen(rows[index], attemptState);
  }
  return true;
}

export async function pause(changes: Changeset, task: string, paused: boolean): Promise<boolean> {
  const changed = await changes.transaction.rows(
    paused
      ? 'INSERT INTO paused_tasks VALUES ($1) ON CONFLICT DO NOTHING RETURNING name'
      : 'DELETE FROM paused_tasks WHERE name = $1 RETURNING name',
    [task],
  );
  if (changed.length === 0) return false;
  changes.news.definitions = true;
  changes.news.work = !paused;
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
  await changes.add(change.runs ?? [], 'adopt');
  changes.news.definitions = true;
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
  await transaction.begun;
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
  transaction.write('DELETE FROM events WHERE run_id = ANY ($1::text[])', [ids]);
  transaction.write('DELETE FROM keys WHERE run_id = ANY ($1::text[])', [ids]);
  return pruned.length;
}
