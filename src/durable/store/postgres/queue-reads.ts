// What the store reads from pg-boss's table, `job_common`, because pg-boss's API cannot tell it cheaply. The conditions
// and orders are spelt out as pg-boss's indexes have them, so that each query descends an index and reads no backlog.
import { numbers, texts } from './columns.js';
import { NOW, type Session } from './database.js';
import type { Address, Eligibility } from './queue.js';
import { LIMITED, type Source } from './queue-names.js';
import { MIN_LEASE_MS } from './settings.js';

export interface Outlook {
  now: number;
  /** The queues that have a message due. */
  due: string[];
  /** When the first of the other messages falls due. */
  nextAt: number | null;
}

/** A message that is due. */
export interface Waiting extends Address {
  rank: number;
  /** When it was sent, in seconds. */
  sentAt: number;
}

export interface LimitedMessage extends Waiting {
  limitKey: string;
}

/** The messages of one queue that have one limit and one rank. */
export interface Lane {
  queue: string;
  label: string;
  limitKey: string;
}

/** SQL for the ids of the runs whose message is claimed, or was and has lost its claim. */
export const STARTED_RUNS = ['active', 'retry']
  .map(
    (state) => `SELECT run FROM queue, LATERAL (
      SELECT data->>'run' COLLATE "C" AS run FROM job_common
      WHERE name = queue.name AND state = '${state}' AND NOT blocked ORDER BY start_after
    ) started`,
  )
  .join(' UNION ALL ');

/** SQL for whether that is so for one row of `runs`. */
export const HAS_STARTED = `(SELECT state <> 'created' FROM job_common WHERE name = runs.queue AND id = runs.message)`;

/** SQL for whether one row of `runs` should have a message, and has none that will ever be delivered. */
export const LACKS_MESSAGE = `(runs.message IS NOT NULL OR runs.state = 'pending') AND NOT coalesce(
  (SELECT state <= 'active' AND data->>'run' = runs.id FROM job_common WHERE name = runs.queue AND id = runs.message), false)`;

const DELAYED = `FROM job_common WHERE name = queue.name AND state = 'created' AND NOT blocked AND start_after > now()`;
/** SQL for how many messages of each task's queue are not due yet, with the id of one of their runs. */
export const DELAYED_BY_QUEUE = `SELECT (SELECT count(*) ${DELAYED}) AS amount,
      (SELECT data->>'run' COLLATE "C" ${DELAYED} ORDER BY start_after LIMIT 1) AS run
    FROM queue WHERE starts_with(name, 'task/')`;

const LIMIT_KEY = `split_part(singleton_key, ' ', 1)`;
const WAITING_COLUMNS = `name AS queue, id AS message, priority AS rank, extract(epoch FROM created_on) AS "sentAt"`;
/** Takes an `Eligibility` as `$1` and `$2`. */
const CLAIMABLE = `state < 'active' AND start_after <= now() AND (group_id IS NULL OR group_id <> ALL ($1::text[]))
  AND priority >= $2`;

/** The first `$4` claimable messages of the queues `$3`, by priority and then age. */
const HEADS = `SELECT heads.* FROM unnest($3::text[]) source, LATERAL (
    SELECT ${WAITING_COLUMNS}, ${LIMIT_KEY} AS "limitKey" FROM job_common
    WHERE name = source AND NOT blocked AND ${CLAIMABLE} ORDER BY priority DESC, created_on LIMIT $4
  ) heads ORDER BY rank DESC, "sentAt", message LIMIT $4`;

/** One cheap look at many queues, which is all that an idle process pays. Paused tasks' queues count as empty. */
export async function outlook(session: Session, sources: readonly Source[]): Promise<Outlook> {
  const heads = ['created', 'retry'].map((state) => {
    const waiting = `FROM job_common WHERE name = source AND state = '${state}' AND NOT blocked`;
    return `SELECT source,
        (SELECT true ${waiting} AND start_after <= now() ORDER BY start_after DESC LIMIT 1) AS due,
        (SELECT start_after ${waiting} AND start_after > now() ORDER BY start_after LIMIT 1) AS next
      FROM sources`;
  });
  const [found] = await session.rows<Outlook>(
    `WITH sources AS (
       SELECT source FROM unnest($1::text[], $2::text[]) wanted (source, task)
       WHERE (SELECT task IS NULL OR NOT EXISTS (SELECT FROM paused_tasks WHERE name = task) FROM queue WHERE name = source)
     ),
     heads AS (${heads.join(' UNION ALL ')})
     SELECT ${NOW} AS now, to_json(ARRAY(SELECT DISTINCT source FROM heads WHERE due)) AS due,
            (SELECT ceil(extract(epoch FROM min(next)) * 1000)::bigint FROM heads) AS "nextAt"`,
    [texts(sources.map(({ queue }) => queue)), texts(sources.map(({ task }) => task))],
  );
  return found;
}

/** How many of the first `limit` messages, among these queues' and the `rivals`, are in each queue. */
export async function shares(
  session: Session,
  queues: readonly string[],
  rivals: readonly Waiting[],
  limit: number,
  { busyGroups, leastRank }: Eligibility,
): Promise<Map<string, number>> {
  const rows = await session.rows<{ queue: string; share: number }>(
    `SELECT queue, count(*) AS share FROM (
       SELECT queue, rank, "sentAt" FROM (${HEADS}) heads
       UNION ALL SELECT * FROM unnest($5::text[], $6::float8[], $7::float8[])
       ORDER BY rank DESC, "sentAt" LIMIT $4
     ) first GROUP BY queue`,
    [
      texts(busyGroups),
      leastRank,
      texts(queues),
      limit,
      texts(rivals.map(({ queue }) => queue)),
      numbers(rivals.map(({ rank }) => rank)),
      numbers(rivals.map(({ sentAt }) => sentAt)),
    ],
  );
  return new Map(rows.map(({ queue, share }) => [queue, share]));
}

/** The first messages of these queues of limited work. */
export function limitedHeads(
  session: Session,
  queues: readonly string[],
  count: number,
  { busyGroups, leastRank }: Eligibility,
): Promise<LimitedMessage[]> {
  return session.rows(HEADS, [texts(busyGroups), leastRank, texts(queues), count]);
}

/** Up to `count` of a queue's lanes whose label comes after this one, at one descent for each. */
export function lanesAfter(session: Session, queue: string, label: string, count: number): Promise<Lane[]> {
  const next = (after: string): string => `SELECT singleton_key FROM job_common
    WHERE name = $1 AND state < 'active' AND singleton_key > ${after} ORDER BY singleton_key LIMIT 1`;
  return session.rows(
    `WITH RECURSIVE lanes AS ((${next('$2')}) UNION ALL SELECT found.* FROM lanes, LATERAL (${next('lanes.singleton_key')}) found)
     SELECT $1 AS queue, singleton_key AS label, ${LIMIT_KEY} AS "limitKey" FROM lanes LIMIT $3`,
    [queue, label, count],
  );
}

/** The first messages of each lane, as many as its `count`. */
export function laneHeads(
  session: Session,
  lanes: readonly (Lane & { count: number })[],
  { busyGroups, leastRank }: Eligibility,
): Promise<LimitedMessage[]> {
  // The range and the order by label leave the planner no other index.
  return session.rows(
    `SELECT heads.* FROM unnest($3::text[], $4::text[], $5::float8[]) lanes (source, label, size), LATERAL (
       SELECT ${WAITING_COLUMNS}, ${LIMIT_KEY} AS "limitKey" FROM job_common
       WHERE name = source AND singleton_key >= label AND singleton_key <= label AND ${CLAIMABLE}
       ORDER BY singleton_key, created_on LIMIT size::bigint
     ) heads`,
    [
      texts(busyGroups),
      leastRank,
      texts(lanes.map(({ queue }) => queue)),
      texts(lanes.map(({ label }) => label)),
      numbers(lanes.map(({ count }) => count)),
    ],
  );
}

/** How many claims hold for each limit, in the whole fleet. */
export async function limitedClaims(session: Session): Promise<Map<string, number>> {
  const rows = await session.rows<{ key: string; count: number }>(
    `SELECT key, count(*) FROM queue, LATERAL (
       SELECT ${LIMIT_KEY} AS key FROM job_common
       WHERE name = queue.name AND state = 'active' AND NOT blocked ORDER BY start_after
     ) claimed WHERE strpos(queue.name, $1) > 0 GROUP BY key`,
    [LIMITED],
  );
  return new Map(rows.map(({ key, count }) => [key, count]));
}

/** Whether any lease has run out, on a server that has been up for long enough to renew it. */
export async function hasLapsedLease(session: Session): Promise<boolean> {
  const lapsed = await session.rows(
    `SELECT FROM queue, LATERAL (
       SELECT FROM job_common WHERE name = queue.name AND state = 'active' AND NOT blocked
         AND heartbeat_on + heartbeat_seconds * interval '1s' < now() ORDER BY start_after LIMIT 1
     ) lapsed WHERE now() > pg_postmaster_start_time() + $1 * interval '1ms' LIMIT 1`,
    [MIN_LEASE_MS],
  );
  return lapsed.length > 0;
}
