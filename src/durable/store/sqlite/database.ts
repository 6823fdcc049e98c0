// An open store file, which answers calls for whoever holds its lock.

import { backUp } from './backup.js';
import { Executor } from './executor.js';
import { storeFailure } from './failures.js';
import { type FileOptions, StoreFile } from './file.js';
import type { Holder } from './ownership.js';
import { type Call, type FromThread, failureOf, type Identity, type Reply } from './protocol.js';

/** For a file that no other process knows of. */
const UNLOCKED: Holder = { name: 'unlocked', foundDead: () => false };

export class Database {
  readonly identity: Identity;
  readonly #path: string;
  readonly #file: StoreFile;
  readonly #executor: Executor;

  /** With `check`, a small file is first read through for damage. */
  constructor(options: FileOptions, check: boolean, holder = UNLOCKED) {
    this.#path = options.path;
    this.#file = new StoreFile(options, check, holder);
    try {
      this.#executor = new Executor({ connection: this.#file.connection, path: this.#path, now: Date.now });
      this.identity = this.#executor.identity;
    } catch (error) {
      const failure = storeFailure(this.#path, error);
      this.#file.close();
      throw failure;
    }
  }

  /** Whether another owner has taken the store, so that every call fails. */
  get lost(): boolean {
    return this.#file.lost !== undefined;
  }

  /** Returns when the calls are on disk, with a reply for each in their order. With none, it only looks after the files. */
  answer(calls: readonly Call[]): FromThread {
    try {
      this.#file.beforeWrite();
      // A backup cannot be part of a transaction, so it follows the others.
      const { replies, changes } = this.#executor.answer(calls.filter(({ method }) => method !== 'backup'));
      this.#file.secure();
      let next = 0;
      return {
        replies: calls.map((call) => (call.method === 'backup' ? this.#backUp(call) : replies[next++])),
        changes,
      };
    } catch (error) {
      const failure = failureOf(storeFailure(this.#path, error));
      return { replies: calls.map(({ number }) => ({ number, failure })), changes: [] };
    }
  }

  close(): void {
    this.#file.close();
  }

  #backUp({ number, args }: Call): Reply {
    try {
      backUp(this.#file.connection, this.#path, args[0] as string);
      return { number };
    } catch (error) {
      return { number, failure: failureOf(storeFailure(this.#path, error)) };
    }
  }
}
