/**
 * Gives a thread the chance to run `teardown` and flush what it has written, when the process ends without `close()`.
 * The main thread's event loop has stopped by then, so this polls the thread's port.
 */
import { describeError } from '../../api/errors.js';
import { Decoder } from '../../codec/index.js';
import type { ToCoordinator } from '../../codec/port-messages.js';
import { unpack } from '../../codec/port-payload.js';
import { now } from '../../platform/clock.js';
import type { Inbox } from './inbox.js';

/** A thread that has not begun to leave by the first of these is blocked, or is running an abandoned task. */
const BEGIN_LIMIT_MS = 1000;
const FINISH_LIMIT_MS = 3000;

/** `process.emitWarning` waits for a tick that would never come. */
function warnNow(message: string): void {
  process.emit('warning', Object.assign(new Error(message), { name: 'SkuaWarning' }));
}

/** Yields whenever it has to wait. The thread has been told that the process is ending. */
export function* hearOut(
  { workerId, inbox, ending }: { workerId: number; inbox: Inbox; ending: string | undefined },
  poll: () => ToCoordinator | undefined | null,
): Generator<void> {
  const since = now();
  let isLeaving = ending !== undefined;
  while (now() - since < (isLeaving ? FINISH_LIMIT_MS : BEGIN_LIMIT_MS)) {
    const message = poll();
    if (message?.type === 'output') inbox.add(message);
    inbox.flushOutput();
    if (message === undefined) {
      yield;
    } else if (message?.type === 'leaving') {
      isLeaving = true;
    } else if (message?.type === 'teardownFailed') {
      warnNow(`teardown threw on worker ${workerId}: ${describeError(unpack(new Decoder(), message.error))}`);
    } else if (message?.type === 'exiting') {
      if (message.crash !== undefined) warnNow(`Worker ${workerId} crashed as the process ended: ${message.crash}`);
      return;
    }
  }
  if (isLeaving) warnNow(`The process ended before worker ${workerId} had finished its teardown`);
}
