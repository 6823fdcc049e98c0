/** The script of every worker thread. It prepares the thread, and runs one worker on it. */
import { type MessagePort, parentPort } from 'node:worker_threads';
import type { Boot } from '../codec/port-messages.js';
import { importModule } from '../platform/import-module.js';
import { lowerThreadPriority } from '../platform/priority.js';
import { RUNTIME } from '../platform/runtime.js';
import { exitThread, pollPort, portOf } from '../platform/threads.js';
import { announceExit, flushPendingWork } from './flush.js';
import { forwardOutput, paceMessages } from './output.js';
import { importPreloads } from './preloads.js';
import { runWorker } from './run-worker.js';

function start(boot: Boot): void {
  boot.port = portOf(boot.port);
  async function loadModule(href: string): Promise<Record<string, unknown>> {
    await lowerThreadPriority(boot.nice);
    await importPreloads();
    return importModule(href);
  }
  const announceLast = announceExit((message) => boot.port.postMessage(message));
  async function flush(isProcessEnding: boolean): Promise<void> {
    await flushPendingWork(isProcessEnding);
    if (isProcessEnding) announceLast();
  }
  runWorker(boot, {
    ...{ port: boot.port, loadModule, exit: exitThread, forwardOutput, flush },
    paceMessages: (window) => paceMessages(parent, window),
  });
}

// Node gives a script that starts from a string these globals, which would make an ES module take itself for CommonJS.
for (const name of ['module', 'exports', 'require', '__filename', '__dirname'])
  Reflect.deleteProperty(globalThis, name);

const parent = parentPort as MessagePort;
// Deno's `parentPort` is not a true port, and cannot be polled.
const first = RUNTIME === 'deno' ? undefined : pollPort(parent);
if (first) start(first.message as Boot);
else parent.once('message', start);
