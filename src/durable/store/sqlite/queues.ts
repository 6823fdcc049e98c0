// The queues that due messages wait in, each a range of an index in the order of claiming.
//
// A message starts in the ready queue of its route. When a claim meets one that a limit or a busy affinity holds back,
// it moves that message and all like it to a side queue, which later claims read only while it is open. So a long
// backlog is stepped over once, and not by every claim.

import type { Limit } from '../contract.js';
import type { Connection, SqlValue } from './driver.js';
import { LIMIT_COLUMNS, type LimitColumns, limitOf } from './limits.js';
import { HELD_BY_AFFINITY, HELD_BY_LIMIT, READY } from './schema.js';
import type { Transaction } from './transaction.js';

/** What a process must have in order to claim a run. */
export interface Route {
  kind: number;
  name: string;
  group: string;
  version: number | null;
}

export interface Queue extends Route {
  /** The `claimed` of its messages. */
  claimed: number;
  /** What all messages of a side queue share. */
  limit?: Limit;
  affinity?: string;
}

/** Where a message stands in the order of claiming. */
export interface Place {
  rank: number;
  due: number;
  id: number;
}

export function inClaimOrder(left: Place, right: Place): number {
  return left.rank - right.rank || left.due - right.due || left.id - right.id;
}

export interface Message extends Place {
  /** The size of its run's input. */
  bytes: number;
  limit: Limit | undefined;
  affinity: string | null;
  queue: Queue;
}

type MessageTuple = [
  id: number,
  rank: number,
  due: number,
  bytes: number,
  affinity: string | null,
  limitKey: string | null,
  concurrency: number | null,
  perSecond: number | null,
];

export const URGENT_RANK = -1;
const RANKS = [URGENT_RANK, 0, 1];
/** Naming each rank lets SQLite seek to the messages that are due within it. */
const IS_DUE = `rank IN (${RANKS}) AND due <= ?`;
const ROUTE = 'kind = ? AND name = ? AND grp = ?';
const READY_RANGE = `INDEXED BY runs_due WHERE ${ROUTE} AND version IS ? AND due IS NOT NULL AND claimed = ${READY}`;
const LIMIT_RANGE = `WHERE ${ROUTE} AND limit_key = ? AND claimed = ? AND finished_at IS NULL`;
const AFFINITY_RANGE = `WHERE ${ROUTE} AND affinity = ? AND limit_key IS ? AND claimed = ? AND finished_at IS NULL`;

/** One JSON text for all rows, because the drivers take far longer to hand over a column than SQLite to write it. */
function selectDue(range: string): string {
  return `SELECT json_group_array(json_array(id, rank, due, bytes, affinity, ${LIMIT_COLUMNS})) AS messages FROM (
    SELECT id, rank, due, affinity, ${LIMIT_COLUMNS},
      coalesce(length(input), (SELECT length(input) FROM large_inputs WHERE large_inputs.id = runs.id)) AS bytes
    FROM runs ${range} AND ${IS_DUE} ORDER BY rank, due, id LIMIT ?)`;
}

const SELECT_DUE: Record<number, string> = {
  [READY]: selectDue(READY_RANGE),
  [HELD_BY_LIMIT]: selectDue(`INDEXED BY runs_by_limit ${LIMIT_RANGE}`),
  [HELD_BY_AFFINITY]: selectDue(`INDEXED BY runs_by_affinity ${AFFINITY_RANGE}`),
};
const MOVE_TO: Record<number, string> = {
  [HELD_BY_LIMIT]: `UPDATE runs INDEXED BY runs_by_limit SET claimed = ${HELD_BY_LIMIT} ${LIMIT_RANGE} AND ${IS_DUE}`,
  [HELD_BY_AFFINITY]: `UPDATE runs INDEXED BY runs_by_affinity SET claimed = ${HELD_BY_AFFINITY} ${AFFINITY_RANGE} AND ${IS_DUE}`,
};
const SELECT_NEXT_DUE = `SELECT min(due) AS due FROM (${RANKS.map(
  () => `SELECT min(due) AS due FROM runs ${READY_RANGE} AND rank = ?`,
).join(' UNION ALL ')})`;
const SELECT_SIDE_QUEUES = `
  SELECT kind, name, grp, claimed, NULL AS affinity, ${LIMIT_COLUMNS} FROM runs INDEXED BY runs_by_limit
  WHERE limit_key IS NOT NULL AND finished_at IS NULL AND claimed = ${HELD_BY_LIMIT}
  GROUP BY limit_key, claimed, kind, name, grp
  UNION ALL
  SELECT kind, name, grp, claimed, affinity, ${LIMIT_COLUMNS} FROM runs INDEXED BY runs_by_affinity
  WHERE affinity IS NOT NULL AND finished_at IS NULL AND claimed = ${HELD_BY_AFFINITY}
  GROUP BY affinity, limit_key, claimed, kind, name, grp`;

interface SideQueueRow extends LimitColumns {
  kind: number;
  name: string;
  grp: string;
  claimed: number;
  affinity: string | null;
}

/** The values for a queue's range. With another `claimed`, the range has the messages that would join the queue. */
function valuesOf(queue: Queue, claimed = queue.claimed): SqlValue[] {
  const { kind, name, group, version, limit, affinity } = queue;
  if (queue.claimed === READY) return [kind, name, group, version];
  return [kind, name, group, ...(affinity === undefined ? [] : [affinity]), limit?.key ?? null, claimed];
}

export function nameOf(queue: Queue): string {
  return JSON.stringify(valuesOf(queue));
}

export class Queues {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  sideQueues(): Queue[] {
    return this.#connection.all<SideQueueRow>(SELECT_SIDE_QUEUES).map((row) => {
      const { kind, name, grp: group, claimed } = row;
      return { kind, name, group, version: null, claimed, limit: limitOf(row), affinity: row.affinity ?? undefined };
    });
  }

  /** The first `count` messages that are due. */
  peek(transaction: Transaction, queue: Queue, count: number): Message[] {
    const [{ messages }] = this.#connection.all<{ messages: string }>(SELECT_DUE[queue.claimed], [
      ...valuesOf(queue),
      // What is in a side queue has been due, even if the clock has gone back since.
      queue.claimed === READY ? transaction.now : Number.MAX_SAFE_INTEGER,
      count,
    ]);
    const tuples: MessageTuple[] = JSON.parse(messages);
    return tuples.map(([id, rank, due, bytes, affinity, limit_key, concurrency, per_second]) => {
      const limit = limit_key === null ? undefined : limitOf({ limit_key, concurrency, per_second });
      return { id, rank, due, bytes, limit, affinity, queue };
    });
  }

  /**
   * Moves a message, and those of its queue that are held back for the same reason, to their side queue. A message
   * never moves back, so one that has both a limit and an affinity is moved twice at most. Gives the queue, if any moved.
   */
  holdBack(transaction: Transaction, { queue: from, limit, affinity }: Message, claimed: number): Queue | undefined {
    if (claimed <= from.claimed) return undefined;
    const to = { ...from, claimed, limit, affinity: claimed === HELD_BY_AFFINITY ? (affinity ?? '') : undefined };
    const dueBy = from.claimed === READY ? transaction.now : Number.MAX_SAFE_INTEGER;
    return this.#connection.run(MOVE_TO[claimed], [...valuesOf(to, from.claimed), dueBy]) > 0 ? to : undefined;
  }

  /** When the first message of a ready queue is due. */
  nextDue(queue: Queue, urgentOnly: boolean): number {
    const values = RANKS.flatMap((rank) => [...valuesOf(queue), urgentOnly ? URGENT_RANK : rank]);
    return this.#connection.all<{ due: number | null }>(SELECT_NEXT_DUE, values)[0].due ?? Number.POSITIVE_INFINITY;
  }
}
