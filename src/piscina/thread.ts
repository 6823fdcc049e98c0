/** The task module of the layer's threads. It presents piscina's handlers, from any file, as skua's tasks. */
import { getPriority, setPriority } from 'node:os';
import threads, { type MessagePort } from 'node:worker_threads';
import { isThenable } from '../api/thenable.js';
import { transfer } from '../api/transfer.js';
import { findHandler, type Handler } from './handlers.js';
import { ANY_HANDLER, type Briefing, handlerOf, THREAD_KEY, type ThreadScope } from './handshake.js';
import { adoptMainModule } from './main-module.js';
import { isMovable, transferListOf } from './movable.js';
import { valueSymbol } from './symbols.js';

const LOWEST_PRIORITY = 19;

/** Node 20 copies such a buffer by itself; later versions refuse it. */
const { isMarkedAsUntransferable } = threads as { isMarkedAsUntransferable?: (object: object) => boolean };

function unwrap(result: unknown): unknown {
  if (!isMovable(result)) return result;
  // A small Buffer may be a slice of Node's shared pool, which cannot be given away.
  const moved = transferListOf(result).filter((object) => !isMarkedAsUntransferable?.(object));
  return transfer(result[valueSymbol], moved);
}

async function taskFor(filename: string, name: string): Promise<Handler> {
  const handler = await findHandler(filename, name);
  if (handler === undefined) throw new Error(`No handler function exported from ${filename}`);
  return (input) => {
    const result = handler(input);
    return isThenable(result) ? Promise.resolve(result).then(unwrap) : unwrap(result);
  };
}

async function runAnyHandler([filename, name, input]: [string, string, unknown]): Promise<unknown> {
  return (await taskFor(filename, name))(input);
}

/** Tells the main thread that a message is on its way, which a result in shared memory would otherwise overtake. */
function countMessages(port: MessagePort, posted: Int32Array): void {
  const post = port.postMessage;
  port.postMessage = (...message) => {
    post.apply(port, message);
    Atomics.add(posted, 0, 1);
  };
}

const scope: ThreadScope = {
  async setup() {
    const { filename, name, niceIncrement, posted } = threads.getEnvironmentData(THREAD_KEY) as Briefing;
    adoptMainModule();
    countMessages(threads.parentPort as MessagePort, posted);
    // Only on Linux is a priority the thread's own, and not the whole process's.
    if (niceIncrement > 0 && process.platform === 'linux') {
      setPriority(Math.min(getPriority() + Math.trunc(niceIncrement), LOWEST_PRIORITY));
    }
    if (filename !== null) await findHandler(filename, name);
  },
  resolveTask: async (task) => (task === ANY_HANDLER ? runAnyHandler : taskFor(...handlerOf(task))),
};

Object.defineProperty(globalThis, Symbol.for(THREAD_KEY), { value: scope });
