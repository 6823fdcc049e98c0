import type { Ack, DefinitionChange, NewEvent, NewRun, Next } from '../contract.js';
import type { Claims, Held } from './claims.js';
import type { Connection } from './driver.js';
import { idOf, NO_ROW, rowOf } from './ids.js';
import { AMONG, COMPLETED, HEAD_COLUMNS, type Head, JOB, PENDING, STEP, WORKFLOW } from './rows.js';
import { KINDS, STATES, UNTIL_FINISHED } from './schema.js';
import type { Transaction } from './transaction.js';

const MAX_INLINE_INPUT_BYTES = 512;
const UNCLAIM = 'claimed = 0, lost = 0, ledger = coalesce(?, ledger)';
// Built once: statements are found by their text, and these two run for every job.
const INSERT_RUN = `INSERT INTO runs (id, kind, name, state, created_at, due, grp, rank, key, keep_key_ms, key_until, parent_id, parent_ref, options, input)
  VALUES (?, ?, ?, ${PENDING}, ?, ?, ?, ?, ?8, ?, iif(?8 IS NULL, NULL, ${UNTIL_FINISHED}), ?, ?, ?, ?) ON CONFLICT DO NOTHING`;
const FINISH_RUN = `UPDATE runs SET ${UNCLAIM}, due = NULL, state = ?2, finished_at = ?3, dead = ?, outcome = ?,
    key_until = iif(?2 = ${COMPLETED} AND key_until IS NOT NULL, ?3 + keep_key_ms, NULL)
  WHERE id = ?`;

/** The changes that one transaction can make to runs, logs and definitions. */
export class Writes {
  readonly #connection: Connection;
  readonly #tag: string;
  readonly #claims: Claims;
  readonly #transaction: Transaction;

  constructor(connection: Connection, tag: string, claims: Claims, transaction: Transaction) {
    this.#connection = connection;
    this.#tag = tag;
    this.#claims = claims;
    this.#transaction = transaction;
  }

  add(run: NewRun): string {
    const transaction = this.#transaction;
    const { now } = transaction;
    const row = rowOf(run.id, this.#tag);
    if (row === NO_ROW) throw new Error(`${run.id} is not an id of this store`);
    const kind = KINDS.indexOf(run.kind);
    const holder = run.key === undefined ? undefined : this.#holderOf(run.key, kind, run.name);
    if (holder !== undefined) return idOf(holder, this.#tag);
    const inline = run.input.length <= MAX_INLINE_INPUT_BYTES;
    const due = Math.max(now + (run.delayMs ?? 0), run.runAt ?? 0);
    const added = this.#connection.run(INSERT_RUN, [
      row,
      kind,
      run.name,
      now,
      due,
      run.group ?? '',
      0 - run.priority,
      run.key ?? null,
      run.keepKeyMs ?? null,
      run.parent ? rowOf(run.parent.id, this.#tag) : null,
      run.parent?.ref ?? null,
      run.options ?? null,
      inline ? run.input : null,
    ]);
    if (added === 0) return run.id;
    if (!inline) this.#connection.run('INSERT INTO large_inputs VALUES (?, ?)', [row, run.input]);
    transaction.count(kind, run.name, PENDING, 1);
    transaction.lastId = Math.max(transaction.lastId, row);
    transaction.madeWork = true;
    return run.id;
  }

  ack(ack: Ack): boolean {
    const held = this.#claims.holding(ack);
    if (!held) return false;
    for (const counter of ack.count ?? []) this.#transaction.raise(counter);
    if (ack.events) this.#append(held.id, ack.events);
    for (const run of ack.runs ?? []) this.add(run);
    for (const id of ack.withdraw ?? []) {
      const step = this.#head(id, `kind = ${STEP} AND state = ${PENDING} AND ledger IS NULL AND lost = 0`);
      if (step) this.#finish(step, { to: 'finish', state: 'cancelled' }, null);
    }
    for (const { id, event } of ack.posts ?? []) this.post(id, [event]);
    this.#advance(held, ack.next, ack.ledger ?? null);
    return true;
  }

  post(id: string, events: readonly NewEvent[]): boolean {
    const instance = this.#head(id, `kind = ${WORKFLOW} AND state < ${COMPLETED}`);
    if (!instance) return false;
    this.#append(instance.id, events);
    this.#wake(instance.id);
    return true;
  }

  cancel(id: string): boolean {
    const job = this.#head(id, `kind = ${JOB} AND state < ${COMPLETED}`);
    if (job) this.#finish(job, { to: 'finish', state: 'cancelled' }, null);
    return job !== undefined;
  }

  revive(id: string, ledger: Uint8Array): boolean {
    const letter = this.#head(id, 'dead = 1');
    if (!letter) return false;
    const { now } = this.#transaction;
    this.#connection.run(
      `UPDATE runs SET state = ${PENDING}, dead = 0, finished_at = NULL, outcome = NULL, ledger = ?, due = ?2,
         key_until = iif(key IS NULL OR EXISTS (
           SELECT 1 FROM runs AS other
           WHERE other.key = runs.key AND other.kind = runs.kind AND other.name = runs.name AND other.key_until > ?2
         ), NULL, ${UNTIL_FINISHED})
       WHERE id = ?`,
      [ledger, now, letter.id],
    );
    this.#recount(letter, PENDING);
    this.#transaction.madeWork = true;
    return true;
  }

  discard(id: string): boolean {
    const letter = this.#head(id, 'dead = 1');
    if (!letter) return false;
    if (letter.kind === STEP) {
      this.#delete([letter]);
      this.#tellParent(letter, 'discarded', undefined);
    } else {
      this.#connection.run('UPDATE runs SET dead = 0 WHERE id = ?', [letter.id]);
    }
    return true;
  }

  define({ name, version, value, runs = [] }: DefinitionChange): boolean {
    const connection = this.#connection;
    const [current] = connection.all<{ version: number }>('SELECT version FROM definitions WHERE name = ?', [name]);
    if ((current?.version ?? 0) !== version) return false;
    if (value) {
      connection.run('UPDATE store SET last_version = last_version + 1', []);
      connection.run('REPLACE INTO definitions SELECT ?, last_version, ? FROM store', [name, value]);
    } else {
      connection.run('DELETE FROM definitions WHERE name = ?', [name]);
    }
    for (const run of runs) this.add(run);
    this.#transaction.changedDefinitions = true;
    return true;
  }

  prune(olderThanMs: number, limit: number): number {
    const { now } = this.#transaction;
    const old = this.#connection.all<Head>(
      `SELECT ${HEAD_COLUMNS} FROM runs INDEXED BY runs_finished
       WHERE finished_at <= ? AND dead = 0 AND coalesce(key_until, 0) <= ? LIMIT ?`,
      [now - olderThanMs, now, limit],
    );
    this.#delete(old);
    return old.length;
  }

  #head(id: string, condition: string): Head | undefined {
    const sql = `SELECT ${HEAD_COLUMNS} FROM runs WHERE id = ? AND ${condition}`;
    return this.#connection.all<Head>(sql, [rowOf(id, this.#tag)])[0];
  }

  #holderOf(key: string, kind: number, name: string): number | undefined {
    return this.#connection.all<{ id: number }>(
      'SELECT id FROM runs INDEXED BY runs_by_key WHERE key = ? AND kind = ? AND name = ? AND key_until > ? LIMIT 1',
      [key, kind, name, this.#transaction.now],
    )[0]?.id;
  }

  #recount({ kind, name, state }: Head, newState: number): void {
    this.#transaction.count(kind, name, state, -1);
    this.#transaction.count(kind, name, newState, 1);
  }

  #advance(held: Held, next: Next, ledger: Uint8Array | null): void {
    if (next.to === 'hold') {
      this.#connection.run('UPDATE runs SET ledger = coalesce(?, ledger) WHERE id = ?', [ledger, held.id]);
      return;
    }
    if (next.to === 'finish') {
      this.#finish(held, next, ledger);
      return;
    }
    const state = next.to === 'requeue' ? PENDING : STATES.indexOf(next.state);
    const at = held.woken ? this.#transaction.now : (next.at ?? null);
    // A requeued message without a time keeps the one that it had, and so its place.
    const due = next.to === 'requeue' ? 'coalesce(?, due)' : '?';
    this.#connection.run(`UPDATE runs SET ${UNCLAIM}, state = ?, due = ${due} WHERE id = ?`, [
      ledger,
      state,
      at,
      held.id,
    ]);
    this.#recount(held, state);
    this.#claims.end(this.#transaction, held.id);
    if (next.to === 'requeue' || at !== null) this.#transaction.madeWork = true;
  }

  #finish(run: Head, { state: name, outcome, dead }: Next & { to: 'finish' }, ledger: Uint8Array | null): void {
    const state = STATES.indexOf(name);
    if (run.kind === STEP && !dead) {
      this.#delete([run]);
    } else {
      this.#connection.run(FINISH_RUN, [ledger, state, this.#transaction.now, dead ? 1 : 0, outcome ?? null, run.id]);
      this.#recount(run, state);
    }
    this.#claims.end(this.#transaction, run.id);
    if (run.kind !== STEP) this.#transaction.finished.push(idOf(run.id, this.#tag));
    this.#tellParent(run, name, outcome);
  }

  #tellParent({ parent_id: row, parent_ref: ref }: Head, type: string, data: Uint8Array | undefined): void {
    if (row === null || ref === null) return;
    const [parent] = this.#connection.all<{ state: number }>('SELECT state FROM runs WHERE id = ?', [row]);
    if (!parent) return;
    this.#append(row, [{ type, ref, data }]);
    if (parent.state < COMPLETED) this.#wake(row);
  }

  #append(row: number, events: readonly NewEvent[]): void {
    for (const { type, ref, data } of events) {
      this.#connection.run(
        'INSERT INTO events VALUES (?1, coalesce((SELECT max(seq) FROM events WHERE run_id = ?1), 0) + 1, ?, ?, ?, ?)',
        [row, this.#transaction.now, type, ref, data ?? null],
      );
    }
  }

  #wake(row: number): void {
    const held = this.#claims.on(row);
    if (held) {
      // Not taken back on a rollback: one turn too many is harmless.
      held.woken = true;
      return;
    }
    const { now } = this.#transaction;
    this.#connection.run('UPDATE runs SET due = ?1 WHERE id = ? AND (due IS NULL OR due > ?1)', [now, row]);
    this.#transaction.madeWork = true;
  }

  #delete(runs: readonly Head[]): void {
    const rows = [JSON.stringify(runs.map((run) => run.id))];
    this.#connection.run(`DELETE FROM runs WHERE id ${AMONG}`, rows);
    this.#connection.run(`DELETE FROM large_inputs WHERE id ${AMONG}`, rows);
    if (runs.some((run) => run.kind === WORKFLOW))
      this.#connection.run(`DELETE FROM events WHERE run_id ${AMONG}`, rows);
    for (const { kind, name, state } of runs) this.#transaction.count(kind, name, state, -1);
  }
}
