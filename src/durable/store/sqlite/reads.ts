// The queries that read a store and change nothing.

import type { Definition, Run, RunQuery, StoredEvent, Summary } from '../contract.js';
import type { Connection, SqlValue } from './driver.js';
import { NO_ROW, rowOf } from './ids.js';
import { AMONG, COMPLETED, INPUT, PENDING, RUN_COLUMNS, type RunRow, runOf, WORKFLOW } from './rows.js';
import { KINDS, READY, STATES } from './schema.js';

export interface CountRow {
  kind: number;
  name: string;
  state: number;
  count: number;
}

const QUEUED = `runs INDEXED BY runs_due WHERE kind = ? AND name = ? AND due IS NOT NULL AND claimed = ${READY}`;
/** It steps from group to group and names each rank, so that it reads nothing of a backlog that is due. */
const COUNT_DELAYED = `
  WITH RECURSIVE groups (this) AS (
    SELECT '' UNION ALL SELECT (SELECT min(grp) FROM ${QUEUED} AND grp > this) FROM groups WHERE this IS NOT NULL
  )
  SELECT count(*) AS count FROM ${QUEUED} AND grp IN groups AND version IS NULL AND rank IN (-1, 0, 1) AND due > ?`;

export class Reads {
  readonly #connection: Connection;
  readonly #tag: string;

  constructor(connection: Connection, tag: string) {
    this.#connection = connection;
    this.#tag = tag;
  }

  get(ids: readonly string[], withInput: boolean): (Run | undefined)[] {
    return this.#runs(
      ids.map((id) => rowOf(id, this.#tag)),
      withInput,
    );
  }

  list(query: RunQuery): Run[] {
    const newest = query.order === 'newest';
    const start = newest ? Number.MAX_SAFE_INTEGER : 0;
    const after = query.after === undefined ? start : rowOf(query.after, this.#tag);
    if (after === NO_ROW) return [];
    const page = `AND id ${newest ? '<' : '>'} ? ORDER BY id ${newest ? 'DESC' : 'ASC'} LIMIT ?`;
    const rows = this.#sources(query)
      .flatMap(([source, values]) =>
        this.#connection.all<{ id: number }>(`SELECT id FROM runs ${source} ${page}`, [...values, after, query.limit]),
      )
      .map((row) => row.id)
      .sort((left, right) => (newest ? right - left : left - right));
    return this.#runs(rows.slice(0, query.limit), false) as Run[];
  }

  events(id: string, after: number, limit: number): StoredEvent[] {
    return this.#connection
      .all<StoredEvent>(
        'SELECT seq, at, type, ref, data FROM events WHERE run_id = ? AND seq > ? ORDER BY seq LIMIT ?',
        [rowOf(id, this.#tag), after, limit],
      )
      .map(({ seq, at, type, ref, data }) => ({ seq, at, type, ref, data: data ?? undefined }));
  }

  definitions(): Definition[] {
    return this.#connection.all<Definition>('SELECT name, version, value FROM definitions ORDER BY name');
  }

  counts(): CountRow[] {
    return this.#connection.all<CountRow>('SELECT kind, name, state, count FROM run_counts WHERE count > 0');
  }

  summary(now: number): Summary {
    const [{ createdAt }] = this.#connection.all<{ createdAt: number }>('SELECT created_at AS createdAt FROM store');
    const counts = this.counts();
    const deadLettersByTask = this.#connection.all<{ name: string; count: number }>(
      'SELECT name, count(*) AS count FROM runs INDEXED BY runs_dead WHERE dead = 1 GROUP BY name',
    );
    return {
      now,
      createdAt,
      versions: this.#versions(counts),
      delayed: this.#delayed(counts, now),
      deadLetters: deadLettersByTask.reduce((sum, { count }) => sum + count, 0),
      deadLettersByTask,
      paused: this.pausedTasks(),
      runs: counts.map(({ kind, name, state, count }) => ({
        kind: KINDS[kind],
        name,
        state: STATES[state],
        count,
      })),
      counters: this.#connection.all('SELECT name, value, at FROM counters'),
    };
  }

  pausedTasks(): string[] {
    return this.#connection.all<{ name: string }>('SELECT name FROM paused_tasks').map(({ name }) => name);
  }

  #delayed(counts: readonly CountRow[], now: number): Summary['delayed'] {
    const delayed = new Map<string, number>();
    for (const { kind, name, state } of counts) {
      if (kind === WORKFLOW || state !== PENDING) continue;
      const [{ count }] = this.#connection.all<{ count: number }>(COUNT_DELAYED, [kind, name, kind, name, now]);
      if (count > 0) delayed.set(name, (delayed.get(name) ?? 0) + count);
    }
    return [...delayed].map(([name, count]) => ({ name, count }));
  }

  #versions(counts: readonly CountRow[]): Summary['versions'] {
    const pinned = this.#connection.all<Summary['versions'][number]>(
      `SELECT name, version, count(*) AS count FROM runs INDEXED BY runs_by_version
       WHERE version IS NOT NULL AND finished_at IS NULL GROUP BY name, version`,
    );
    const unpinned = new Map<string, number>();
    for (const { kind, name, state, count } of counts) {
      if (kind === WORKFLOW && state < COMPLETED) unpinned.set(name, (unpinned.get(name) ?? 0) + count);
    }
    for (const { name, count } of pinned) unpinned.set(name, (unpinned.get(name) ?? 0) - count);
    return [...[...unpinned].map(([name, count]) => ({ name, count })), ...pinned].filter(({ count }) => count > 0);
  }

  #runs(rows: readonly number[], withInput: boolean): (Run | undefined)[] {
    const columns = withInput ? `${RUN_COLUMNS}, ${INPUT} AS input` : RUN_COLUMNS;
    const found = this.#connection.all<RunRow>(`SELECT ${columns} FROM runs WHERE id ${AMONG}`, [JSON.stringify(rows)]);
    const runs = new Map(found.map((row) => [row.id, runOf(row, this.#tag)]));
    return rows.map((row) => runs.get(row));
  }

  /**
   * Index ranges that together hold the answer. There is one for each kind, name and state that has runs, so that one
   * index serves every filter: each further index would slow every write.
   */
  #sources({ kinds, name, state, key, dead }: RunQuery): [source: string, values: SqlValue[]][] {
    const groups = this.counts().filter(
      (group) =>
        kinds.includes(KINDS[group.kind]) &&
        (name === undefined || group.name === name) &&
        (state === undefined || STATES[group.state] === state),
    );
    const index = key !== undefined ? 'runs_by_key' : dead ? 'runs_dead' : 'runs_by_state';
    const narrowed = `${key === undefined ? '' : 'AND key = ?'} ${dead ? 'AND dead = 1' : ''}`;
    return groups
      .filter((group) => !dead || STATES[group.state] === 'failed')
      .map((group) => [
        `INDEXED BY ${index} WHERE kind = ? AND name = ? AND state = ? ${narrowed}`,
        [group.kind, group.name, group.state, ...(key === undefined ? [] : [key])],
      ]);
  }
}
