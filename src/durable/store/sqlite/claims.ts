// Makes claims, and knows which of them hold. Claims end with the process, so the file records only that there is one.

import { randomBytes } from 'node:crypto';
import type { Claim, Fence, Limit, NewRun } from '../contract.js';
import type { Connection } from './driver.js';
import { idOf, rowOf } from './ids.js';
import type { Limits } from './limits.js';
import type { CountRow } from './reads.js';
import { AMONG, type Head, INPUT, PENDING, parentOf, RUNNING, STEP, WORKFLOW } from './rows.js';
import { CLAIMED, KINDS, READY } from './schema.js';
import type { Transaction } from './transaction.js';

/** A claim that holds. */
export interface Held extends Head {
  token: string;
  /** The key of the limit that it counts against. */
  limitKey: string | undefined;
  /** Whether the instance was posted to during this turn. */
  woken: boolean;
}

/** A run to claim. If it has a limit, room in that has been acquired. */
interface Chosen {
  id: number;
  limit?: Limit;
  queue: { kind: number; name: string };
}

interface Blobs {
  input: Uint8Array;
  options: Uint8Array | null;
  attemptState: Uint8Array | null;
}

type ClaimTuple = [
  id: number,
  state: number,
  createdAt: number,
  lost: number,
  key: string | null,
  version: number | null,
  generation: number | null,
  parentId: number | null,
  parentRef: string | null,
  parentGeneration: number | null,
  /** Its input, options and attempt state in hexadecimal, unless they are large. */
  blobs: [input: string, options: string, attemptState: string] | null,
];

/** One JSON text for all rows, because the drivers take far longer to hand over a column than SQLite to write it. */
const SELECT_CLAIMS = `
  SELECT json_group_array(json_array(
    id, state, created_at, lost, key, version, generation, parent_id, parent_ref, parent_generation,
    iif(input IS NOT NULL AND coalesce(length(options), 1) BETWEEN 1 AND 512 AND coalesce(length(ledger), 1) BETWEEN 1 AND 512,
      json_array(hex(input), hex(options), hex(ledger)), NULL)
  )) AS claims FROM runs WHERE id ${AMONG}`;
const SELECT_BLOBS = `SELECT ${INPUT} AS input, options, ledger AS attemptState FROM runs WHERE id = ?`;
const LOSE_CLAIM = `claimed = ${READY}, lost = lost + 1`;
/** A failure undoes the whole transaction, and `OR FAIL` spares SQLite the copies with which to undo the statement. */
const MARK_CLAIMED = `UPDATE OR FAIL runs SET claimed = ${CLAIMED}, state = max(state, ${RUNNING}) WHERE id ${AMONG}`;

function blobsOf([input, options, attemptState]: [string, string, string]): Blobs {
  return {
    input: Buffer.from(input, 'hex'),
    options: options ? Buffer.from(options, 'hex') : null,
    attemptState: attemptState ? Buffer.from(attemptState, 'hex') : null,
  };
}

export class Claims {
  readonly #connection: Connection;
  readonly #tag: string;
  readonly #limits: Limits;
  readonly #held = new Map<number, Held>();
  readonly #tokenPrefix = randomBytes(6).toString('base64url');
  #batches = 0;

  constructor(connection: Connection, tag: string, limits: Limits) {
    this.#connection = connection;
    this.#tag = tag;
    this.#limits = limits;
  }

  /** Makes due again whatever the file's last owner had claimed. */
  recover(transaction: Transaction): void {
    const tasks = this.#connection.all<CountRow>(
      `SELECT kind, name, count FROM run_counts WHERE kind != ${WORKFLOW} AND state = ${RUNNING} AND count > 0`,
    );
    for (const { kind, name, count } of tasks) {
      this.#connection.run(
        `UPDATE runs SET ${LOSE_CLAIM}, state = ${PENDING} WHERE kind = ? AND name = ? AND state = ${RUNNING}`,
        [kind, name],
      );
      transaction.count(kind, name, RUNNING, -count);
      transaction.count(kind, name, PENDING, count);
    }
    this.#connection.exec(
      `UPDATE runs INDEXED BY runs_claimed SET ${LOSE_CLAIM} WHERE claimed = ${CLAIMED} AND kind = ${WORKFLOW}`,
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
    if (held.limitKey !== undefined) this.#limits.release(transaction, held.limitKey);
  }

  take(transaction: Transaction, chosen: readonly Chosen[]): Claim[] {
    if (chosen.length === 0) return [];
    const among = [JSON.stringify(chosen.map(({ id }) => id))];
    const [{ claims }] = this.#connection.all<{ claims: string }>(SELECT_CLAIMS, among);
    const tuples = new Map((JSON.parse(claims) as ClaimTuple[]).map((tuple) => [tuple[0], tuple]));
    this.#connection.run(MARK_CLAIMED, among);
    const token = `${this.#tokenPrefix}${++this.#batches}`;
    transaction.onRollback(() => {
      for (const { id } of chosen) this.#held.delete(id);
    });
    return chosen.map((run) => this.#hold(transaction, run, tuples.get(run.id) as ClaimTuple, token));
  }

  /** Holds a step that has just been written as claimed, without reading it back. */
  adopt(transaction: Transaction, { id, name, input, options, parent }: NewRun): Claim {
    const row = rowOf(id, this.#tag);
    const token = `${this.#tokenPrefix}${++this.#batches}`;
    const held: Held = {
      id: row,
      kind: STEP,
      name,
      state: RUNNING,
      parent_id: parent ? rowOf(parent.id, this.#tag) : null,
      parent_ref: parent?.ref ?? null,
      parent_generation: parent?.generation || null,
      token,
      limitKey: undefined,
      woken: false,
    };
    this.#held.set(row, held);
    transaction.onRollback(() => this.#held.delete(row));
    return {
      id,
      token,
      kind: 'step',
      name,
      createdAt: transaction.now,
      lost: 0,
      input,
      options,
      parent: parentOf(held, this.#tag),
    };
  }

  #hold(transaction: Transaction, { limit, queue: { kind, name } }: Chosen, tuple: ClaimTuple, token: string): Claim {
    const [id, state, createdAt, lost, key, version, generation, parent_id, parent_ref, parent_generation, hex] = tuple;
    const { input, options, attemptState } = hex ? blobsOf(hex) : this.#connection.all<Blobs>(SELECT_BLOBS, [id])[0];
    const limitKey = limit?.key;
    const held = { id, kind, name, state, parent_id, parent_ref, parent_generation, token, limitKey, woken: false };
    if (state === PENDING) {
      transaction.move(held, RUNNING);
      held.state = RUNNING;
    }
    this.#held.set(id, held);
    // Every field is cloned to the main thread, so empty ones are left out.
    const claim: Claim = { id: idOf(id, this.#tag), token, kind: KINDS[kind], name, createdAt, lost, input };
    if (key !== null) claim.key = key;
    if (parent_id !== null) claim.parent = parentOf(held, this.#tag);
    if (options) claim.options = options;
    if (attemptState) claim.attemptState = attemptState;
    if (version !== null) claim.version = version;
    if (generation !== null) claim.generation = generation;
    if (limit) claim.limit = { concurrency: limit.concurrency, perSecond: limit.perSecond };
    return claim;
  }
}
