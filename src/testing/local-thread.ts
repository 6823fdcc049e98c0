/** Stands in for a worker thread: it runs the real worker, over the real shared memory and port, on the caller's thread. */
import { EventEmitter } from 'node:events';
import { type MessagePort, threadId, type Worker } from 'node:worker_threads';
import type { Boot, ToCoordinator } from '../codec/port-messages.js';
import { inOwnContext } from '../durable/engine/own-context.js';
import { setImmediate } from '../platform/clock.js';
import { openPortPairs } from '../platform/polled-port.js';
import { RUNTIME } from '../platform/runtime.js';
import { openChannel, pollPort, portOf, type StartedThread } from '../platform/threads.js';
import { type RunningWorker, runWorker } from '../worker/run-worker.js';

type LoadModule = () => Promise<Record<string, unknown>>;

/** The messages after which a worker blocks until the coordinator has answered. */
const BLOCKING: ReadonlySet<ToCoordinator['type']> = new Set(['collect', 'blocked']);

/** A worker that blocked would block the coordinator with it, so the coordinator gets to answer first. */
function answerBeforeBlocking(workerPort: MessagePort, coordinatorPort: MessagePort): void {
  const post = workerPort.postMessage.bind(workerPort);
  workerPort.postMessage = (message: ToCoordinator, moved) => {
    post(message, moved);
    if (!BLOCKING.has(message.type)) return;
    for (let read = pollPort(coordinatorPort); read !== undefined; read = pollPort(coordinatorPort)) {
      coordinatorPort.emit('message', read.message);
    }
  };
}

/** As much of a `Worker` as a pool uses. */
class LocalThread extends EventEmitter {
  /** The thread that it shares with its pool. */
  readonly threadId = threadId;
  readonly #port: MessagePort;
  readonly #worker: RunningWorker;
  #hasEnded = false;

  constructor(boot: Omit<Boot, 'port'>, port: MessagePort, loadModule: LoadModule) {
    super();
    this.#port = port;
    // With one core, a worker never spins for the coordinator. The heap is the test's own, and no recycling shrinks it.
    const local = { ...boot, cores: 1, recycleHeapBytes: Infinity };
    this.#worker = runWorker(local, { port, loadModule, sharesThread: true, exit: (code) => this.#end(code) });
    port.unref();
  }

  terminate(): void {
    this.#worker.halt();
    this.#end(1);
  }

  ref(): void {}

  unref(): void {}

  #end(code: number): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    setImmediate(() => {
      this.emit('exit', code);
      this.#port.close();
    });
  }
}

export function startLocalThread(boot: Omit<Boot, 'port'>, loadModule: LoadModule): StartedThread {
  // A task must not see its caller's `AsyncLocalStorage` values, as it would not on a real thread.
  return inOwnContext(() => {
    // The `emit` of Bun's own ports drops the message.
    const [port1, port2] = (RUNTIME === 'bun' ? openPortPairs() : openChannel()).map(portOf);
    answerBeforeBlocking(port2, port1);
    // The worker gets a copy of its boot message, as on a real thread.
    port1.postMessage(boot);
    const copy = pollPort(port2)?.message as Omit<Boot, 'port'>;
    return { worker: new LocalThread(copy, port2, loadModule) as unknown as Worker, port: port1 };
  });
}
