// Adds runs within a transaction that the application has open on a `pg` client of its own. It changes none of that
// client's settings and relies on none, and never commits or rolls back.

import type { ClientBase, QueryResult } from 'pg';
import { describeError, SkuaError } from '../../../api/errors.js';
import { setTimeout } from '../../../platform/clock.js';
import type { NewRun } from '../contract.js';
import { addRuns } from './additions.js';
import { announce } from './changes.js';
import { texts } from './columns.js';
import type { Transaction } from './database.js';
import { sqlState } from './failures.js';
import { TYPES } from './parsers.js';
import type { Queue } from './queue.js';
import { hasMessage, messageOf, type Row } from './rows.js';
import type { Settings } from './settings.js';

const NO_ACTIVE_TRANSACTION = '25P01';
/** The caller may hold the only connection that a pooler has, and then no queue can be made until it commits. */
const PREPARE_MS = 1000;

/** The latest call on each client. The driver wants one statement at a time. */
const latestCalls = new WeakMap<object, Promise<unknown>>();

export interface Destination extends Pick<Settings, 'schema' | 'bossSchema'> {
  /** The name of the store's database, as the server has it. */
  database: string;
  queue: Queue;
}

/** As `Store.add`. */
export function addForCaller(client: unknown, runs: readonly NewRun[], destination: Destination): Promise<string[]> {
  if (!isClient(client)) throw invalid('must be a connected client of the package pg');
  if ('totalCount' in client) throw invalid('is a pool. Take a client from it with connect(), and send that BEGIN');
  // Such a client would keep the statements until it is connected. Older copies of the driver cannot tell.
  if (client.getTransactionStatus?.() === null) throw invalid('is not connected');
  const call = async (): Promise<string[]> => add(await CallerTransaction.join(client, destination), runs, destination);
  const result = (latestCalls.get(client) ?? Promise.resolve()).then(call, call);
  latestCalls.set(client, result);
  return result;
}

async function add(
  transaction: CallerTransaction,
  runs: readonly NewRun[],
  { queue, bossSchema }: Destination,
): Promise<string[]> {
  /** A queue that is newer than the snapshot of a REPEATABLE READ transaction cannot take its messages. */
  async function inspect(rows: readonly Row[]): Promise<void> {
    const queues = [...new Set(rows.map((row) => row.queue))];
    const patience = new Promise((resolve) => setTimeout(resolve, PREPARE_MS).unref());
    await Promise.race([queue.prepare(queues).catch(() => {}), patience]);
    const visible = await transaction.rows<{ name: string }>(
      `SELECT name FROM "${bossSchema}".queue WHERE name = ANY ($1::text[])`,
      [texts(queues.filter((name) => queue.isPrepared(name)))],
    );
    for (const row of rows) if (!visible.some(({ name }) => name === row.queue)) row.message = null;
  }
  // A lock on new limits would last until the caller commits, and hold up every other addition of one.
  const { ids, created } = await addRuns(transaction, runs, { onConflict: 'refuse', exclusive: false, inspect });
  await queue.send(
    transaction,
    created.filter(hasMessage).map((row) => messageOf(row)),
  );
  announce(transaction, { work: created.length > 0 });
  await transaction.leave();
  return ids;
}

class CallerTransaction implements Transaction {
  readonly begun = Promise.resolve();
  readonly schema: string;
  now = 0;
  stillOpen = 'false';
  readonly #client: ClientBase;
  /** Rejected from the first failure on. */
  #latest: Promise<unknown> = Promise.resolve();

  static async join(client: ClientBase, { schema, database }: Destination): Promise<CallerTransaction> {
    const transaction = new CallerTransaction(client, schema);
    // SAVEPOINT is the one statement that tells, without harm, whether a transaction is open.
    const [found] = await transaction.rows<Record<'now' | 'id' | 'database' | 'runs', string | null>>(
      `SAVEPOINT skua; RELEASE skua;
       SELECT floor(extract(epoch FROM statement_timestamp()) * 1000)::text AS now, pg_current_xact_id()::text AS id,
              current_database()::text AS database, to_regclass('"${schema}".runs')::text AS runs`,
    );
    if (found.database !== database || found.runs === null) {
      throw invalid(`is connected to the database "${found.database}", which does not hold this store`);
    }
    transaction.now = Number(found.now);
    transaction.stillOpen = `pg_current_xact_id() = '${found.id}'`;
    return transaction;
  }

  private constructor(client: ClientBase, schema: string) {
    this.#client = client;
    this.schema = schema;
  }

  rows<Found>(text: string, values?: unknown[]): Promise<Found[]> {
    const answer = this.#latest.then(async () => {
      const result: QueryResult | QueryResult[] = await this.#client
        .query({ text, values, types: TYPES })
        .catch((cause) => {
          if (sqlState(cause) === NO_ACTIVE_TRANSACTION) throw invalid('has no open transaction. Send it BEGIN first');
          // Never SKUA_STORE_UNAVAILABLE: only the caller can repeat its transaction.
          throw new SkuaError('SKUA_STORE_FAILED', `The caller's transaction failed: ${describeError(cause)}`, {
            cause,
          });
        });
      return [result].flat().flatMap(({ rows }) => rows);
    });
    this.#latest = answer;
    answer.catch(() => {});
    return answer;
  }

  write(text: string, values?: unknown[]): void {
    void this.rows(text, values);
  }

  /** Waits for the writes. */
  async leave(): Promise<void> {
    const open = await this.rows(`SELECT WHERE ${this.stillOpen}`);
    if (open.length === 0)
      throw invalid('ended its transaction during the call. Await the call before COMMIT or ROLLBACK');
  }
}

function isClient(client: unknown): client is ClientBase {
  return typeof (client as ClientBase | null)?.query === 'function';
}

function invalid(problem: string): SkuaError {
  return new SkuaError('SKUA_INVALID_OPTION', `The option "client" ${problem}`);
}
