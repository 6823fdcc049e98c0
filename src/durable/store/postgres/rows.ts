// A run as the store's writes see it: the few columns that they need, in memory.
import type { NewRun, RunKind, RunState } from '../contract.js';
import { blobs, flags, numbers, texts } from './columns.js';
import type { Writer } from './database.js';
import { newId } from './ids.js';
import { type Address, type NewMessage, rankOf } from './queue.js';
import { queueFor, type Routing, stemOf } from './queue-names.js';

/** What does not change while a run is claimed, except by that claim's acks. */
export interface Identity extends Routing {
  id: string;
  kind: RunKind;
  priority: number;
  keyed: boolean;
  bytes: number;
  affinity: string | null;
  parentId: string | null;
  parentRef: string | null;
}

/** A run as a transaction will leave it. */
export interface Row extends Identity {
  queue: string;
  state: RunState;
  dead: boolean;
  finishedAt: number | null;
  message: string | null;
  dueAt: number | null;
  lastSeq: number;
  wakes: number;
  /** These are set only to replace what is stored. */
  attemptState?: Uint8Array;
  outcome?: Uint8Array;
  progress?: Uint8Array;
}

export const IDENTITY_COLUMNS = `id, kind, priority, key IS NOT NULL AS keyed, octet_length(input) AS bytes, affinity,
  limit_key AS "limitKey", version, generation, parent_id AS "parentId", parent_ref AS "parentRef",
  parent_generation AS "parentGeneration"`;
export const ROW_COLUMNS = `${IDENTITY_COLUMNS}, queue, state, dead, finished_at AS "finishedAt", message, due_at AS "dueAt",
  last_seq AS "lastSeq", wakes`;

/** PostgreSQL cannot read a later year as JavaScript prints it. */
const LATEST_DUE_AT = Date.UTC(9999, 0);

export function hasMessage<Found extends Row>(row: Found): row is Found & Address {
  return row.message !== null;
}

/** The row of a job or step that is waiting or claimed, which is all the same to the table. */
export function pendingRow(run: Identity, { queue, message }: Address, dueAt: number): Row {
  return {
    id: run.id,
    kind: run.kind,
    priority: run.priority,
    keyed: run.keyed,
    bytes: run.bytes,
    affinity: run.affinity,
    limitKey: run.limitKey,
    version: run.version,
    generation: run.generation,
    parentId: run.parentId,
    parentRef: run.parentRef,
    parentGeneration: run.parentGeneration,
    queue,
    state: 'pending',
    dead: false,
    finishedAt: null,
    message,
    dueAt,
    lastSeq: 0,
    wakes: 0,
  };
}

export function newRow(run: NewRun, limitKey: string | null, now: number): Row {
  const { id, kind, name, group, priority, key, input, parent, affinity = null, delayMs = 0, runAt = 0 } = run;
  const identity: Identity = {
    id,
    kind,
    priority,
    keyed: key !== undefined,
    bytes: input.byteLength,
    affinity,
    limitKey,
    version: null,
    generation: 0,
    parentId: parent?.id ?? null,
    parentRef: parent?.ref ?? null,
    parentGeneration: parent?.generation ?? 0,
  };
  const dueAt = clampDueAt(Math.max(now + delayMs, runAt), now);
  const queue = queueFor(stemOf(kind, name, group), identity, dueAt - now);
  return pendingRow(identity, { queue, message: newId() }, dueAt);
}

/** The message that a row names. */
export function messageOf(
  { id, queue, message, dueAt, bytes, priority, affinity, limitKey }: Row,
  front = false,
): NewMessage {
  const rank = rankOf(priority, front);
  return { run: id, queue, message: message as string, dueAt: dueAt as number, bytes, rank, affinity, limitKey };
}

/** Stores what a transaction has made of these rows. */
export function updateRuns(writer: Writer, rows: readonly Row[]): void {
  writer.write(
    `UPDATE runs SET state = next.state, dead = next.dead, finished_at = next.finished_at, message = next.message::uuid,
       unsent = false, queue = next.queue, due_at = next.due_at, last_seq = next.last_seq, wakes = next.wakes,
       version = next.version, ledger = coalesce(next.ledger, runs.ledger),
       outcome = coalesce(next.outcome, runs.outcome), progress = coalesce(next.progress, runs.progress)
     FROM unnest($1::text[], $2::text[], $3::bool[], $4::float8[], $5::text[], $6::text[], $7::float8[], $8::float8[],
       $9::float8[], $10::float8[], $11::bytea[], $12::bytea[], $13::bytea[])
       next (id, state, dead, finished_at, message, queue, due_at, last_seq, wakes, version, ledger, outcome, progress)
     WHERE runs.id = next.id`,
    [
      texts(rows.map((row) => row.id)),
      texts(rows.map((row) => row.state)),
      flags(rows.map((row) => row.dead)),
      numbers(rows.map((row) => row.finishedAt)),
      texts(rows.map((row) => row.message)),
      texts(rows.map((row) => row.queue)),
      numbers(rows.map((row) => row.dueAt)),
      numbers(rows.map((row) => row.lastSeq)),
      numbers(rows.map((row) => row.wakes)),
      numbers(rows.map((row) => row.version)),
      blobs(rows.map((row) => row.attemptState)),
      blobs(rows.map((row) => row.outcome)),
      blobs(rows.map((row) => row.progress)),
    ],
  );
}

export function clampDueAt(dueAt: number, now: number): number {
  return Math.min(Math.max(Math.ceil(dueAt), now), LATEST_DUE_AT);
}
