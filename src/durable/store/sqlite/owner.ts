import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { SkuaError } from '../../../api/errors.js';
import { Database } from './database.js';
import { storeFailure } from './failures.js';
import type { FileOptions } from './file.js';
import { tryLock } from './lock.js';
import { type Backend, type Call, type FromThread, failureOf, type Method, type Reply } from './protocol.js';
import { GREETING, MAX_CALL_BYTES, receive, send } from './wire.js';

/** How long to wait for guests to let go. */
export const LOCK_PATIENCE_MS = 10_000;
/** Two apps that start together both step back, so one sighting of another app does not settle it. */
const MAX_APP_SIGHTINGS = 8;

/** What a guest may ask: it neither adds nor claims work. */
const GUEST_METHODS: readonly Method[] = [
  'now',
  'get',
  'list',
  'events',
  'definitions',
  'summary',
  'post',
  'cancel',
  'revive',
  'retry',
  'discard',
  'pause',
  'backup',
];

export function lockPause(): Promise<void> {
  return sleep(5 + Math.random() * 30);
}

export function lockedOut(path: string): SkuaError {
  return new SkuaError(
    'SKUA_STORE_LOCKED',
    `The store ${path} is open in another app. One app owns a file: close that one, or use attach() to look in.`,
  );
}

async function lock(path: string, serve: (socket: Socket) => void): Promise<() => void> {
  const giveUpAt = performance.now() + LOCK_PATIENCE_MS;
  for (let sightings = 0; sightings < MAX_APP_SIGHTINGS && performance.now() < giveUpAt; await lockPause()) {
    const attempt = await tryLock(path, 'app', serve);
    if (attempt.release) return attempt.release;
    if (attempt.app) sightings++;
    attempt.app?.destroy();
  }
  throw lockedOut(path);
}

function replyTo(socket: Socket, reply: Reply, path: string): void {
  try {
    send(socket, reply);
  } catch (error) {
    send(socket, { number: reply.number, failure: failureOf(storeFailure(path, error)) });
  }
}

/** Takes the file for an app, and answers that app's main thread and any guests. */
export async function openAsOwner(options: FileOptions, report: (answer: FromThread) => void): Promise<Backend> {
  const guests = new Set<Socket>();
  let queue: { call: Call; guest?: Socket }[] = [];
  let database: Database | undefined;

  /** Whatever arrived during the last commit makes the next one. */
  function flush(): void {
    const batch = queue;
    queue = [];
    if (!database || batch.length === 0) return;
    const { replies, changes } = database.answer(batch.map(({ call }) => call));
    report({ replies: replies.filter((_, index) => !batch[index].guest), changes });
    for (const [index, { guest }] of batch.entries()) if (guest) replyTo(guest, replies[index], options.path);
  }

  function submit(call: Call, guest?: Socket): void {
    if (queue.push({ call, guest }) === 1) setImmediate(flush);
  }

  function serve(socket: Socket): void {
    if (!database) return void socket.destroy();
    guests.add(socket.on('close', () => guests.delete(socket)));
    send(socket, GREETING);
    receive(socket, MAX_CALL_BYTES, (value) => {
      const call = value as Call;
      if (!GUEST_METHODS.includes(call.method)) throw new TypeError('Not a call that a guest may make');
      submit(call, socket);
    });
  }

  const release = await lock(options.path, serve);
  try {
    database = new Database(options, true);
  } catch (error) {
    release();
    throw error;
  }
  return {
    identity: database.identity,
    submit,
    async close() {
      flush();
      try {
        database?.close();
      } finally {
        database = undefined;
        release();
        for (const guest of guests) guest.destroy();
      }
    },
  };
}
