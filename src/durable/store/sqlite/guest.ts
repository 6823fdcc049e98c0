import type { Socket } from 'node:net';
import { SkuaError } from '../../../api/errors.js';
import { Database } from './database.js';
import { storeFailure } from './failures.js';
import type { FileOptions } from './file.js';
import { tryLock } from './lock.js';
import { LOCK_PATIENCE_MS, lockedOut, lockPause } from './owner.js';
import { type Backend, type Call, errorOf, type FromThread, failureOf, type Reply } from './protocol.js';
import { GREETING, MAX_REPLY_BYTES, receive, send } from './wire.js';

/** An app that says nothing for this long is stopped or stuck. */
const SILENCE_MS = 30_000;

/** Sends calls to the app behind `socket`. Gives nothing if it hung up before greeting, and so has seen none of them. */
function askApp(socket: Socket, calls: readonly Call[], path: string): Promise<Reply[] | undefined> {
  return new Promise<Reply[] | undefined>((resolve, reject) => {
    let replies: Reply[] | undefined;
    const hungUp = () =>
      replies ? reject(new SkuaError('SKUA_STORE_UNAVAILABLE', `The app on ${path} has stopped.`)) : resolve(undefined);
    if (socket.destroyed) return hungUp();
    socket.on('close', hungUp).setTimeout(SILENCE_MS, () => {
      reject(new SkuaError('SKUA_STORE_LOCKED', `The app that has ${path} open does not answer.`));
    });
    receive(socket, MAX_REPLY_BYTES, (value) => {
      if (replies) {
        if (replies.push(value as Reply) === calls.length) resolve(replies);
      } else if (value === GREETING) {
        replies = [];
        for (const call of calls) send(socket, call);
      } else {
        reject(
          new SkuaError('SKUA_STORE_VERSION', `The app on ${path} runs another release of skua. Use that release.`),
        );
      }
    });
  }).finally(() => socket.destroy());
}

/** Has the running app answer, or if there is none, opens the file for just these calls, so that an app can start. */
async function visit(options: FileOptions, calls: readonly Call[], check: boolean): Promise<Reply[]> {
  for (const giveUpAt = performance.now() + LOCK_PATIENCE_MS; performance.now() < giveUpAt; await lockPause()) {
    const attempt = await tryLock(options.path, 'guest', (socket) => socket.destroy());
    if (attempt.release) {
      try {
        const database = new Database(options, check);
        const { replies } = database.answer(calls);
        database.close();
        return replies;
      } finally {
        attempt.release();
      }
    }
    const replies = attempt.app && (await askApp(attempt.app, calls, options.path));
    if (replies) return replies;
  }
  throw lockedOut(options.path);
}

/** Answers the main thread of a process that does not own the file. */
export async function openAsGuest(options: FileOptions, report: (answer: FromThread) => void): Promise<Backend> {
  const [{ failure }] = await visit(options, [{ number: 0, method: 'now', args: [] }], true);
  if (failure) throw errorOf(failure);
  let queue: Call[] = [];
  let visiting = Promise.resolve();

  async function flush(): Promise<void> {
    const calls = queue;
    queue = [];
    const replies = await visit(options, calls, false).catch((error) => {
      const failure = failureOf(storeFailure(options.path, error));
      return calls.map(({ number }) => ({ number, failure }));
    });
    report({ replies, changes: [] });
  }

  return {
    identity: { tag: '', lastId: 0 },
    submit(call) {
      // The pause gathers a batch, and leaves an app that is starting its turn at the lock.
      if (queue.push(call) === 1) visiting = visiting.then(lockPause).then(flush);
    },
    close: () => visiting,
  };
}
