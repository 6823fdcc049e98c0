import type { Change } from '../contract.js';
import { Claims } from './claims.js';
import type { Connection } from './driver.js';
import { storeFailure } from './failures.js';
import { type FileOptions, openFile } from './file.js';
import { type Call, type Failure, type FromThread, failureOf, type Identity, type Operations } from './protocol.js';
import { Reads } from './reads.js';
import { Transaction } from './transaction.js';
import { Writes } from './writes.js';

/** An open store file. It answers calls a batch at a time, so that one sync covers them all. */
export class Database {
  readonly identity: Identity;
  readonly #path: string;
  readonly #connection: Connection;
  readonly #claims: Claims;
  readonly #reads: Reads;
  /** Once damage has been seen, nothing more is written. */
  #damage: Failure | undefined;

  /** The caller holds the lock. With `check`, a small file is first read through for damage. */
  constructor(options: FileOptions, check: boolean) {
    this.#path = options.path;
    this.#connection = openFile(options, check);
    try {
      const [{ tag, lastId }] = this.#connection.all<Identity>('SELECT tag, last_id AS lastId FROM store');
      this.identity = { tag, lastId };
      this.#claims = new Claims(this.#connection, tag);
      this.#reads = new Reads(this.#connection, tag);
      this.#transact((transaction) => this.#claims.recover(transaction));
    } catch (error) {
      const failure = storeFailure(this.#path, error);
      this.#connection.close();
      throw failure;
    }
  }

  /** Returns when the calls are on disk. If one fails they are run again singly, so that it fails alone. */
  answer(calls: readonly Call[]): FromThread {
    let failure = this.#damage;
    if (!failure) {
      try {
        const [replies, changes] = this.#transact((transaction) => {
          const operations = this.#operations(transaction);
          return calls.map(({ number, method, args }) => ({
            number,
            value: Reflect.apply(operations[method], undefined, args),
          }));
        });
        return { replies, changes };
      } catch (error) {
        failure = failureOf(storeFailure(this.#path, error));
        if (failure.code === 'SKUA_STORE_CORRUPT') this.#damage = failure;
      }
    }
    if (calls.length === 1) return { replies: [{ number: calls[0].number, failure }], changes: [] };
    const answers = calls.map((call) => this.answer([call]));
    return { replies: answers.flatMap((one) => one.replies), changes: answers.flatMap((one) => one.changes) };
  }

  close(): void {
    this.#connection.close();
  }

  #transact<Value>(work: (transaction: Transaction) => Value): [Value, Change[]] {
    const transaction = new Transaction();
    try {
      this.#connection.exec('BEGIN');
      return [work(transaction), transaction.commit(this.#connection)];
    } catch (error) {
      transaction.rollback(this.#connection);
      throw error;
    }
  }

  #operations(transaction: Transaction): Operations {
    const claims = this.#claims;
    const reads = this.#reads;
    const writes = new Writes(this.#connection, this.identity.tag, claims, transaction);
    const counted = (): Reads => {
      transaction.writeCounts(this.#connection);
      return reads;
    };
    return {
      now: () => transaction.now,
      add: (runs) => runs.map((run) => writes.add(run)),
      claim: (request) => claims.claim(transaction, request, counted().counts()),
      renew: (fences) => fences.map((fence) => claims.holding(fence) !== undefined),
      ack: (acks) => acks.map((ack) => writes.ack(ack)),
      post: (id, events) => writes.post(id, events),
      cancel: (id) => writes.cancel(id),
      revive: (id, ledger) => writes.revive(id, ledger),
      discard: (id) => writes.discard(id),
      define: (change) => writes.define(change),
      prune: (olderThanMs, limit) => writes.prune(olderThanMs, limit),
      get: (ids, options) => reads.get(ids, options?.input === true),
      list: (query) => counted().list(query),
      events: (id, after, limit) => reads.events(id, after, limit),
      definitions: () => reads.definitions(),
      summary: () => counted().summary(transaction.now),
    };
  }
}
