// The store's thread. It holds the lock and the file, so that neither a sync nor a query stops the main thread, and an
// operator is answered even while the main thread is busy.

import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { SkuaError } from '../../errors.js';
import { storeFailure } from './failures.js';
import { openAsGuest } from './guest.js';
import { openAsOwner } from './owner.js';
import { type Backend, type FromThread, failureOf, type ThreadOptions, type ToThread } from './protocol.js';

const port = parentPort as MessagePort;
const options = workerData as ThreadOptions;
const report = (answer: FromThread) => port.postMessage(answer);

/** Every name for one file must lead to one lock. */
function realPath({ path, create }: ThreadOptions): string {
  if (existsSync(path)) return realpathSync(path);
  if (!create) throw new SkuaError('SKUA_NOT_FOUND', `There is no store at ${path}.`);
  if (!existsSync(dirname(path)))
    throw new SkuaError('SKUA_STORE_FAILED', `The directory of the store ${path} does not exist.`);
  return join(realpathSync(dirname(path)), basename(path));
}

async function open(): Promise<Backend> {
  const path = realPath(options);
  return (options.role === 'app' ? openAsOwner : openAsGuest)({ ...options, path }, report);
}

// Node 22 calls `node:sqlite` experimental, which is not for skua's users to act on.
process.removeAllListeners('warning');

open().then(
  (backend) => {
    port.on('message', (message: ToThread) => {
      if (message === 'close') void backend.close().finally(() => port.close());
      else backend.submit(message);
    });
    report({ replies: [{ number: 0, value: backend.identity }], changes: [] });
  },
  (error) => report({ replies: [{ number: 0, failure: failureOf(storeFailure(options.path, error)) }], changes: [] }),
);
