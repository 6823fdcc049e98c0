// Answers the main thread of a process that does not own the file. Calls go to the app that does, over its socket. While
// there is none, the client opens the file for one batch at a time. A call whose app has died is sent again.

import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import type { Socket } from 'node:net';
import { SkuaError } from '../../../api/errors.js';
import { clearTimeout, setInterval } from '../../../platform/clock.js';
import { Database } from './database.js';
import { sizeOf, storeFailure } from './failures.js';
import type { FileOptions } from './file.js';
import { findApp, lockPause } from './lock.js';
import {
  ANY_CHANGE,
  type Backend,
  type Call,
  CLIENT_WRITES,
  errorOf,
  type FromThread,
  failureOf,
  type Reply,
} from './protocol.js';
import { Turnstile } from './turnstile.js';
import { frameOf, GREETING, MAX_CALL_BYTES, MAX_REPLY_BYTES, receive } from './wire.js';

const TICK_MS = 200;
/** Thirty seconds without an answer. It is counted in ticks, so that a client which was itself stopped blames nobody. */
const MAX_SILENT_TICKS = 150;
/** The coarsest times that a file system keeps. */
const MTIME_GRAIN_MS = 2000;

class Client implements Backend {
  /** No id has this tag, so the owner knows the ids that a client makes for provisional ones. */
  readonly identity = { tag: '', lastId: 0 };
  readonly #options: FileOptions;
  readonly #report: (answer: FromThread) => void;
  readonly #turnstile: Turnstile;
  readonly #name = randomBytes(9).toString('base64url');
  readonly #unanswered = new Map<number, Call>();
  #app: Socket | undefined;
  #greeted = false;
  #seeking = false;
  #opened = false;
  #timer: NodeJS.Timeout | undefined;
  #silentTicks = 0;
  #lastSeen = '';
  #onIdle: (() => void) | undefined;

  constructor(options: FileOptions, report: (answer: FromThread) => void) {
    this.#options = options;
    this.#report = report;
    this.#turnstile = new Turnstile(options.path, 'client', (socket) => socket.destroy());
  }

  submit(call: Call): void {
    this.#unanswered.set(call.number, call);
    const [oldestOpen] = this.#unanswered.keys();
    if (CLIENT_WRITES.includes(call.method)) call.receipt = { client: this.#name, oldestOpen };
    this.#keepTicking();
    if (this.#greeted) this.#send(call);
    else void this.#seek();
  }

  async close(): Promise<void> {
    if (this.#unanswered.size > 0) await new Promise<void>((resolve) => (this.#onIdle = resolve));
    this.#app?.destroy();
  }

  /** Goes on until there is an app to ask, or nothing to ask. */
  async #seek(): Promise<void> {
    if (this.#seeking) return;
    this.#seeking = true;
    while (!this.#app) {
      try {
        const app = await findApp(this.#options.path);
        if (app) this.#follow(app);
        else if (this.#unanswered.size > 0) await this.#visit();
      } catch (error) {
        this.#fail(storeFailure(this.#options.path, error));
      }
      // The pause gathers a batch, and leaves other clients their turn at the lock.
      await lockPause();
      if (this.#unanswered.size === 0) break;
    }
    this.#seeking = false;
  }

  async #visit(): Promise<void> {
    const { lock, app } = await this.#turnstile.enter();
    if (app) this.#follow(app);
    if (!lock) return;
    let answer: FromThread | undefined;
    try {
      const first = !this.#opened;
      const database = new Database({ ...this.#options, create: first && this.#options.create }, first, lock);
      lock.removeDead();
      answer = database.answer([...this.#unanswered.values()]);
      // The calls then go to whoever has taken the store.
      if (database.lost) answer = undefined;
      database.close();
    } finally {
      lock.release();
      if (answer) this.#settle(answer);
    }
  }

  #follow(app: Socket): void {
    if (app.destroyed) return;
    this.#app = app;
    app.on('close', () => {
      this.#app = undefined;
      this.#greeted = false;
      this.#lastSeen = '';
      this.#keepTicking();
      if (this.#unanswered.size > 0) void this.#seek();
    });
    receive(app, MAX_REPLY_BYTES, (value) => {
      if (this.#greeted) return this.#settle(value as FromThread);
      if (value !== GREETING) {
        const message = `The app on ${this.#options.path} runs another release of skua. Use the same release for both.`;
        this.#fail(new SkuaError('SKUA_STORE_VERSION', message));
        return void app.destroy();
      }
      this.#greeted = true;
      for (const call of this.#unanswered.values()) this.#send(call);
      this.#report({ replies: [], changes: ANY_CHANGE });
    });
  }

  #send(call: Call): void {
    try {
      this.#app?.write(frameOf(call, MAX_CALL_BYTES));
    } catch (error) {
      this.#fail(storeFailure(this.#options.path, error), [call.number]);
    }
  }

  #settle(answer: FromThread): void {
    for (const { number } of answer.replies) this.#unanswered.delete(number);
    this.#opened ||= answer.replies.length > 0;
    this.#silentTicks = 0;
    this.#report(answer);
    if (this.#unanswered.size === 0) this.#onIdle?.();
  }

  #fail(error: SkuaError, numbers = [...this.#unanswered.keys()]): void {
    this.#settle({ replies: numbers.map((number) => ({ number, failure: failureOf(error) })), changes: [] });
  }

  #keepTicking(): void {
    this.#timer ??= setInterval(() => this.#tick(), TICK_MS);
  }

  #tick(): void {
    if (this.#unanswered.size > 0 && ++this.#silentTicks > MAX_SILENT_TICKS) {
      const message = `The process that has ${this.#options.path} open does not answer. The call may still take effect.`;
      this.#fail(new SkuaError('SKUA_STORE_LOCKED', message));
      this.#app?.destroy();
    }
    if (!this.#app) {
      if (this.#mayHaveChanged()) this.#report({ replies: [], changes: ANY_CHANGE });
      void this.#seek();
    } else if (this.#unanswered.size === 0) {
      clearTimeout(this.#timer);
      this.#timer = undefined;
    }
  }

  /** With no app to report changes, the files show whether another client, or an app that came and went, has written. */
  #mayHaveChanged(): boolean {
    const { path } = this.#options;
    const before = this.#lastSeen;
    try {
      const { mtimeMs } = statSync(path);
      this.#lastSeen = `${mtimeMs} ${sizeOf(`${path}-wal`)} ${Date.now() - mtimeMs < MTIME_GRAIN_MS}`;
    } catch {
      // Whoever looks again is told why.
      this.#lastSeen = 'unreadable';
    }
    return this.#lastSeen !== before;
  }
}

export async function openAsClient(options: FileOptions, report: (answer: FromThread) => void): Promise<Backend> {
  let onOpened: (reply: Reply) => void;
  const client = new Client(options, (answer) => {
    if (answer.replies[0]?.number === 0) onOpened(answer.replies[0]);
    else report(answer);
  });
  const { failure } = await new Promise<Reply>((resolve) => {
    onOpened = resolve;
    client.submit({ number: 0, method: 'now', args: [] });
  });
  if (failure) throw errorOf(failure);
  return client;
}
