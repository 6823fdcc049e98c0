import { randomBytes } from 'node:crypto';
import type { Claim, Claimed, ClaimRequest, Fence } from '../contract.js';
import type { Connection } from './driver.js';
import { idOf, rowOf } from './ids.js';
import type { CountRow } from './reads.js';
import { AMONG, COMPLETED, type Head, INPUT, PENDING, parentOf, RUNNING, type RunRow, WORKFLOW } from './rows.js';
import { KINDS } from './schema.js';
import type { Transaction } from './transaction.js';

/** A claim that holds. Claims end with the process, so only the fact that there is one is written down. */
export interface Held extends Head {
  token: string;
  /** Whether the instance was posted to during this turn. */
  woken: boolean;
}

interface Due {
  id: number;
  rank: number;
  due: number;
  bytes: number;
}

interface Candidate extends Due {
  lane: Lane;
}

type Lane = Pick<CountRow, 'kind' | 'name'>;
type ClaimRow = Pick<
  RunRow,
  'id' | 'state' | 'key' | 'parent_id' | 'parent_ref' | 'created_at' | 'options' | 'ledger'
> & {
  lost: number;
  input: Uint8Array;
};

const IN_LANE =
  'FROM runs INDEXED BY runs_due WHERE kind = ? AND name = ? AND grp = ? AND due IS NOT NULL AND claimed = 0';
const SELECT_DUE = `
  SELECT id, rank, due, coalesce(length(input), (SELECT length(input) FROM large_inputs WHERE large_inputs.id = runs.id)) AS bytes
  ${IN_LANE} AND rank IN (-1, 0, 1) AND due <= ? ORDER BY rank, due, id LIMIT ?`;
const SELECT_NEXT_DUE = `SELECT min(due) AS due FROM (${[-1, 0, 1]
  .map((rank) => `SELECT min(due) AS due ${IN_LANE} AND rank = ${rank}`)
  .join(' UNION ALL ')})`;

/** Hands out due messages, and knows which claims hold. */
export class Claims {
  readonly #connection: Connection;
  readonly #tag: string;
  readonly #held = new Map<number, Held>();
  readonly #tokenPrefix = randomBytes(6).toString('base64url');
  #batches = 0;

  constructor(connection: Connection, tag: string) {
    this.#connection = connection;
    this.#tag = tag;
  }

  /** Makes due again whatever the file's last owner had claimed. */
  recover(transaction: Transaction): void {
    const tasks = this.#connection.all<CountRow>(
      `SELECT kind, name, count(*) AS count FROM runs INDEXED BY runs_claimed
       WHERE claimed = 1 AND kind != ${WORKFLOW} GROUP BY kind, name`,
    );
    for (const { kind, name, count } of tasks) {
      transaction.count(kind, name, RUNNING, -count);
      transaction.count(kind, name, PENDING, count);
    }
    this.#connection.exec(
      `UPDATE runs SET claimed = 0, lost = lost + 1, state = iif(kind = ${WORKFLOW}, state, ${PENDING}) WHERE claimed = 1`,
    );
  }

  on(row: number): Held | undefined {
    return this.#held.get(row);
  }

  holding({ id, token }: Fence): Held | undefined {
    const held = this.#held.get(rowOf(id, this.#tag));
    return held?.token === token ? held : undefined;
  }

  end(transaction: Transaction, row: number): void {
    const held = this.#held.get(row);
    if (!held) return;
    this.#held.delete(row);
    transaction.onRollback(() => this.#held.set(row, held));
  }

  claim(transaction: Transaction, request: ClaimRequest, counts: readonly CountRow[]): Claimed {
    const { now } = transaction;
    const group = request.group ?? '';
    const lanes = lanesWithWork(request, counts);
    const due = lanes.flatMap((lane) =>
      this.#connection
        .all<Due>(SELECT_DUE, [lane.kind, lane.name, group, now, request.limit])
        .map(({ id, rank, due, bytes }): Candidate => ({ id, rank, due, bytes, lane })),
    );
    if (lanes.length > 1)
      due.sort((left, right) => left.rank - right.rank || left.due - right.due || left.id - right.id);
    let count = 0;
    for (let bytes = 0; count < Math.min(due.length, request.limit) && bytes < request.maxBytes; count++) {
      bytes += due[count].bytes;
    }
    const claims = count > 0 ? this.#take(transaction, due.slice(0, count)) : [];
    return { claims, now, retryAt: count < request.limit ? this.#nextDue(lanes, group) : undefined };
  }

  #nextDue(lanes: readonly Lane[], group: string): number | undefined {
    let next = Number.POSITIVE_INFINITY;
    for (const { kind, name } of lanes) {
      const lane = [kind, name, group];
      const [{ due }] = this.#connection.all<{ due: number | null }>(SELECT_NEXT_DUE, [...lane, ...lane, ...lane]);
      if (due !== null) next = Math.min(next, due);
    }
    return Number.isFinite(next) ? next : undefined;
  }

  #take(transaction: Transaction, chosen: readonly Candidate[]): Claim[] {
    const among = [JSON.stringify(chosen.map((candidate) => candidate.id))];
    const found = this.#connection.all<ClaimRow>(
      `SELECT id, state, key, parent_id, parent_ref, created_at, lost, options, ledger, ${INPUT} AS input
       FROM runs WHERE id ${AMONG}`,
      among,
    );
    this.#connection.run(`UPDATE runs SET claimed = 1, state = max(state, ${RUNNING}) WHERE id ${AMONG}`, among);
    const rows = new Map(found.map((row) => [row.id, row]));
    const token = `${this.#tokenPrefix}${++this.#batches}`;
    transaction.onRollback(() => {
      for (const { id } of chosen) this.#held.delete(id);
    });
    return chosen.map(({ id, lane: { kind, name } }) => {
      const row = rows.get(id) as ClaimRow;
      const state = Math.max(row.state, RUNNING);
      transaction.count(kind, name, row.state, -1);
      transaction.count(kind, name, state, 1);
      this.#held.set(id, {
        id,
        kind,
        name,
        state,
        parent_id: row.parent_id,
        parent_ref: row.parent_ref,
        token,
        woken: false,
      });
      // Every field and every buffer is cloned to the main thread, so empty fields are left out and small inputs pooled.
      const input = row.input.length < Buffer.poolSize / 8 ? Buffer.from(row.input) : row.input;
      const claim: Claim = {
        id: idOf(id, this.#tag),
        token,
        kind: KINDS[kind],
        name,
        createdAt: row.created_at,
        lost: row.lost,
        input,
      };
      if (row.key !== null) claim.key = row.key;
      if (row.parent_id !== null) claim.parent = parentOf(row, this.#tag);
      if (row.options) claim.options = row.options;
      if (row.ledger) claim.ledger = row.ledger;
      return claim;
    });
  }
}

/** The wanted kinds and names that may have a message, so that a module of many tasks costs no query for each. */
function lanesWithWork({ queue, names }: ClaimRequest, counts: readonly CountRow[]): Lane[] {
  const lanes = new Map<string, Lane>();
  for (const { kind, name, state } of counts) {
    const mayBeDue =
      queue === 'workflow' ? kind === WORKFLOW && state < COMPLETED : kind !== WORKFLOW && state === PENDING;
    if (mayBeDue && names.includes(name)) lanes.set(`${kind} ${name}`, { kind, name });
  }
  return [...lanes.values()];
}
