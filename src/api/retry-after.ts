/** The error with which a task asks to be tried again after a time of its own choosing. */
import { describeError, SkuaError } from './errors.js';

const CODE = 'SKUA_RETRY_AFTER';
/** A hundred years. */
const LONGEST_MS = 100 * 365 * 24 * 3_600_000;

function isWait(ms: unknown): ms is number {
  return typeof ms === 'number' && ms >= 0 && ms <= LONGEST_MS;
}

/** Throw this for a retry after `ms`, whatever `retryOnError` and `backoff` say. It counts towards `maxAttempts`. */
export function retryAfter(ms: number, cause?: unknown): SkuaError {
  if (!isWait(ms)) {
    const given = typeof ms === 'string' ? `the string "${ms}"` : describeError(ms);
    throw new SkuaError('SKUA_INVALID_OPTION', `retryAfter needs milliseconds, from 0 to 100 years, not ${given}`);
  }
  const message = `The task asked for a retry after ${ms} ms${cause === undefined ? '' : `: ${describeError(cause)}`}`;
  return Object.assign(new SkuaError(CODE, message, cause === undefined ? undefined : { cause }), { retryAfterMs: ms });
}

/** The wait that a thrown value asks for, if `retryAfter` made it, on whichever thread. */
export function retryAfterMsOf(error: unknown): number | undefined {
  if (!(error instanceof SkuaError) || error.code !== CODE) return undefined;
  const { retryAfterMs } = error as { retryAfterMs?: unknown };
  return isWait(retryAfterMs) ? retryAfterMs : undefined;
}
