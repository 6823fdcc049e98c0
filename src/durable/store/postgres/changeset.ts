// The writes of one transaction. They are gathered in memory and sent together, so that a batch of any size costs a fixed
// number of statements.
//
// Before a run is changed it must be guarded. An instance or a finished run is guarded by `lock`. An unfinished job or
// step is guarded by its message, which the transaction has deleted or touched. Locks are taken in that order: rows by
// id, then messages, then keys.
import { type EventFilter, type FinalState, isFinal, type NewEvent, type NewRun, type Next } from '../contract.js';
import { type Addition, type AddOptions, additionsOf, addRuns, insertUnkeyedRuns } from './additions.js';
import { announce, type News } from './changes.js';
import { numbers, texts } from './columns.js';
import type { Transaction, Writer } from './database.js';
import { newId } from './ids.js';
import { JoinedWrites } from './joined-writes.js';
import { releaseKeys } from './keys.js';
import { numbersInForce } from './limits.js';
import { PendingEvents } from './logs.js';
import type { NewMessage, Queue } from './queue.js';
import { queueFor } from './queue-names.js';
import { clampDueAt, hasMessage, messageOf, ROW_COLUMNS, type Row, updateRuns } from './rows.js';

export class Changeset {
  readonly transaction: Transaction;
  readonly queue: Queue;
  /** What the transaction will announce. It is complete after `flush`. */
  readonly news: News = {};
  readonly #locked = new Map<string, Row>();
  readonly #prepared = new Map<string, Addition>();
  readonly #created: Addition[] = [];
  readonly #changed = new Set<Row>();
  readonly #deleted: string[] = [];
  readonly #finished: Row[] = [];
  readonly #events: PendingEvents;
  /** The messages to send, by their runs' ids. */
  readonly #messages = new Map<string, NewMessage>();
  /** Those of them that this process claims as it sends them. */
  readonly #claimed: NewMessage[] = [];
  /** Instances that were woken while their message was not yet due. */
  readonly #wokenEarly = new Set<Row>();
  readonly #counts = new Map<string, number>();

  constructor(transaction: Transaction, queue: Queue) {
    this.transaction = transaction;
    this.queue = queue;
    this.#events = new PendingEvents(transaction);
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
  peek(ids: readonly string[]): Promise<(Row & { hasAttemptState: boolean })[]> {
    return this.transaction.rows(
      `SELECT ${ROW_COLUMNS}, ledger IS NOT NULL AS "hasAttemptState" FROM runs WHERE id = ANY ($1::text[])`,
      [texts(ids)],
    );
  }

  /** A run that `lock` found, or that this transaction has created. */
  locked(id: string | null): Row | undefined {
    return id === null ? undefined : this.#locked.get(id);
  }

  /** A run's parent, if that is locked and is still in the generation that started the run. */
  parentOf({ parentId, parentGeneration }: Row): Row | undefined {
    const parent = this.locked(parentId);
    return parent?.generation === parentGeneration ? parent : undefined;
  }

  /** As `Store.add`. */
  async add(runs: readonly NewRun[], onConflict: AddOptions['onConflict']): Promise<string[]> {
    const { ids, created } = await addRuns(this.transaction, runs, { onConflict, exclusive: onConflict === 'refuse' });
    for (const row of created) this.#messages.set(row.id, messageOf(row));
    return ids;
  }

  /** Reads what `create` needs to know of these runs' limits. */
  async prepare(runs: readonly NewRun[]): Promise<void> {
    const additions = await additionsOf(this.transaction, runs, { onConflict: 'adopt', exclusive: false });
    for (const addition of additions) this.#prepared.set(addition.run.id, addition);
  }

  /** Adds a step or a child that was prepared. It has a new id and no key, so the server's answer is not needed. */
  create({ id }: NewRun): void {
    const addition = this.#prepared.get(id) as Addition;
    this.#created.push(addition);
    this.#locked.set(id, addition.row);
    this.#messages.set(id, messageOf(addition.row));
  }

  /** Notes that fields of the row were assigned. */
  save(row: Row): void {
    this.#changed.add(row);
  }

  /** Gives a run a new message in place of one that is gone. */
  enqueue(row: Row, dueAt: number, front = false): void {
    const { now } = this.transaction;
    row.message = newId();
    row.dueAt = clampDueAt(dueAt, now);
    row.queue = queueFor(row.queue, row, row.dueAt - now);
    this.#wokenEarly.delete(row);
    this.#messages.set(row.id, messageOf(row, front));
    this.save(row);
  }

  /** Leaves a run without a message. One that pg-boss has must have been deleted. */
  dequeue(row: Row): void {
    row.message = row.dueAt = null;
    this.#messages.delete(row.id);
    this.#wokenEarly.delete(row);
    this.save(row);
  }

  /** Whether the run's message exists in this transaction's memory alone. */
  isUnsent(row: Row): boolean {
    return this.#messages.has(row.id);
  }

  /** Has an unsent message claimed as it is sent. */
  claim(row: Row): void {
    this.#claimed.push(this.#messages.get(row.id) as NewMessage);
  }

  append(instance: Row, events: readonly NewEvent[]): void {
    for (const event of events) this.#events.add(instance.id, ++instance.lastSeq, event);
    this.save(instance);
  }

  /** The events of a locked instance that the filter selects. */
  events(instance: Row, filter: EventFilter): Promise<NewEvent[]> {
    return this.#events.select(instance.id, filter);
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
    const parent = this.parentOf(row);
    if (!parent) return;
    const events = [{ type, ref: row.parentRef as string, data }];
    if (!this.post(parent.id, events)) this.append(parent, events);
  }

  finish(row: Row, state: FinalState, outcome?: Uint8Array, dead = false): void {
    row.state = state;
    row.dead = dead;
    row.outcome = outcome;
    row.finishedAt = this.transaction.now;
    this.dequeue(row);
    this.report(row, state, outcome);
    this.#finished.push(row);
    if (row.kind === 'step' && !dead) this.delete(row);
  }

  /** Makes a failed run, which was locked, pending again. The caller has seen to its key. */
  reopen(row: Row, attemptState: Uint8Array | undefined): void {
    const { transaction } = this;
    transaction.write(
      `UPDATE runs SET outcome = NULL, progress = NULL, ledger = $2,
         limit_numbers = coalesce(${numbersInForce(transaction.schema, 'runs.limit_key')}, limit_numbers) WHERE id = $1`,
      [row.id, attemptState],
    );
    row.state = 'pending';
    row.dead = false;
    row.finishedAt = null;
    this.enqueue(row, transaction.now);
  }

  /** Begins a locked instance's next generation, with no attempt state, progress or version. The caller enqueues it. */
  async restart(
    row: Row,
    { input, options, keep, backlog }: Next & { to: 'restart' },
    events: readonly NewEvent[],
  ): Promise<void> {
    const kept = await this.events(row, keep);
    this.#events.clear(row.id);
    if (backlog) this.#events.changeBacklog(row.id, backlog);
    this.transaction.write(
      `UPDATE runs SET generation = generation + 1, input = $2, options = coalesce($3, options), ledger = NULL,
         progress = NULL WHERE id = $1`,
      [row.id, input, options],
    );
    row.generation++;
    row.bytes = input.byteLength;
    row.lastSeq = 0;
    row.version = null;
    row.attemptState = row.progress = undefined;
    this.append(row, [...events, ...kept]);
  }

  delete(row: Row): void {
    this.#changed.delete(row);
    this.#deleted.push(row.id);
  }

  count(counter: string): void {
    this.#counts.set(counter, (this.#counts.get(counter) ?? 0) + 1);
  }

  /** Resolves when the writes are on their way, so that the commit can follow them at once. */
  async flush(): Promise<void> {
    const { transaction, queue, news } = this;
    await transaction.begun;
    const wokenEarly = [...this.#wokenEarly].filter(hasMessage);
    const removed = await queue.removeUndelivered(transaction, wokenEarly);
    for (const row of wokenEarly) if (removed.has(row.message)) this.enqueue(row, transaction.now);

    await queue.send(transaction, [...this.#messages.values()]);
    const writes = new JoinedWrites();
    // A run that this transaction also changes must be there by then.
    const revisited = this.#created.some(({ row }) => this.#changed.has(row) || row.finishedAt !== null);
    insertUnkeyedRuns(revisited ? transaction : writes, this.#created, transaction.now);
    if (this.#changed.size > 0) updateRuns(writes, [...this.#changed]);
    if (this.#deleted.length > 0) writes.write('DELETE FROM runs WHERE id = ANY ($1::text[])', [texts(this.#deleted)]);
    this.#events.insert(writes);
    if (this.#counts.size > 0) this.#insertCounts(writes);
    queue.claimSent(writes, this.#claimed);
    writes.send(transaction);
    const keyed = this.#finished
      .filter((row) => row.keyed)
      .map(({ id, state }) => ({ id, completed: state === 'completed' }));
    if (keyed.length > 0) releaseKeys(transaction, keyed);

    news.work ||= this.#messages.size > this.#claimed.length || this.#finished.some((row) => row.limitKey !== null);
    news.finished = this.#finished.filter((row) => row.kind !== 'step').map((row) => row.id);
    announce(transaction, news);
  }

  /** A claim that is under way learns of this from `wakes`, which its ack compares with what the claim saw. */
  #wake(instance: Row): void {
    const { now } = this.transaction;
    instance.wakes++;
    if (instance.dueAt === null || this.isUnsent(instance)) this.enqueue(instance, now);
    else if (instance.dueAt > now) this.#wokenEarly.add(instance);
  }

  #insertCounts(writer: Writer): void {
    writer.write('INSERT INTO counters SELECT *, $3 FROM unnest($1::text[], $2::float8[])', [
      texts([...this.#counts.keys()]),
      numbers([...this.#counts.values()]),
      this.transaction.now,
    ]);
  }
}
