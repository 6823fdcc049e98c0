// An open store file, which answers calls for whoever holds its lock.

import { backUp } from './backup.js';
import type { Connection } from './driver.js';
import { Executor } from './executor.js';
import { storeFailure } from './failures.js';
import { type FileOptions, openFile } from './file.js';
import { type Call, type FromThread, failureOf, type Identity, type Reply } from './protocol.js';

export class Database {
  readonly identity: Identity;
  readonly #path: string;
  readonly #connection: Connection;
  readonly #executor: Executor;

  /** The caller holds the lock. With `check`, a small file is first read through for damage. */
  constructor(options: FileOptions, check: boolean) {
    this.#path = options.path;
    this.#connection = openFile(options, check);
    try {
      this.#executor = new Executor({ connection: this.#connection, path: this.#path, now: Date.now });
      this.identity = this.#executor.identity;
    } catch (error) {
      const failure = storeFailure(this.#path, error);
      this.#connection.close();
      throw failure;
    }
  }

  /** Returns when the calls are on disk, with a reply for each in their order. */
  answer(calls: readonly Call[]): FromThread {
    // A backup cannot be part of a transaction, so it follows the others.
    const { replies, changes } = this.#executor.answer(calls.filter(({ method }) => method !== 'backup'));
    let next = 0;
    return { replies: calls.map((call) => (call.method === 'backup' ? this.#backUp(call) : replies[next++])), changes };
  }

  close(): void {
    this.#connection.close();
  }

  #backUp({ number, args }: Call): Reply {
    try {
      backUp(this.#connection, this.#path, args[0] as string);
      return { number };
    } catch (error) {
      return { number, failure: failureOf(storeFailure(this.#path, error)) };
    }
  }
}
