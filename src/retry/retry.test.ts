import { describe, expect, test } from 'vitest';
import type { FailedAttempt } from '../api/errors.js';
import { retryAfter } from '../api/retry-after.js';
import { retryDelayMs } from './backoff.js';
import { RetryBudget } from './budget.js';
import { cohortAfterDeath } from './suspicion.js';

const STEADY = { initialMs: 100, factor: 2, maxMs: Infinity, jitter: 'none' } as const;

function delaysAfter(...reasons: FailedAttempt['reason'][]) {
  const failures = reasons.map((reason) => ({ reason, cause: undefined }));
  return failures.map((_, index) => retryDelayMs(STEADY, failures.slice(0, index + 1), index + 1));
}

describe('the wait before a retry', () => {
  test('starts at nothing after a loss, and at initialMs after an error', () => {
    expect(delaysAfter('crash', 'lease', 'crash')).toEqual([0, 100, 200]);
    expect(delaysAfter('error', 'timeout', 'error')).toEqual([100, 200, 400]);
    expect(delaysAfter('error', 'crash', 'crash')).toEqual([100, 0, 200]);
  });

  test('stays finite without maxMs', () => {
    expect(retryDelayMs(STEADY, [{ reason: 'error', cause: 0 }], 5000)).toBeLessThan(Number.MAX_SAFE_INTEGER);
  });

  test('is what retryAfter says', () => {
    expect(retryDelayMs(STEADY, [{ reason: 'error', cause: retryAfter(7) }], 3)).toBe(7);
  });

  test.each([-1, Number.NaN, Infinity, '5', undefined])('cannot be %s', (ms) => {
    expect(() => retryAfter(ms as number)).toThrow(expect.objectContaining({ code: 'SKUA_INVALID_OPTION' }));
  });
});

describe('the retry budget', () => {
  test('grants a share of the traffic', () => {
    const budget = new RetryBudget({ ratio: 0.1, minPerSecond: 0 }, 0);
    budget.earn(30);
    expect([1, 2, 3, 4].map(() => budget.tryWithdraw(0))).toEqual([true, true, true, false]);
  });

  test('lets one retry through each second when nothing else would', () => {
    const budget = new RetryBudget({ ratio: 0, minPerSecond: 0 }, 0);
    const granted = [5000, 5999, 6000, 6001, 7001].map((time) => budget.tryWithdraw(time));
    expect(granted).toEqual([false, false, true, false, true]);
  });

  test.each([
    [2, [0, 0, 500, 1000]],
    [0, [1000, 2000, 3000, 4000]],
  ])('spaces reservations out by a minPerSecond of %i', (minPerSecond, waits) => {
    const budget = new RetryBudget({ ratio: 0, minPerSecond }, 0);
    expect(waits.map(() => budget.reserve(0))).toEqual(waits);
  });
});

test('halving isolates one of 4,096 suspects in 11 rounds', () => {
  let rounds = 0;
  for (let cohort = 4096; cohort > 1; cohort = cohortAfterDeath(cohort)) rounds++;
  expect(rounds).toBe(11);
});
