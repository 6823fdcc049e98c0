// The changes in a run's life, within one transaction: it is added, woken, suspended, finished, reopened and deleted.

import type { Claim, Limit, NewEvent, NewRun, Next } from '../contract.js';
import { assertSameLimit } from '../rate.js';
import type { Claims } from './claims.js';
import type { Connection } from './driver.js';
import { idOf, NO_ROW, rowOf } from './ids.js';
import { LIMIT_COLUMNS, type LimitColumns, type Limits, limitOf } from './limits.js';
import type { Logs } from './logs.js';
import { COMPLETED, HEAD_COLUMNS, type Head, PENDING, RUNNING, STEP, WORKFLOW } from './rows.js';
import { CLAIMED, KINDS, READY, STATES, UNTIL_FINISHED } from './schema.js';
import type { Transaction } from './transaction.js';

const MAX_INLINE_INPUT_BYTES = 512;
const UNCLAIM = `claimed = ${READY}, lost = 0, ledger = coalesce(?, ledger)`;
// These are built once, because statements are found by their text and these run for every job.
const INSERT_RUN = `INSERT INTO runs (id, kind, name, state, created_at, due, grp, rank, options, input)
  VALUES (?, ?, ?, ${PENDING}, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`;
const insertWithExtras = (state: number, claimed: number) => `
  INSERT INTO runs (id, kind, name, state, claimed, created_at, due, grp, rank, options, input,
    key, keep_key_ms, key_until, parent_id, parent_ref, parent_generation, affinity, ${LIMIT_COLUMNS})
  VALUES (?, ?, ?, ${state}, ${claimed}, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`;
const INSERT_RUN_WITH_EXTRAS = insertWithExtras(PENDING, READY);
const INSERT_CLAIMED = insertWithExtras(RUNNING, CLAIMED);
const FINISH_RUN = `UPDATE runs SET ${UNCLAIM}, due = NULL, state = ?, finished_at = ?, dead = ?, outcome = ?,
    key_until = iif(key_until IS NULL, NULL, ? + keep_key_ms)
  WHERE id = ?`;

export interface RunsParts {
  connection: Connection;
  tag: string;
  claims: Claims;
  limits: Limits;
  logs: Logs;
  transaction: Transaction;
}

export function dueOf({ delayMs = 0, runAt = 0 }: NewRun, now: number): number {
  return Math.max(now + delayMs, runAt);
}

export class Runs {
  readonly #connection: Connection;
  readonly #tag: string;
  readonly #claims: Claims;
  readonly #limits: Limits;
  readonly #logs: Logs;
  readonly #transaction: Transaction;

  constructor({ connection, tag, claims, limits, logs, transaction }: RunsParts) {
    this.#connection = connection;
    this.#tag = tag;
    this.#claims = claims;
    this.#limits = limits;
    this.#logs = logs;
    this.#transaction = transaction;
  }

  /** The run with this id, if it meets a condition in SQL. */
  find(id: string, condition: string): (Head & { generation: number | null }) | undefined {
    const sql = `SELECT ${HEAD_COLUMNS}, generation FROM runs WHERE id = ? AND ${condition}`;
    return this.#connection.all<Head & { generation: number | null }>(sql, [rowOf(id, this.#tag)])[0];
  }

  /** Gives the id that stands for the run. `otherLimit` says what to do if its limit is not the one in force. */
  add(run: NewRun, otherLimit: 'refuse' | 'adopt'): string {
    const holder = run.key === undefined ? undefined : this.#holderOf(run.key, KINDS.indexOf(run.kind), run.name);
    if (holder !== undefined) return idOf(holder, this.#tag);
    const limit = run.limit && this.#inForce(run.limit);
    if (run.limit && limit && otherLimit === 'refuse') assertSameLimit(run.limit, limit);
    if (this.#insert(run, limit, PENDING)) this.#transaction.madeWork = true;
    return run.id;
  }

  /** Adds a step that has no limit as claimed already, so that it never enters a queue and wakes no claimer. */
  addClaimed(step: NewRun): Claim | undefined {
    return this.#insert(step, undefined, RUNNING) ? this.#claims.adopt(this.#transaction, step) : undefined;
  }

  /** False if the run exists. */
  #insert(run: NewRun, limit: Limit | undefined, state: number): boolean {
    const transaction = this.#transaction;
    const { now } = transaction;
    const { key, parent, affinity } = run;
    const row = rowOf(run.id, this.#tag);
    if (row === NO_ROW) throw new Error(`${run.id} is not an id of this store`);
    const kind = KINDS.indexOf(run.kind);
    const input = inline(run.input);
    const values = [
      row,
      kind,
      run.name,
      now,
      dueOf(run, now),
      run.group ?? '',
      0 - run.priority,
      run.options ?? null,
      input,
    ];
    // Each value costs a call into the driver, and most jobs have none of these.
    const extras = state === RUNNING || (key ?? parent ?? affinity ?? limit) !== undefined;
    if (extras) {
      values.push(key ?? null, run.keepKeyMs ?? null, key === undefined ? null : UNTIL_FINISHED);
      values.push(parent ? rowOf(parent.id, this.#tag) : null, parent?.ref ?? null, parent?.generation || null);
      values.push(affinity ?? null, limit?.key ?? null, limit?.concurrency ?? null, limit?.perSecond ?? null);
    }
    const sql = state === RUNNING ? INSERT_CLAIMED : extras ? INSERT_RUN_WITH_EXTRAS : INSERT_RUN;
    if (this.#connection.run(sql, values) === 0) return false;
    if (!input) this.#connection.run('INSERT INTO large_inputs VALUES (?, ?)', [row, run.input]);
    transaction.count(kind, run.name, state, 1);
    transaction.lastId = Math.max(transaction.lastId, row);
    return true;
  }

  /** Appends to an unfinished instance's log, and makes it due now or at the end of its turn. */
  post(row: number, events: readonly NewEvent[]): void {
    this.#logs.append(row, events);
    const held = this.#claims.on(row);
    if (held) {
      // A rollback does not undo this, since one turn too many is harmless.
      held.woken = true;
      return;
    }
    const { now } = this.#transaction;
    this.#connection.run('UPDATE runs SET due = ? WHERE id = ? AND (due IS NULL OR due > ?)', [now, row, now]);
    this.#transaction.madeWork = true;
  }

  /** Ends a claim on a run that goes on. Without a time, a job keeps its place and an instance waits to be woken. */
  release(run: Head, state: number, at: number | null, attemptState: Uint8Array | null): void {
    const due = run.kind === WORKFLOW ? '?' : 'coalesce(?, due)';
    // SQLite writes the index of every column that is set, even to the value that it has.
    const newState = state === run.state ? '' : `, state = ${state}`;
    this.#connection.run(`UPDATE runs SET ${UNCLAIM}, due = ${due}${newState} WHERE id = ?`, [
      attemptState,
      at,
      run.id,
    ]);
    this.#transaction.move(run, state);
    this.#claims.end(this.#transaction, run.id);
    if (run.kind !== WORKFLOW || at !== null) this.#transaction.madeWork = true;
  }

  /** Begins an instance's next generation, with nothing of the last but its options. */
  restart(run: Head, { input, options }: Next & { to: 'restart' }): void {
    this.#connection.run(
      `UPDATE runs SET generation = coalesce(generation, 0) + 1, input = ?, options = coalesce(?, options),
         ledger = NULL, progress = NULL, version = NULL
       WHERE id = ?`,
      [inline(input), options ?? null, run.id],
    );
    if (inline(input)) this.#connection.run('DELETE FROM large_inputs WHERE id = ?', [run.id]);
    else this.#connection.run('REPLACE INTO large_inputs VALUES (?, ?)', [run.id, input]);
    this.release(run, RUNNING, this.#transaction.now, null);
  }

  /** Finishes a run without telling its parent. */
  finish(run: Head, { state: name, outcome, dead }: Next & { to: 'finish' }, attemptState: Uint8Array | null): void {
    const { now } = this.#transaction;
    const state = STATES.indexOf(name);
    if (run.kind === STEP && !dead) {
      this.delete([run]);
    } else {
      const keyKeptFrom = state === COMPLETED ? now : null;
      this.#connection.run(FINISH_RUN, [attemptState, state, now, dead ? 1 : 0, outcome ?? null, keyKeptFrom, run.id]);
      this.#transaction.move(run, state);
    }
    this.#claims.end(this.#transaction, run.id);
    if (run.kind !== STEP) this.#transaction.finished.push(idOf(run.id, this.#tag));
  }

  /** The instance that started a run, unless it has been pruned or has restarted since. */
  parentOf({ parent_id: row, parent_generation: generation }: Head): Head | undefined {
    if (row === null) return undefined;
    const sql = `SELECT ${HEAD_COLUMNS} FROM runs WHERE id = ? AND generation IS ?`;
    return this.#connection.all<Head>(sql, [row, generation])[0];
  }

  tellParent(run: Head, type: string, data: Uint8Array | undefined): void {
    const parent = this.parentOf(run);
    if (!parent) return;
    const events = [{ type, ref: run.parent_ref ?? '', data }];
    if (parent.state < COMPLETED) this.post(parent.id, events);
    else this.#logs.append(parent.id, events);
  }

  /** The id of the run that has taken a failed run's key, if one has. */
  rivalOf({ id, kind, name }: Head): string | undefined {
    const [{ key }] = this.#connection.all<{ key: string | null }>('SELECT key FROM runs WHERE id = ?', [id]);
    const holder = key === null ? undefined : this.#holderOf(key, kind, name);
    return holder === undefined ? undefined : idOf(holder, this.#tag);
  }

  /** Makes a failed run pending again. It takes back its key, unless `rival`, from `rivalOf`, has that. */
  reopen(run: Head, attemptState: Uint8Array | null, rival?: string): void {
    const { now } = this.#transaction;
    const [own] = this.#connection.all<LimitColumns & { key: string | null }>(
      `SELECT key, ${LIMIT_COLUMNS} FROM runs WHERE id = ?`,
      [run.id],
    );
    const ownLimit = limitOf(own);
    const limit = ownLimit && this.#inForce(ownLimit);
    const holdsKey = own.key !== null && rival === undefined;
    this.#connection.run(
      `UPDATE runs SET state = ${PENDING}, dead = 0, finished_at = NULL, outcome = NULL, progress = NULL,
         ledger = ?, due = ?, key_until = ?, concurrency = ?, per_second = ?
       WHERE id = ?`,
      [
        attemptState,
        now,
        holdsKey ? UNTIL_FINISHED : null,
        limit?.concurrency ?? null,
        limit?.perSecond ?? null,
        run.id,
      ],
    );
    this.#transaction.move(run, PENDING);
    this.#transaction.madeWork = true;
  }

  delete(runs: readonly Head[]): void {
    const rows = runs.map((run) => run.id);
    for (const row of rows) {
      this.#connection.run('DELETE FROM runs WHERE id = ?', [row]);
      this.#connection.run('DELETE FROM large_inputs WHERE id = ?', [row]);
    }
    if (runs.some((run) => run.kind === WORKFLOW)) this.#logs.delete(rows);
    for (const { kind, name, state } of runs) this.#transaction.count(kind, name, state, -1);
  }

  #inForce(limit: Limit): Limit {
    return this.#limits.inForce(limit.key) ?? limit;
  }

  #holderOf(key: string, kind: number, name: string): number | undefined {
    return this.#connection.all<{ id: number }>(
      'SELECT id FROM runs INDEXED BY runs_by_key WHERE key = ? AND kind = ? AND name = ? AND key_until > ? LIMIT 1',
      [key, kind, name, this.#transaction.now],
    )[0]?.id;
  }
}

/** The input, if it is small enough to be kept in its run's row. */
function inline(input: Uint8Array): Uint8Array | null {
  return input.length <= MAX_INLINE_INPUT_BYTES ? input : null;
}
