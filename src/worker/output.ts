/** Forwards what a worker thread writes to stdout and stderr to the main thread. */
import type { ToCoordinator } from '../codec/port-messages.js';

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
