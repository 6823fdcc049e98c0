// Writes to the logs of workflow instances, within one transaction.

import type { BacklogChange, EventFilter, NewEvent, Next } from '../contract.js';
import type { Connection } from './driver.js';
import { AMONG } from './rows.js';

const SELECTED = `run_id = ? AND seq > ? AND type ${AMONG}`;

export class Logs {
  readonly #connection: Connection;
  readonly #now: number;

  constructor(connection: Connection, now: number) {
    this.#connection = connection;
    this.#now = now;
  }

  lastSeq(row: number): number {
    const sql = 'SELECT max(seq) AS seq FROM events WHERE run_id = ? AND seq > 0';
    return this.#connection.all<{ seq: number | null }>(sql, [row])[0].seq ?? 0;
  }

  has(row: number, { after, types }: EventFilter): boolean {
    const sql = `SELECT 1 FROM events WHERE ${SELECTED} LIMIT 1`;
    return this.#connection.all(sql, [row, after, JSON.stringify(types)]).length > 0;
  }

  append(row: number, events: readonly (NewEvent & { at?: number })[]): void {
    for (const { type, ref, data, at = this.#now } of events) {
      this.#connection.run(
        'INSERT INTO events VALUES (?, coalesce((SELECT max(seq) FROM events WHERE run_id = ? AND seq > 0), 0) + 1, ?, ?, ?, ?)',
        [row, row, at, type, ref, data ?? null],
      );
    }
  }

  /** Replaces a log with `events`, followed by those of its own that `keep` selects. */
  restart(
    row: number,
    events: readonly NewEvent[],
    { keep: { after, types }, backlog }: Next & { to: 'restart' },
  ): void {
    const kept = this.#connection.all<NewEvent & { at: number }>(
      `SELECT at, type, ref, data FROM events WHERE ${SELECTED} ORDER BY seq`,
      [row, after, JSON.stringify(types)],
    );
    this.#connection.run('DELETE FROM events WHERE run_id = ? AND seq > 0', [row]);
    this.append(row, [...events, ...kept]);
    if (backlog) this.#changeBacklog(row, backlog);
  }

  #changeBacklog(row: number, { remove, add }: BacklogChange): void {
    this.#connection.run(`DELETE FROM events WHERE run_id = ? AND seq ${AMONG}`, [row, JSON.stringify(remove)]);
    for (const { seq, at, type, ref, data } of add) {
      this.#connection.run('INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)', [row, seq, at, type, ref, data ?? null]);
    }
  }

  delete(rows: readonly number[]): void {
    this.#connection.run(`DELETE FROM events WHERE run_id ${AMONG}`, [JSON.stringify(rows)]);
  }
}
