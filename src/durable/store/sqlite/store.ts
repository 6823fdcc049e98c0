// Opens a store in a SQLite file, on a thread of its own, and passes calls to that thread.

import source from 'thread:./thread.ts';
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { Worker } from 'node:worker_threads';
import { describeError, SkuaError } from '../../../api/errors.js';
import { wallClock } from '../../../platform/wall-clock.js';
import type { Change, Store, StoreSource } from '../contract.js';
import { type Driver, defaultDriver, findWasmDriver } from './driver.js';
import { type Endpoint, storeOver } from './facade.js';
import { storeFailure } from './failures.js';
import type { Role } from './lock.js';
import {
  CLIENT_READS,
  CLIENT_WRITES,
  errorOf,
  type FromThread,
  type Identity,
  type Method,
  type Named,
  runsOf,
  type ThreadOptions,
  type ToThread,
} from './protocol.js';

/** Under load V8 would grow this to 48 MB, which makes the store no quicker. */
const YOUNG_HEAP = { maxYoungGenerationSizeMb: 12 };

/** The main thread's end of the store's thread. */
class Channel implements Endpoint {
  readonly opened: Promise<Identity>;
  readonly listeners = new Set<(change: Change) => void>();
  readonly #thread: Worker;
  readonly #exited: Promise<void>;
  readonly #unanswered = new Map<number, { resolve(value: never): void; reject(error: unknown): void }>();
  #lastNumber = 0;
  #keepAlive = false;
  #refusal: SkuaError | undefined;

  constructor(options: ThreadOptions) {
    this.#thread = new Worker(source, {
      eval: true,
      workerData: options,
      name: 'skua store',
      resourceLimits: YOUNG_HEAP,
    });
    this.opened = new Promise((resolve, reject) => this.#unanswered.set(0, { resolve, reject }));
    this.#thread.on('message', (answer: FromThread) => this.#receive(answer));
    let cause: unknown = 'it exited';
    this.#thread.on('error', (error) => {
      cause = error;
    });
    this.#exited = new Promise((resolve) => {
      this.#thread.on('exit', () => {
        const error = new SkuaError('SKUA_STORE_FAILED', `The store's thread stopped: ${describeError(cause)}`, {
          cause,
        });
        this.#refusal ??= error;
        for (const { reject } of this.#unanswered.values()) reject(error);
        this.#unanswered.clear();
        resolve();
      });
    });
  }

  call(method: Method, args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#refusal) throw this.#refusal;
      const number = ++this.#lastNumber;
      this.#thread.postMessage({ number, method, args } satisfies ToThread);
      if (this.#unanswered.set(number, { resolve, reject }).size === 1) this.#thread.ref();
    });
  }

  keepAlive(wanted: boolean): void {
    this.#keepAlive = wanted;
    this.#updateRef();
  }

  close(): Promise<void> {
    if (!this.#refusal) this.#thread.postMessage('close' satisfies ToThread);
    this.#refusal = new SkuaError('SKUA_CLOSED', 'The store is closed.');
    this.#updateRef();
    return this.#exited;
  }

  #updateRef(): void {
    if (this.#keepAlive || this.#refusal || this.#unanswered.size > 0) this.#thread.ref();
    else this.#thread.unref();
  }

  #receive({ replies, changes }: FromThread): void {
    for (const { number, value, failure } of replies) {
      const caller = this.#unanswered.get(number);
      this.#unanswered.delete(number);
      if (failure) caller?.reject(errorOf(failure));
      else caller?.resolve(value as never);
    }
    this.#updateRef();
    for (const change of changes) for (const listener of this.listeners) listener(change);
  }
}

let wasmModule: unknown;

/** V8 shares compiled code between threads for as long as one of them holds it, which makes a second open far cheaper. */
function keepWasmCompiled(wasmDriver: string): void {
  const { WebAssembly } = globalThis as unknown as { WebAssembly: { compile(bytes: Uint8Array): Promise<unknown> } };
  if (wasmModule) return;
  // If this fails, the thread compiles for itself, and reports what it finds.
  wasmModule = readFile(wasmDriver.replace(/\.js$/, '.wasm'))
    .then(WebAssembly.compile)
    .catch(() => {});
}

/** A client's writes are answered with the ids that the owner gave to their runs. */
class ClientChannel extends Channel {
  override async call(method: Method, args: unknown[]): Promise<unknown> {
    if (CLIENT_READS.includes(method)) return super.call(method, args);
    if (!CLIENT_WRITES.includes(method))
      throw new SkuaError('SKUA_STORE_FAILED', 'Only the app takes work from a file.');
    const { ids, value } = (await super.call(method, args)) as Named;
    for (const [index, run] of runsOf(method, args).entries()) run.id = ids[index];
    return value;
  }
}

function startChannel(options: ThreadOptions): Channel {
  try {
    return options.role === 'app' ? new Channel(options) : new ClientChannel(options);
  } catch (error) {
    throw storeFailure(options.path, error);
  }
}

async function open(options: ThreadOptions): Promise<Store> {
  if (options.wasmDriver) keepWasmCompiled(options.wasmDriver);
  const channel = startChannel(options);
  const identity = await channel.opened.catch(async (error) => {
    await channel.close();
    throw error;
  });
  return storeOver(channel, identity, wallClock);
}

/** The store in one SQLite file. A client's store does all but take work, and its ids are provisional. */
export function sqlite(path: string, role: Role = 'app', driver: Driver = defaultDriver()): StoreSource {
  return {
    open: async ({ create }) =>
      open({ path: resolve(path), role, create, wasmDriver: driver === 'wasm' ? findWasmDriver() : undefined }),
  };
}
