/** Works out how long a failed attempt waits before it is tried again, in the pool and in durable work alike. */
import type { FailedAttempt } from '../api/errors.js';
import type { Backoff } from '../api/pool-types.js';
import { retryAfterMsOf } from '../api/retry-after.js';
import { random } from '../platform/clock.js';

/** A hundred years, so that a wait stays a number that timers and stores can hold. */
const LONGEST_WAIT_MS = 100 * 365 * 24 * 3_600_000;

/** Whether the attempt was taken from its worker. An error or a timeout is tried again only if `retryOnError` says so. */
export function isLoss({ reason }: FailedAttempt): boolean {
  return reason === 'crash' || reason === 'lease';
}

/** The wait before a retry, of which the first is number 0. */
export function backoffMs({ initialMs, factor, maxMs, jitter }: Required<Backoff>, retry: number): number {
  const ceiling = initialMs === 0 ? 0 : Math.min(maxMs, initialMs * factor ** retry, LONGEST_WAIT_MS);
  return jitter === 'full' ? random() * ceiling : ceiling;
}

/**
 * The wait after the last of `failures`, when `charged` attempts have failed in all. An error waits from its first
 * retry on, but the first loss is redelivered at once, since it is seldom the item's own doing.
 */
export function retryDelayMs(backoff: Required<Backoff>, failures: readonly FailedAttempt[], charged: number): number {
  const last = failures[failures.length - 1];
  if (!isLoss(last)) return retryAfterMsOf(last.cause) ?? backoffMs(backoff, charged - 1);
  return failures.findIndex(isLoss) === failures.length - 1 ? 0 : backoffMs(backoff, charged - 2);
}
