import { expect, test } from 'vitest';
import { SpinPolicy } from './spin-policy.js';

/** The share of waits, all of one length, that are spun for. */
function spunShare(policy, waitMs, waits = 10_000) {
  let spun = 0;
  for (let wait = 0; wait < waits; wait++) {
    if (policy.allowanceMs() > 0) spun++;
    policy.record(waitMs);
  }
  return spun / waits;
}

test('a quiet load never spins', () => {
  expect(spunShare(new SpinPolicy(0.15), 5)).toBe(0);
});

test('a load whose waits spinning does not shorten spins ever less, until they become short', () => {
  const policy = new SpinPolicy(0.15);
  expect(spunShare(policy, 0.2)).toBeLessThan(0.02);
  expect(spunShare(policy, 0.002)).toBeGreaterThan(0.99);
});

test('after four spins in vain it skips two waits, and twice as many each further time', () => {
  const policy = new SpinPolicy(0.15);
  const spins = Array.from({ length: 20 }, () => spunShare(policy, 0.2, 1));
  expect(spins.join('')).toBe('01111001111000011110');
});
