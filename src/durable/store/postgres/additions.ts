// Inserts new runs. These statements also run in a caller's transaction, whose settings are the caller's, so they name
// their schema and give only text.
import type { NewRun } from '../contract.js';
import { blobs, flags, numbers, texts } from './columns.js';
import type { Transaction, Writer } from './database.js';
import { keyDigest, keyHolders, takeKeysSql } from './keys.js';
import { limitsFor, type StoredLimit } from './limits.js';
import { newRow, type Row } from './rows.js';

/** A run that is about to be inserted. */
export interface Addition {
  run: NewRun;
  row: Row;
  limit: StoredLimit | undefined;
  digest: string | undefined;
}

export interface AddOptions {
  onConflict: 'refuse' | 'adopt';
  /** Whether to wait for other transactions that bring a limit into use. */
  exclusive: boolean;
  /** Sees the rows before they are written. One whose `message` it clears is left for upkeep to send. */
  inspect?(rows: readonly Row[]): Promise<void>;
}

interface Column {
  name: string;
  type: string;
  encode(additions: readonly Addition[]): Buffer;
}

const COLUMNS = [
  column('id', 'text', texts, ({ run }) => run.id),
  column('kind', 'text', texts, ({ run }) => run.kind),
  column('name', 'text', texts, ({ run }) => run.name),
  column('priority', 'float8', numbers, ({ run }) => run.priority),
  column('group_name', 'text', texts, ({ run }) => run.group),
  column('key', 'text', texts, ({ run }) => run.key),
  column('keep_key_ms', 'float8', numbers, ({ run }) => run.keepKeyMs),
  column('affinity', 'text', texts, ({ run }) => run.affinity),
  column('input', 'bytea', blobs, ({ run }) => run.input),
  column('options', 'bytea', blobs, ({ run }) => run.options),
  column('parent_id', 'text', texts, ({ row }) => row.parentId),
  column('parent_ref', 'text', texts, ({ row }) => row.parentRef),
  column('parent_generation', 'float8', numbers, ({ row }) => row.parentGeneration),
  column('queue', 'text', texts, ({ row }) => row.queue),
  column('due_at', 'float8', numbers, ({ row }) => row.dueAt),
  column('message', 'text[]::uuid', texts, ({ row }) => row.message),
  column('unsent', 'bool', flags, ({ row }) => row.message === null),
  column('limit_key', 'text', texts, ({ row }) => row.limitKey),
  column('limit_numbers', 'text', texts, ({ limit }) => limit?.limitNumbers),
];
const NAMES = COLUMNS.map(({ name }) => name).join(', ');
const ARRAYS = COLUMNS.map(({ type }, index) => `$${index + 2}::${type}[]`).join(', ');
/** SQL for what an INSERT adds. It takes the values of `parametersOf`. */
const NEW_ROWS = `(${NAMES}, state, created_at) SELECT *, 'pending', $1::bigint FROM unnest(${ARRAYS}) new (${NAMES})`;
const INSERT_UNKEYED = `INSERT INTO runs ${NEW_ROWS} ON CONFLICT DO NOTHING`;

/** As `Store.add`, but for the messages: it gives the rows that need one, too. */
export async function addRuns(
  transaction: Transaction,
  runs: readonly NewRun[],
  options: AddOptions,
): Promise<{ ids: string[]; created: Row[] }> {
  await transaction.begun;
  const digests = new Map(
    runs.flatMap((run) => (run.key === undefined ? [] : [[run.id, keyDigest({ ...run, key: run.key })] as const])),
  );
  const [existing, holders] = await Promise.all([
    // A call that is repeated after an outage must not take back a key that its run has since let go of.
    existingIds(transaction, [...digests.keys()]),
    keyHolders(transaction, [...digests.values()]),
  ]);
  for (const id of existing) digests.delete(id);
  // Of two runs that want one free key, the first has it.
  for (const [id, digest] of digests) if (!holders.has(digest)) holders.set(digest, id);
  const idOf = ({ id }: NewRun): string => holders.get(digests.get(id) as string) ?? id;

  const wanted = runs.filter((run) => idOf(run) === run.id && !existing.has(run.id));
  const additions = await additionsOf(transaction, wanted, options, digests);
  await options.inspect?.(additions.map(({ row }) => row));
  const inserted = new Set(await insertRuns(transaction, additions));
  const created = additions.flatMap(({ row }) => (inserted.delete(row.id) ? row : []));

  if (created.length < additions.length) {
    // Another transaction may have taken a key since it was read.
    const contested = additions.flatMap(({ digest }) => digest ?? []);
    for (const [digest, id] of await keyHolders(transaction, contested)) holders.set(digest, id);
  }
  return { ids: runs.map(idOf), created };
}

export async function additionsOf(
  transaction: Transaction,
  runs: readonly NewRun[],
  options: AddOptions,
  digests?: ReadonlyMap<string, string>,
): Promise<Addition[]> {
  const limits = await limitsFor(transaction, runs, options);
  return runs.map((run) => {
    const limit = limits.get(run.id);
    return { run, limit, digest: digests?.get(run.id), row: newRow(run, limit?.limitKey ?? null, transaction.now) };
  });
}

/** Inserts runs that have new ids and no keys, within one of the store's own transactions. */
export function insertUnkeyedRuns(writer: Writer, additions: readonly Addition[], now: number): void {
  if (additions.length > 0) writer.write(INSERT_UNKEYED, parametersOf(additions, now));
}

/** Inserts the runs whose id is new and whose key is free, in one statement with their keys, and gives their ids. */
async function insertRuns(transaction: Transaction, additions: readonly Addition[]): Promise<string[]> {
  if (additions.length === 0) return [];
  const { schema, stillOpen, now } = transaction;
  const keyed = additions.filter(({ digest }) => digest !== undefined);
  const insert = (condition: string): string =>
    `INSERT INTO "${schema}".runs ${NEW_ROWS} WHERE ${condition} ON CONFLICT DO NOTHING RETURNING id`;
  const values = parametersOf(additions, now);

  let text = insert(stillOpen);
  if (keyed.length > 0) {
    const digests = values.push(texts(keyed.map(({ digest }) => digest)));
    const ids = values.push(texts(keyed.map(({ run }) => run.id)));
    const wanted = `SELECT * FROM unnest($${digests}::text[], $${ids}::text[]) WHERE ${stillOpen}`;
    text = `WITH taken AS (${takeKeysSql(schema, wanted, '$1::bigint')})
      ${insert(`${stillOpen} AND (key IS NULL OR id IN (SELECT run_id FROM taken))`)}`;
  }
  return (await transaction.rows<{ id: string }>(text, values)).map(({ id }) => id);
}

function parametersOf(additions: readonly Addition[], now: number): unknown[] {
  return [now, ...COLUMNS.map(({ encode }) => encode(additions))];
}

function column<T>(
  name: string,
  type: string,
  array: (values: T[]) => Buffer,
  pick: (addition: Addition) => T,
): Column {
  return { name, type, encode: (additions) => array(additions.map(pick)) };
}

async function existingIds(transaction: Transaction, ids: readonly string[]): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const rows = await transaction.rows<{ id: string }>(
    `SELECT id FROM "${transaction.schema}".runs WHERE id = ANY ($1::text[])`,
    [texts(ids)],
  );
  return new Set(rows.map(({ id }) => id));
}
