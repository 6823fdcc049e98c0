import { createTestPool } from 'skua/testing';
import { expect, test, vi } from 'vitest';
import { rateOf } from './rates.mjs';

vi.mock('./rates.mjs');

test('a mock applies to a task in a test pool', async () => {
  rateOf.mockReturnValue(3);
  const pool = createTestPool(import('./prices.mjs'));
  expect(await pool.map('convert', [{ amount: 2, currency: 'ISK' }])).toEqual([6]);
  expect(rateOf).toHaveBeenCalledWith('ISK');
  await pool.close();
});
