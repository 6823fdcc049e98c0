// The store's thread. It holds the lock and the file, so that neither a sync nor a query stops the main thread, and an
// operator is answered even while the main thread is busy.

import { existsSync, lstatSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { SkuaError } from '../../../api/errors.js';
import { openAsClient } from './client.js';
import { storeFailure } from './failures.js';
import { openAsOwner } from './owner.js';
import { type Backend, type FromThread, failureOf, type ThreadOptions, type ToThread } from './protocol.js';

const port = parentPort as MessagePort;
const options = workerData as ThreadOptions;
const report = (answer: FromThread) => port.postMessage(answer);

/** Every name for one file must lead to one lock. Only the native call resolves Windows' short and `subst` names. */
function realPath(path: string, create: boolean): string {
  // Unlike `existsSync`, this throws for a loop of links or a directory that may not be entered.
  if (statSync(path, { throwIfNoEntry: false })) return realpathSync.native(path);
  if (!create) throw new SkuaError('SKUA_NOT_FOUND', `There is no store at ${path}.`);
  if (!existsSync(dirname(path)))
    throw new SkuaError('SKUA_STORE_FAILED', `The directory of the store ${path} does not exist.`);
  const directory = realpathSync.native(dirname(path));
  // A link to a volume on which the store is yet to be made.
  if (lstatSync(path, { throwIfNoEntry: false })) return realPath(resolve(directory, readlinkSync(path)), create);
  return join(directory, basename(path));
}

async function open(): Promise<Backend> {
  const path = realPath(options.path, options.create);
  return (options.role === 'app' ? openAsOwner : openAsClient)({ ...options, path }, report);
}

// Node 22 calls `node:sqlite` experimental, which is not for skua's users to act on.
process.removeAllListeners('warning');

open().then(
  (backend) => {
    port.on('message', (message: ToThread) => {
      // This ends only the thread, which a timer that a preloaded module has set would otherwise keep.
      if (message === 'close') void backend.close().finally(() => process.exit());
      else backend.submit(message);
    });
    report({ replies: [{ number: 0, value: backend.identity }], changes: [] });
  },
  (error) => {
    report({ replies: [{ number: 0, failure: failureOf(storeFailure(options.path, error)) }], changes: [] });
    process.exit();
  },
);
