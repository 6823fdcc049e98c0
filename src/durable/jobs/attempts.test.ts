import { describe, expect, it } from 'vitest';
import { readAttemptState } from '../records.js';
import { bookLostClaims, mustRunAlone } from './attempts.js';
import { RetryBudget } from './retry-budget.js';

/** How each attempt of a job that always kills its process runs, until it has none left. */
function lifeOfPoison(maxAttempts) {
  const policy = { maxAttempts };
  const attempts = [];
  let stored = readAttemptState(undefined);
  for (let lost = 0; lost < 20; lost++) {
    const ledger = structuredClone(stored);
    bookLostClaims(ledger, lost, policy);
    if (ledger.charged >= maxAttempts) break;
    const alone = mustRunAlone(ledger, policy);
    attempts.push(`${ledger.starts + 1} ${alone ? 'alone' : 'together'}`);
    if (alone || maxAttempts === 1) stored = { ...ledger, marked: true };
  }
  return attempts;
}

describe('blame for a dead process', () => {
  it.each([
    [1, ['1 together']],
    [2, ['1 together', '2 alone']],
    [3, ['1 together', '2 together', '3 alone']],
    [5, ['1 together', '2 together', '3 alone', '4 alone', '5 alone']],
  ])('gives a poison job exactly %i attempts, the last of several alone', (maxAttempts, attempts) => {
    expect(lifeOfPoison(maxAttempts)).toEqual(attempts);
  });

  it.each([1, 3])('charges nothing to a job of %i attempts that was only ever claimed', (maxAttempts) => {
    const ledger = readAttemptState(undefined);
    bookLostClaims(ledger, 50, { maxAttempts });
    expect(ledger.charged).toBe(0);
  });
});

describe('the retry budget', () => {
  it('lets through its share of the traffic, and spaces out the rest', () => {
    const budget = new RetryBudget({ ratio: 0.25, minPerSecond: 2 }, 0);
    for (let item = 0; item < 8; item++) budget.earn();
    expect(Array.from({ length: 6 }, () => budget.spend(0))).toEqual([0, 0, 0, 0, 500, 1000]);
    expect(budget.spend(1500)).toBe(0);
  });
});
