/** The limits on an item's attempts: their defaults, their checks, and how a call's options override the pool's. */
import type { AttemptOptions, Backoff } from '../api/pool-types.js';
import { type Check, check, fields, finite, notNegative, oneOf, positive, whole } from '../options/checks.js';

/** How an item's attempts are bounded and repeated. */
export interface Policy {
  leaseMs: number;
  timeoutMs: number;
  maxAttempts: number;
  retryOnError: boolean | ((error: unknown) => boolean);
  backoff: Required<Backoff>;
}

export const DEFAULT_POLICY: Policy = {
  leaseMs: Infinity,
  timeoutMs: Infinity,
  maxAttempts: 3,
  retryOnError: false,
  backoff: { initialMs: 100, factor: 2, maxMs: 30_000, jitter: 'full' },
};

export const ATTEMPT_CHECKS: Record<keyof AttemptOptions, Check> = {
  leaseMs: positive,
  timeoutMs: positive,
  maxAttempts: whole(1),
  retryOnError: check('a boolean or a function', (value) => typeof value === 'boolean' || typeof value === 'function'),
  backoff: fields({
    initialMs: finite,
    factor: check('a finite number of at least 1', (value) => Number.isFinite(value) && Number(value) >= 1),
    maxMs: notNegative,
    jitter: oneOf('full', 'none'),
  }),
};

/** `base` itself if the options change nothing. */
export function policyOf(base: Policy, options: AttemptOptions): Policy {
  const { leaseMs, timeoutMs, maxAttempts, retryOnError, backoff } = options;
  if ((leaseMs ?? timeoutMs ?? maxAttempts ?? retryOnError ?? backoff) === undefined) return base;
  return {
    leaseMs: leaseMs ?? base.leaseMs,
    timeoutMs: timeoutMs ?? base.timeoutMs,
    maxAttempts: maxAttempts ?? base.maxAttempts,
    retryOnError: retryOnError ?? base.retryOnError,
    backoff: backoff
      ? {
          initialMs: backoff.initialMs ?? base.backoff.initialMs,
          factor: backoff.factor ?? base.backoff.factor,
          maxMs: backoff.maxMs ?? base.backoff.maxMs,
          jitter: backoff.jitter ?? base.backoff.jitter,
        }
      : base.backoff,
  };
}

/** The soonest that an attempt can expire. */
export function timeLimit({ leaseMs, timeoutMs }: Policy): number {
  return Math.min(leaseMs, timeoutMs);
}
