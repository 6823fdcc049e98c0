// Carries out calls on an open database. A batch of calls is one transaction, so that one sync covers them all.

import type { Change, ClaimRequest, NewRun, RunQuery } from '../contract.js';
import { Claims } from './claims.js';
import { Dispatcher } from './dispatcher.js';
import type { Connection } from './driver.js';
import { storeFailure } from './failures.js';
import { idOf, NO_ROW, nextRowNumber, rowOf } from './ids.js';
import { Limits } from './limits.js';
import {
  type Call,
  type Failure,
  type FromThread,
  failureOf,
  type Identity,
  type Named,
  type Operations,
  runsOf,
  withRuns,
} from './protocol.js';
import { Queues } from './queues.js';
import { Reads } from './reads.js';
import { answerOnce, pruneReceipts } from './receipts.js';
import { Transaction } from './transaction.js';
import { Writes } from './writes.js';

export interface ExecutorOptions {
  connection: Connection;
  /** Names the store in errors. */
  path: string;
  now(): number;
}

export class Executor {
  readonly identity: Identity;
  readonly #options: ExecutorOptions;
  readonly #limits: Limits;
  readonly #claims: Claims;
  readonly #reads: Reads;
  readonly #dispatcher: Dispatcher;
  #lastRow: number;
  /** Once damage has been seen, nothing more is written. */
  #damage: Failure | undefined;

  constructor(options: ExecutorOptions) {
    const { connection } = options;
    const [{ tag, lastId }] = connection.all<Identity>('SELECT tag, last_id AS lastId FROM store');
    this.identity = { tag, lastId };
    this.#lastRow = lastId;
    this.#options = options;
    this.#limits = new Limits(connection);
    this.#claims = new Claims(connection, tag, this.#limits);
    this.#reads = new Reads(connection, tag);
    this.#dispatcher = new Dispatcher(this.#reads, new Queues(connection), this.#limits, this.#claims);
    this.#transact((transaction) => this.#claims.recover(transaction));
  }

  /** Returns when the calls are committed. If one fails they are run again singly, so that it fails alone. */
  answer(calls: readonly Call[]): FromThread {
    if (calls.length === 0) return { replies: [], changes: [] };
    let failure = this.#damage;
    if (!failure) {
      try {
        const [replies, changes] = this.#transact((transaction) => {
          const operations = this.#operations(transaction);
          return calls.map((call) => ({ number: call.number, value: this.#perform(call, operations, transaction) }));
        });
        return { replies, changes };
      } catch (error) {
        failure = failureOf(storeFailure(this.#options.path, error));
        if (failure.code === 'SKUA_STORE_CORRUPT') this.#damage = failure;
      }
    }
    if (calls.length === 1) return { replies: [{ number: calls[0].number, failure }], changes: [] };
    const answers = calls.map((call) => this.answer([call]));
    return { replies: answers.flatMap((one) => one.replies), changes: answers.flatMap((one) => one.changes) };
  }

  #perform({ number, method, args, receipt }: Call, operations: Operations, transaction: Transaction): unknown {
    const perform = (given: unknown[]) => Reflect.apply(operations[method as keyof Operations], undefined, given);
    if (!receipt) return perform(args);
    return answerOnce(this.#options.connection, transaction.now, number, receipt, (): Named => {
      // The call keeps its provisional ids. If it is sent to another owner, that one may have given these to other runs.
      const runs = runsOf(method, args).map((run) => ({ ...run, id: this.#name(run, transaction) }));
      return { ids: runs.map(({ id }) => id), value: perform(withRuns(method, args, runs)) };
    });
  }

  /** The id that replaces a client's provisional one. The number is spent even if the run's key is taken, since the client learns it. */
  #name(run: NewRun, transaction: Transaction): string {
    const { tag } = this.identity;
    const isProvisional = rowOf(run.id, tag) === NO_ROW;
    if (isProvisional) this.#lastRow = nextRowNumber(this.#lastRow, transaction.now, 'client');
    transaction.lastId = Math.max(transaction.lastId, this.#lastRow);
    return isProvisional ? idOf(this.#lastRow, tag) : run.id;
  }

  #transact<Value>(work: (transaction: Transaction) => Value): [Value, Change[]] {
    const { connection, now } = this.#options;
    const transaction = new Transaction(now());
    try {
      connection.run('BEGIN', []);
      return [work(transaction), transaction.commit(connection)];
    } catch (error) {
      transaction.rollback(connection);
      throw error;
    }
  }

  #operations(transaction: Transaction): Operations {
    const { connection } = this.#options;
    const claims = this.#claims;
    const reads = this.#reads;
    const writes = new Writes({ connection, tag: this.identity.tag, claims, limits: this.#limits, transaction });
    /** Has a method see the counts of runs as this transaction has left them so far. */
    const counted =
      <Argument, Value>(method: (argument: Argument) => Value) =>
      (argument?: Argument) => {
        transaction.writeCounts(connection);
        return method(argument as Argument);
      };
    return {
      now: () => transaction.now,
      add: (runs) => runs.map((run) => writes.add(run)),
      claim: counted((request: ClaimRequest) => this.#dispatcher.claim(transaction, request)),
      renew: (fences) => fences.map((fence) => claims.holding(fence) !== undefined),
      ack: (acks) => acks.map((ack) => writes.ack(ack)),
      advance: (advances) => advances.map((advance) => writes.advance(advance)),
      post: (id, events, guard) => writes.post(id, events, guard),
      cancel: (id) => writes.cancel(id),
      revive: (id, attemptState, options) => writes.revive(id, attemptState, options?.needsKey === true),
      retry: (retries) => writes.retry(retries),
      discard: (id) => writes.discard(id),
      pause: (task, paused) => writes.pause(task, paused),
      define: (change) => writes.define(change),
      prune: (olderThanMs, limit) => {
        this.#limits.prune(transaction.now);
        pruneReceipts(connection, transaction.now);
        return writes.prune(olderThanMs, limit);
      },
      get: (ids, options) => reads.get(ids, options?.input === true),
      list: counted((query: RunQuery) => reads.list(query)),
      events: (id, after, limit) => reads.events(id, after, limit),
      definitions: () => reads.definitions(),
      summary: counted(() => reads.summary(transaction.now)),
    };
  }
}
