// One group commit: its time, and what it gathers to write once at its end, to announce, or to undo in memory.

import type { Change } from '../contract.js';
import type { Connection } from './driver.js';
import { nextRowNumber } from './ids.js';

/** `last_id` is set this far ahead, so that a chain of steps writes its page only now and then. */
const RESERVED_MS = 10;

export class Transaction {
  readonly now: number;
  readonly finished: string[] = [];
  madeWork = false;
  changedDefinitions = false;
  lastId = 0;
  /** Changes to `run_counts`, by name and then by `kind * 16 + state`. */
  readonly #counts = new Map<string, number[]>();
  readonly #counters = new Map<string, number>();
  readonly #undo: (() => void)[] = [];

  constructor(now: number) {
    this.now = now;
  }

  /** Counts one run's change of state. */
  move({ kind, name, state }: { kind: number; name: string; state: number }, newState: number): void {
    this.count(kind, name, state, -1);
    this.count(kind, name, newState, 1);
  }

  count(kind: number, name: string, state: number, change: number): void {
    let changes = this.#counts.get(name);
    if (!changes) {
      changes = [];
      this.#counts.set(name, changes);
    }
    changes[kind * 16 + state] = (changes[kind * 16 + state] ?? 0) + change;
  }

  raise(counter: string): void {
    this.#counters.set(counter, (this.#counters.get(counter) ?? 0) + 1);
  }

  /** Registers the reverse of a change that was made in memory. */
  onRollback(undo: () => void): void {
    this.#undo.push(undo);
  }

  /** Brings `run_counts` and `counters` up to date. */
  writeCounts(connection: Connection): void {
    for (const [name, changes] of this.#counts) {
      changes.forEach((change, index) => {
        if (change === 0) return;
        connection.run(
          'INSERT INTO run_counts VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count',
          [index >> 4, name, index & 15, change],
        );
      });
    }
    for (const [name, rise] of this.#counters) {
      connection.run(
        'INSERT INTO counters VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value, at = excluded.at',
        [name, rise, this.now],
      );
    }
    this.#counts.clear();
    this.#counters.clear();
  }

  commit(connection: Connection): Change[] {
    this.writeCounts(connection);
    if (this.lastId > 0) {
      const reserved = Math.max(this.lastId, nextRowNumber(0, this.now + RESERVED_MS, 'app'));
      connection.run('UPDATE store SET last_id = ? WHERE last_id < ?', [reserved, this.lastId]);
    }
    connection.run('COMMIT', []);
    const changes: Change[] = [];
    if (this.madeWork) changes.push({ type: 'work' });
    if (this.finished.length > 0) changes.push({ type: 'finished', ids: this.finished });
    if (this.changedDefinitions) changes.push({ type: 'definitions' });
    return changes;
  }

  rollback(connection: Connection): void {
    connection.rollback();
    for (const undo of this.#undo.reverse()) undo();
  }
}
