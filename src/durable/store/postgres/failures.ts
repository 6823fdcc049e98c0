// Gives the errors of the driver and the server their codes.
import { describeError, hasCode, SkuaError, type SkuaErrorCode } from '../../../api/errors.js';

type Verdict = readonly [code: SkuaErrorCode, summary: string];

const UNAVAILABLE: Verdict = ['SKUA_STORE_UNAVAILABLE', 'is not available'];
const DENIED: Verdict = ['SKUA_STORE_DENIED', 'refused access'];
const FAILED: Verdict = ['SKUA_STORE_FAILED', 'reported an error'];
const DEADLOCK = '40P01';
const LOCK_NOT_AVAILABLE = '55P03';

/** By SQLSTATE, as listed in appendix A of PostgreSQL's manual. The first match counts. */
const VERDICTS: readonly (readonly [RegExp, Verdict])[] = [
  [/^53100/, ['SKUA_STORE_FULL', 'has run out of disk space']],
  [/^XX00[12]/, ['SKUA_STORE_CORRUPT', 'has damaged data']],
  // Wrong credentials, no such database, or a missing privilege.
  [/^(28|3D000|42501)/, DENIED],
  // A broken connection, a rollback, a lack of resources, a shutdown or cancellation, or a lock timeout.
  [/^(08|40|53|57|55P03)/, UNAVAILABLE],
  // A standby that is not promoted yet, or a session that was ended for idling in a transaction.
  [/^(25006|25P03|25P04)/, UNAVAILABLE],
];

/** Turns what the driver threw into a coded error. `place` names the server, without credentials. */
export function driverFailure(cause: unknown, place: string): SkuaError {
  if (cause instanceof SkuaError) return cause;
  // A host with several addresses fails with one error for each, and no message of its own.
  const reason = describeError(cause instanceof AggregateError ? cause.errors[0] : cause);
  if (/client password must be/.test(reason)) {
    return new SkuaError('SKUA_STORE_DENIED', `PostgreSQL at ${place} wants a password, and none was given`);
  }
  // pgbouncer sends all of its own errors as protocol violations, which would pass for an outage.
  const state = /authentication failed|no such (user|database)/.test(reason) ? '28000' : sqlState(cause);
  const [code, summary] = state ? (VERDICTS.find(([states]) => states.test(state))?.[1] ?? FAILED) : UNAVAILABLE;
  return new SkuaError(code, `PostgreSQL at ${place} ${summary}: ${reason}`, { cause });
}

/** Gives a code to an error that did not come from the driver, such as one of pg-boss's own. */
export function storeFailure(cause: unknown): SkuaError {
  if (cause instanceof SkuaError) return cause;
  return new SkuaError('SKUA_STORE_FAILED', `The PostgreSQL store failed: ${describeError(cause)}`, { cause });
}

export function isUnavailable(error: unknown): boolean {
  return hasCode(error, 'SKUA_STORE_UNAVAILABLE');
}

export function isDeadlock(error: unknown): boolean {
  return error instanceof SkuaError && sqlState(error.cause) === DEADLOCK;
}

export function isLockTimeout(error: unknown): boolean {
  return error instanceof SkuaError && sqlState(error.cause) === LOCK_NOT_AVAILABLE;
}

/** Only an error that the server sent has a severity; a socket's error has a `code` too. */
export function sqlState(error: unknown): string | undefined {
  return error instanceof Error && 'severity' in error && 'code' in error ? String(error.code) : undefined;
}
