import { type FinalState, isFinal, type NewEvent, type NewRun, type RunKind, type RunState } from '../contract.js';
import { announce } from './changes.js';
import { blobs, flags, numbers, texts } from './columns.js';
import type { Transaction } from './database.js';
import { newId } from './ids.js';
import { releaseKeys } from './keys.js';
import { type Address, type NewMessage, type Queue, queueForWait, queueOf, rankOf } from './queue.js';

/** What never changes about a run, as far as a write needs it. */
export interface Identity {
  id: string;
  kind: RunKind;
  priority: number;
  keyed: boolean;
  bytes: number;
  parentId: string | null;
  parentRef: string | null;
}

/** A run as this transaction will leave it. */
export interface Row extends Identity {
  queue: string;
  state: RunState;
  dead: boolean;
  finishedAt: number | null;
  message: string | null;
  dueAt: number | null;
  lastSeq: number;
  wakes: number;
  /** Set only to replace the stored one. */
  ledger?: Uint8Array;
  /** Set only to replace the stored one, which null clears. */
  outcome?: Uint8Array | null;
}

export const IDENTITY_COLUMNS = `id, kind, priority, key IS NOT NULL AS keyed, octet_length(input) AS bytes,
  parent_id AS "parentId", parent_ref AS "parentRef"`;
const ROW_COLUMNS = `${IDENTITY_COLUMNS}, queue, state, dead, finished_at AS "finishedAt", message, due_at AS "dueAt",
  last_seq AS "lastSeq", wakes`;

/** PostgreSQL cannot read a later year as JavaScript prints it. */
const LATEST_DUE_AT = Date.UTC(9999, 0);

/**
 * The writes of one transaction. They are gathered in memory and sent together, so that a batch of any size costs a
 * fixed number of statements.
 *
 * Before a run is changed it must be guarded. An instance or a finished run is guarded by `lock`. An unfinished job or
 * step is guarded by its message, which the transaction has deleted or touched. Locks are taken in that order: rows by
 * id, then messages, then keys.
 */
export class Changeset {
  readonly transaction: Transaction;
  readonly queue: Queue;
  readonly #locked = new Map<string, Row>();
  readonly #changed = new Set<Row>();
  readonly #deleted: string[] = [];
  readonly #finished: Row[] = [];
  readonly #events: (NewEvent & { id: string; seq: number })[] = [];
  /** By the run's id. */
  readonly #messages = new Map<string, NewMessage>();
  /** Instances that were woken while their message was not yet due. */
  readonly #roused = new Set<Row>();
  readonly #counts = new Map<string, number>();

  constructor(transaction: Transaction, queue: Queue) {
    this.transaction = transaction;
    this.queue = queue;
  }

  async lock(ids: readonly string[]): Promise<void> {
    if (ids.length === 0) return;
    const rows = await this.transaction.rows<Row>(
      `SELECT ${ROW_COLUMNS} FROM runs WHERE id = ANY ($1::text[]) ORDER BY id FOR UPDATE`,
      [texts(ids)],
    );
    for (const row of rows) if (!this.#locked.has(row.id)) this.#locked.set(row.id, row);
  }

  /** Reads runs without guarding them. */
  peek(ids: readonly string[]): Promise<(Row & { hasLedger: boolean })[]> {
    return this.transaction.rows(
      `SELECT ${ROW_COLUMNS}, ledger IS NOT NULL AS "hasLedger" FROM runs WHERE id = ANY ($1::text[])`,
      [texts(ids)],
    );
  }

  /** A run that `lock` found. */
  locked(id: string | null): Row | undefined {
    return id === null ? undefined : this.#locked.get(id);
  }

  /** Inserts runs, with their messages, except those whose id exists. From here on they count as locked. */
  async create(runs: readonly NewRun[]): Promise<void> {
    if (runs.length === 0) return;
    const { now } = this.transaction;
    const rows = runs.map((run) => newRow(run, now));
    const inserted = await this.transaction.rows<{ id: string }>(
      `INSERT INTO runs (id, kind, name, priority, group_name, key, keep_key_ms, parent_id, parent_ref, queue, due_at,
                         input, options, message, state, created_at)
       SELECT *, 'pending', $15 FROM unnest($1::text[], $2::text[], $3::text[], $4::float8[], $5::text[], $6::text[],
         $7::float8[], $8::text[], $9::text[], $10::text[], $11::float8[], $12::bytea[], $13::bytea[], $14::text[]::uuid[])
       ON CONFLICT DO NOTHING RETURNING id`,
      [
        texts(runs.map((run) => run.id)),
        texts(runs.map((run) => run.kind)),
        texts(runs.map((run) => run.name)),
        numbers(runs.map((run) => run.priority)),
        texts(runs.map((run) => run.group)),
        texts(runs.map((run) => run.key)),
        numbers(runs.map((run) => run.keepKeyMs)),
        texts(rows.map((row) => row.parentId)),
        texts(rows.map((row) => row.parentRef)),
        texts(rows.map((row) => row.queue)),
        numbers(rows.map((row) => row.dueAt)),
        blobs(runs.map((run) => run.input)),
        blobs(runs.map((run) => run.options)),
        texts(rows.map((row) => row.message)),
        now,
      ],
    );
    const fresh = new Set(inserted.map(({ id }) => id));
    for (const row of rows) {
      if (!fresh.delete(row.id)) continue;
      this.#locked.set(row.id, row);
      this.#plan(row, false);
    }
  }

  /** Notes that fields of the row were assigned. */
  save(row: Row): void {
    this.#changed.add(row);
  }

  /** Gives a run a new message in place of one that is gone. */
  enqueue(row: Row, dueAt: number, front = false): void {
    row.message = newId();
    row.dueAt = clampDueAt(dueAt, this.transaction.now);
    row.queue = queueForWait(row.queue, row.dueAt - this.transaction.now);
    this.#roused.delete(row);
    this.#plan(row, front);
    this.save(row);
  }

  /** Leaves a run without a message. One that pg-boss has must have been deleted. */
  dequeue(row: Row): void {
    row.message = row.dueAt = null;
    this.#messages.delete(row.id);
    this.#roused.delete(row);
    this.save(row);
  }

  /** Whether the run's message exists in this transaction's memory alone. */
  isUnsent(row: Row): boolean {
    return this.#messages.has(row.id);
  }

  append(instance: Row, events: readonly NewEvent[]): void {
    for (const event of events) this.#events.push({ ...event, id: instance.id, seq: ++instance.lastSeq });
    this.save(instance);
  }

  /** As `Store.post`, for an id that was locked. */
  post(id: string, events: readonly NewEvent[]): boolean {
    const instance = this.locked(id);
    if (instance?.kind !== 'workflow' || isFinal(instance.state)) return false;
    this.append(instance, events);
    this.#wake(instance);
    return true;
  }

  /** Tells a run's parent, which was locked, what became of the run. */
  report(row: Row, type: string, data?: Uint8Array): void {
    const parent = this.locked(row.parentId);
    if (!parent) return;
    const events = [{ type, ref: row.parentRef as string, data }];
    if (!this.post(parent.id, events)) this.append(parent, events);
  }

  finish(row: Row, state: FinalState, outcome?: Uint8Array, dead = false): void {
    Object.assign(row, { state, dead, outcome, finishedAt: this.transaction.now });
    this.dequeue(row);
    this.report(row, state, outcome);
    this.#finished.push(row);
    if (row.kind === 'step' && !dead) this.delete(row);
  }

  delete(row: Row): void {
    this.#changed.delete(row);
    this.#deleted.push(row.id);
  }

  count(counter: string): void {
    this.#counts.set(counter, (this.#counts.get(counter) ?? 0) + 1);
  }

  async flush(): Promise<void> {
    const { transaction, queue } = this;
    const roused = [...this.#roused].filter(hasMessage);
    const removed = await queue.removeUndelivered(transaction, roused);
    for (const row of roused) if (removed.has(row.message)) this.enqueue(row, transaction.now);

    const keyed = this.#finished
      .filter((row) => row.keyed)
      .map(({ id, state }) => ({ id, completed: state === 'completed' }));
    await Promise.all([
      this.#changed.size > 0 && this.#updateRuns([...this.#changed]),
      this.#deleted.length > 0 &&
        transaction.rows('DELETE FROM runs WHERE id = ANY ($1::text[])', [texts(this.#deleted)]),
      this.#events.length > 0 && this.#insertEvents(),
      this.#counts.size > 0 && this.#insertCounts(),
      keyed.length > 0 && releaseKeys(transaction, keyed),
      queue.send(transaction, [...this.#messages.values()]),
      announce(transaction, {
        work: this.#messages.size > 0,
        finished: this.#finished.filter((row) => row.kind !== 'step').map((row) => row.id),
      }),
    ]);
  }

  /** A claim that is under way learns of this from `wakes`, which its ack compares with what the claim saw. */
  #wake(instance: Row): void {
    const { now } = this.transaction;
    instance.wakes++;
    if (instance.dueAt === null || this.isUnsent(instance)) this.enqueue(instance, now);
    else if (instance.dueAt > now) this.#roused.add(instance);
  }

  #plan({ id, queue, message, dueAt, bytes, priority }: Row, front: boolean): void {
    const rank = rankOf(priority, front);
    this.#messages.set(id, { run: id, queue, message: message as string, dueAt: dueAt as number, bytes, rank });
  }

  #updateRuns(rows: readonly Row[]): Promise<unknown> {
    return this.transaction.rows(
      `UPDATE runs SET state = next.state, dead = next.dead, finished_at = next.finished_at, message = next.message::uuid,
         queue = next.queue, due_at = next.due_at, last_seq = next.last_seq, wakes = next.wakes,
         ledger = coalesce(next.ledger, runs.ledger),
         outcome = CASE WHEN next.keeps_outcome THEN runs.outcome ELSE next.outcome END
       FROM unnest($1::text[], $2::text[], $3::bool[], $4::float8[], $5::text[], $6::float8[], $7::float8[], $8::float8[],
         $9::bytea[], $10::bool[], $11::bytea[], $12::text[])
         next (id, state, dead, finished_at, message, due_at, last_seq, wakes, ledger, keeps_outcome, outcome, queue)
       WHERE runs.id = next.id`,
      [
        texts(rows.map((row) => row.id)),
        texts(rows.map((row) => row.state)),
        flags(rows.map((row) => row.dead)),
        numbers(rows.map((row) => row.finishedAt)),
        texts(rows.map((row) => row.message)),
        numbers(rows.map((row) => row.dueAt)),
        numbers(rows.map((row) => row.lastSeq)),
        numbers(rows.map((row) => row.wakes)),
        blobs(rows.map((row) => row.ledger)),
        flags(rows.map((row) => row.outcome === undefined)),
        blobs(rows.map((row) => row.outcome)),
        texts(rows.map((row) => row.queue)),
      ],
    );
  }

  /** Stamped after the instances were locked, so that times within a log do not run backwards. */
  #insertEvents(): Promise<unknown> {
    const events = this.#events;
    return this.transaction.rows(
      `INSERT INTO events (run_id, seq, type, ref, data, at)
       SELECT *, floor(extract(epoch FROM statement_timestamp()) * 1000)
       FROM unnest($1::text[], $2::float8[], $3::text[], $4::text[], $5::bytea[])`,
      [
        texts(events.map((event) => event.id)),
        numbers(events.map((event) => event.seq)),
        texts(events.map((event) => event.type)),
        texts(events.map((event) => event.ref)),
        blobs(events.map((event) => event.data)),
      ],
    );
  }

  #insertCounts(): Promise<unknown> {
    return this.transaction.rows('INSERT INTO counters SELECT *, $3 FROM unnest($1::text[], $2::float8[])', [
      texts([...this.#counts.keys()]),
      numbers([...this.#counts.values()]),
      this.transaction.now,
    ]);
  }
}

export function hasMessage<Found extends Row>(row: Found): row is Found & Address {
  return row.message !== null;
}

/** The row of a job or step that is waiting or claimed, which is all the same to the table. */
export function pendingRow(identity: Identity, { queue, message }: Address, dueAt: number): Row {
  const { id, kind, priority, keyed, bytes, parentId, parentRef } = identity;
  const state = 'pending';
  return {
    id,
    kind,
    queue,
    priority,
    keyed,
    bytes,
    parentId,
    parentRef,
    state,
    dead: false,
    finishedAt: null,
    message,
    dueAt,
    lastSeq: 0,
    wakes: 0,
  };
}

function newRow(
  { id, kind, name, group, priority, key, input, parent, delayMs = 0, runAt = 0 }: NewRun,
  now: number,
): Row {
  const identity = {
    id,
    kind,
    priority,
    keyed: key !== undefined,
    bytes: input.byteLength,
    parentId: parent?.id ?? null,
    parentRef: parent?.ref ?? null,
  };
  const dueAt = clampDueAt(Math.max(now + delayMs, runAt), now);
  return pendingRow(
    identity,
    { queue: queueForWait(queueOf(kind, name, group), dueAt - now), message: newId() },
    dueAt,
  );
}

function clampDueAt(dueAt: number, now: number): number {
  return Math.min(Math.max(Math.ceil(dueAt), now), LATEST_DUE_AT);
}
