// Takes the file for an app, and answers that app's main thread and any clients.

import type { Socket } from 'node:net';
import { SkuaError } from '../../../api/errors.js';
import { clearTimeout, setImmediate, setInterval } from '../../../platform/clock.js';
import { Database } from './database.js';
import type { FileOptions } from './file.js';
import { LOCK_PATIENCE_MS, type Lock, lockPause } from './lock.js';
import type { Backend, Call, FromThread } from './protocol.js';
import { Server } from './server.js';
import { Turnstile, UPKEEP_MS } from './turnstile.js';

/** Two apps that start together both step back, so one sighting of another app does not settle it. */
const MAX_APP_SIGHTINGS = 8;

async function takeLock(path: string, serve: (socket: Socket) => void): Promise<Lock> {
  const turnstile = new Turnstile(path, 'app', serve);
  const giveUpAt = performance.now() + LOCK_PATIENCE_MS;
  for (let sightings = 0; sightings < MAX_APP_SIGHTINGS && performance.now() < giveUpAt; await lockPause()) {
    const { lock, app } = await turnstile.enter();
    if (lock) return lock;
    if (app) sightings++;
    app?.destroy();
  }
  throw new SkuaError(
    'SKUA_STORE_LOCKED',
    `The store ${path} is open in another app, and one app owns a file. To enqueue work and await results from other processes, such as a web server's, use attach() there in place of openDurable().`,
  );
}

export async function openAsOwner(options: FileOptions, report: (answer: FromThread) => void): Promise<Backend> {
  const server = new Server(options.path);
  let queue: { call: Call; client?: Socket }[] = [];
  let database: Database | undefined;

  /** Whatever arrived during the last commit makes the next one. */
  function flush(): void {
    const batch = queue;
    queue = [];
    if (!database) return;
    const { replies, changes } = database.answer(batch.map(({ call }) => call));
    if (batch.length > 0) report({ replies: replies.filter((_, index) => !batch[index].client), changes });
    if (database.lost) {
      leave();
      return;
    }
    for (const [index, { client }] of batch.entries()) if (client) server.reply(client, replies[index]);
    server.report(changes);
  }

  function submit(call: Call, client?: Socket): void {
    if (queue.push({ call, client }) === 1) setImmediate(flush);
  }

  function serve(socket: Socket): void {
    if (database) server.admit(socket, (call) => submit(call, socket));
    else socket.destroy();
  }

  function leave(): void {
    clearTimeout(upkeep);
    lock.release();
    server.hangUp();
  }

  const lock = await takeLock(options.path, serve);
  try {
    database = new Database(options, true, lock);
    lock.removeDead();
  } catch (error) {
    lock.release();
    throw error;
  }
  const upkeep = setInterval(() => {
    void lock.restore();
    flush();
  }, UPKEEP_MS);
  return {
    identity: database.identity,
    submit,
    async close() {
      flush();
      try {
        database?.close();
      } finally {
        database = undefined;
        leave();
      }
    },
  };
}
