// The store's queries. Each is one statement, so it sees one moment, and is described at its method in `Store`.
import type { Definition, Run, RunQuery, StoredEvent, Summary } from '../contract.js';
import { numbers, texts } from './columns.js';
import { NOW, type Session } from './database.js';
import { DELAYED_BY_QUEUE, HAS_STARTED, STARTED_RUNS } from './queue-reads.js';

export const FINAL_STATES = `('completed', 'failed', 'cancelled')`;
const STATE = `CASE WHEN state = 'pending' AND ${HAS_STARTED} THEN 'running' ELSE state END`;
/** The runs that are stored as pending and shown as running. OFFSET keeps the planner from starting at the backlog. */
const STARTED = `SELECT id, kind, name FROM (
    SELECT id, kind, name, state FROM runs WHERE id = ANY (ARRAY(${STARTED_RUNS})) OFFSET 0
  ) found WHERE state = 'pending'`;
const RUN_COLUMNS = `id, kind, name, group_name AS "group", key, ${STATE} AS state, dead, created_at AS "createdAt",
  finished_at AS "finishedAt", parent_id, parent_ref, parent_generation, options, ledger AS "attemptState", outcome,
  progress, version, nullif(generation, 0) AS generation, due_at AS "dueAt",
  (SELECT true FROM paused_tasks WHERE runs.state = 'pending' AND kind <> 'workflow' AND name = runs.name) AS paused`;

type RunRow = Run & { parent_id: string | null; parent_ref: string; parent_generation: number };

/** PostgreSQL refuses NUL in text, so no stored string has one. */
export function isStorable(text: string): boolean {
  return !text.includes('\0');
}

export async function now(session: Session): Promise<number> {
  const [row] = await session.rows<{ now: number }>(`SELECT ${NOW} AS now`);
  return row.now;
}

export async function get(session: Session, ids: readonly string[], input: boolean): Promise<(Run | undefined)[]> {
  const rows = await session.rows<RunRow>(
    `SELECT ${RUN_COLUMNS}${input ? ', input' : ''} FROM runs WHERE id = ANY ($1::text[])`,
    [texts(ids.filter(isStorable))],
  );
  const byId = new Map(rows.map((row) => [row.id, toRun(row)]));
  return ids.map((id) => byId.get(id));
}

export async function list(session: Session, query: RunQuery): Promise<Run[]> {
  const { kinds, state, name, key, dead, after, limit } = query;
  if (![name, key, after].every((text) => text === undefined || isStorable(text))) return [];
  const values: unknown[] = [];
  const bind = (value: unknown): string => `$${values.push(value)}`;
  const all = (...conditions: (string | false | undefined)[]): string =>
    conditions.filter(Boolean).join(' AND ') || 'true';

  const newest = query.order === 'newest';
  const direction = newest ? 'DESC' : 'ASC';
  const size = bind(limit);
  const page = `ORDER BY id ${direction} LIMIT ${size}`;
  const ofSort = all(`kind = ANY (${bind(texts(kinds))}::text[])`, name !== undefined && `name = ${bind(name)}`);
  const onward = after !== undefined && `id ${newest ? '<' : '>'} ${bind(after)}`;
  const inState = state && `${STATE} = ${bind(state)}`;

  let candidates: string;
  if (key !== undefined) {
    const wanted = `${bind(key)}::text`;
    candidates = `SELECT id FROM runs
      WHERE ${all(`left(key, 200) = left(${wanted}, 200) AND key = ${wanted}`, dead && 'dead', ofSort, inState, onward)} ${page}`;
  } else if (dead) {
    candidates = `SELECT id FROM runs WHERE ${all('dead', ofSort, inState, onward)} ${page}`;
  } else {
    // One range of `runs_listed` for each kind, state and name that has runs, each read no further than a page. ANY
    // and the order by kind leave the planner no other index, whatever it believes about how common such runs are.
    const inRange = 'kind = ANY (ARRAY[sorts.kind]) AND state = sorts.state AND name = sorts.name';
    candidates = `SELECT id FROM (
        SELECT kind, state, name FROM tallies WHERE ${all(ofSort, state && `state = ${bind(state)}`)}
        GROUP BY 1, 2, 3 HAVING sum(amount) > 0
      ) sorts, LATERAL (
        SELECT id FROM runs WHERE ${all(inRange, inState, onward)}
        ORDER BY kind ${direction}, state ${direction}, name ${direction}, id ${direction} LIMIT ${size}
      ) firsts`;
    if (state === 'running')
      candidates += ` UNION ALL SELECT id FROM (${STARTED}) started WHERE ${all(ofSort, onward)}`;
    candidates += ` ${page}`;
  }
  const rows = await session.rows<RunRow>(
    `SELECT ${RUN_COLUMNS} FROM runs WHERE id = ANY (ARRAY(${candidates})) ${page}`,
    values,
  );
  return rows.map(toRun);
}

export interface LogPage {
  id: string;
  after: number;
  limit: number;
}

export async function events(session: Session, pages: readonly LogPage[]): Promise<StoredEvent[][]> {
  const rows = await session.rows<StoredEvent & { page: number }>(
    `SELECT page, found.* FROM unnest($1::text[], $2::float8[], $3::float8[]) WITH ORDINALITY pages (id, after, size, page),
     LATERAL (
       SELECT seq, at, type, ref, data FROM events WHERE run_id = id AND seq > after::bigint ORDER BY seq LIMIT size::bigint
     ) found ORDER BY page, seq`,
    [
      texts(pages.map(({ id }) => id)),
      numbers(pages.map(({ after }) => after)),
      numbers(pages.map(({ limit }) => limit)),
    ],
  );
  const found = pages.map((): StoredEvent[] => []);
  for (const { page, ...event } of rows) found[page - 1].push(withoutNulls(event));
  return found;
}

export function definitions(session: Session): Promise<Definition[]> {
  return session.rows('SELECT name, version, value FROM definitions ORDER BY name');
}

export async function summary(session: Session): Promise<Summary> {
  const [row] = await session.rows<Summary>(
    `WITH started AS (${STARTED}),
     amounts AS (
       SELECT kind, name, state, amount FROM tallies
       UNION ALL SELECT kind, name, 'running', 1 FROM started
       UNION ALL SELECT kind, name, 'pending', -1 FROM started
     ),
     run_sums AS (SELECT kind, name, state, sum(amount) AS count FROM amounts GROUP BY 1, 2, 3 HAVING sum(amount) > 0),
     counter_sums AS (SELECT name, sum(amount) AS value, max(at) AS at FROM counters GROUP BY 1),
     version_sums AS (
       SELECT name, version, sum(amount) AS count FROM (
         SELECT name, version, amount FROM version_tallies
         UNION ALL SELECT name, NULL, -amount FROM version_tallies
         UNION ALL SELECT name, NULL, amount FROM tallies WHERE kind = 'workflow' AND state NOT IN ${FINAL_STATES}
       ) amounts GROUP BY 1, 2 HAVING sum(amount) > 0
     ),
     delayed_sums AS (
       SELECT name, sum(amount) AS count FROM (${DELAYED_BY_QUEUE}) queues,
       LATERAL (SELECT name FROM runs WHERE id = run OFFSET 0) task GROUP BY 1
     ),
     dead_sums AS (SELECT name, sum(amount) AS count FROM tallies WHERE dead GROUP BY 1 HAVING sum(amount) > 0)
     SELECT ${NOW} AS now, created_at AS "createdAt",
       (SELECT coalesce(json_agg(run_sums ORDER BY kind, name, state), '[]') FROM run_sums) AS runs,
       (SELECT coalesce(json_strip_nulls(json_agg(version_sums ORDER BY name, version NULLS FIRST)), '[]') FROM version_sums) AS versions,
       (SELECT coalesce(json_agg(delayed_sums ORDER BY name), '[]') FROM delayed_sums) AS delayed,
       (SELECT coalesce(sum(count), 0) FROM dead_sums) AS "deadLetters",
       (SELECT coalesce(json_agg(dead_sums ORDER BY name), '[]') FROM dead_sums) AS "deadLettersByTask",
       to_json(ARRAY(SELECT name FROM paused_tasks ORDER BY name)) AS paused,
       (SELECT coalesce(json_agg(counter_sums ORDER BY name), '[]') FROM counter_sums) AS counters
     FROM skua_store`,
  );
  return row;
}

function toRun({ parent_id, parent_ref, parent_generation, dueAt, paused, ...row }: RunRow): Run {
  const run: Run = withoutNulls(row.state === 'pending' ? { ...row, dueAt, paused } : row);
  if (parent_id !== null) run.parent = parentOf(parent_id, parent_ref, parent_generation);
  return run;
}

export function parentOf(id: string, ref: string, generation: number): Run['parent'] {
  return generation > 0 ? { id, ref, generation } : { id, ref };
}

function withoutNulls<T extends object>(row: T): T {
  const present = {} as T;
  for (const column in row) if (row[column] !== null) present[column] = row[column];
  return present;
}
