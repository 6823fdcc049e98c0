/** Lets a thread that is about to exit finish the writes that its tasks left under way, such as a logger's last lines. */
import { describeError } from '../api/errors.js';
import type { ToCoordinator } from '../codec/port-messages.js';
import { now, setTimeout } from '../platform/clock.js';

/** Node's names for requests that end by themselves, as opposed to handles, such as sockets, that may idle for ever. */
const REQUEST = /Req|WriteWrap|ShutdownWrap|ConnectWrap|SendWrap|Immediate/;
const REQUESTS_LIMIT_MS = 1000;
/** An interval never ends, so this is what a module that has one adds to the exit of the process. */
const TIMERS_LIMIT_MS = 500;

/** Timers, on which a logger may batch its lines, are waited for only when the whole process is ending. */
export async function flushPendingWork(isProcessEnding: boolean): Promise<void> {
  const since = now();
  const isPending = (resource: string): boolean =>
    resource === 'Timeout'
      ? isProcessEnding && now() - since < TIMERS_LIMIT_MS
      : REQUEST.test(resource) && now() - since < REQUESTS_LIMIT_MS;
  // The thread's port keeps it alive, and this timer must not count itself.
  do await new Promise((resolve) => setTimeout(resolve, 1).unref());
  while (process.getActiveResourcesInfo().some(isPending));
}

/**
 * Has the thread say when it exits, and of what, for a process that is ending and will get no `exit` event. Returns a
 * function that moves this behind the `exit` listeners so far, which is where many loggers flush.
 */
export function announceExit(post: (message: ToCoordinator) => void): () => void {
  let crash: string | undefined;
  const announce = (code: number): void => post({ type: 'exiting', crash: code === 0 ? undefined : crash });
  process.on('exit', announce).on('uncaughtExceptionMonitor', (error) => {
    crash = describeError(error);
  });
  return () => {
    process.off('exit', announce);
    // The process would end before Node had written this thread's coverage.
    if (process.env.NODE_V8_COVERAGE) process.on('exit', process.getBuiltinModule('node:v8').takeCoverage);
    process.on('exit', announce);
  };
}
