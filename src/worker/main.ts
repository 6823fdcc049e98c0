/** The script of every worker thread. */
import { type MessagePort, parentPort, receiveMessageOnPort } from 'node:worker_threads';
import type { Boot } from '../codec/port-messages.js';
import { importModule } from '../platform/import-module.js';
import { TaskNames } from '../protocol/memory/task-names.js';
import { packFailure, workerInfo } from './departure.js';
import { Mailbox } from './mailbox.js';
import { forwardOutput } from './output.js';
import { importPreloads } from './preloads.js';
import { Runner } from './runner.js';
import { Tasks } from './tasks.js';

async function start(boot: Boot): Promise<void> {
  const mailbox = new Mailbox(boot.port);
  forwardOutput(mailbox);
  let tasks: Tasks;
  try {
    await importPreloads();
    const names = new TaskNames(new Uint16Array(boot.taskNames));
    tasks = new Tasks(await importModule(boot.module), names, boot.dynamicTasks);
    await tasks.setup?.(workerInfo(boot));
  } catch (error) {
    mailbox.post({ type: 'loadFailed', error: packFailure(error) });
    process.exit(1);
  }
  mailbox.post({ type: 'loaded', tasks: tasks.names });
  new Runner(boot, mailbox, tasks).resume();
}

// Node gives a script that starts from a string these globals, which would make an ES module take itself for CommonJS.
for (const name of ['module', 'exports', 'require', '__filename', '__dirname'])
  Reflect.deleteProperty(globalThis, name);

const parent = parentPort as MessagePort;
const first = receiveMessageOnPort(parent);
if (first) start(first.message);
else parent.once('message', start);
