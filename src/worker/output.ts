/** Sends what a worker thread writes to stdout, stderr and `parentPort` no faster than the main thread takes it. */
import type { MessagePort } from 'node:worker_threads';
import type { ToCoordinator } from '../codec/port-messages.js';
import { PARENT_MESSAGE_UNITS } from '../codec/traffic.js';
import { wait } from '../platform/threads.js';
import type { SendWindow } from '../protocol/queue/send-window.js';

/**
 * Sends each write to the main thread at once. Node's own worker streams wait for the event loop between writes, so a
 * task that logs and then spins or is killed would show its first line only.
 */
export function forwardOutput(post: (message: ToCoordinator) => void): void {
  for (const stream of ['stdout', 'stderr'] as const) {
    process[stream]._writev = (writes, done): void => {
      for (const { chunk, encoding } of writes) {
        // A Buffer is copied, since posting it would send the whole pool that it was cut from.
        if (typeof chunk === 'string') post({ type: 'output', stream, chunk, encoding });
        else post({ type: 'output', stream, chunk: new Uint8Array(chunk), encoding: undefined });
      }
      done();
    };
  }
}

/** Node reads all that waits on a port in one turn, so a flood would keep the main thread from its timers. */
export function paceMessages(port: MessagePort, window: SendWindow): void {
  const post = port.postMessage;
  port.postMessage = (...message): void => {
    window.awaitRoom(wait);
    post.apply(port, message);
    window.spend(PARENT_MESSAGE_UNITS);
  };
}
