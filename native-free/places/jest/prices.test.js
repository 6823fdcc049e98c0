const { createTestPool } = require('skua/testing');
const { rateOf } = require('./rates.js');

jest.mock('./rates.js');

test('a mock applies to a task in a test pool', async () => {
  rateOf.mockReturnValue(3);
  const pool = createTestPool(require('./prices.js'));
  expect(await pool.map('convert', [{ amount: 2, currency: 'ISK' }])).toEqual([6]);
  expect(rateOf).toHaveBeenCalledWith('ISK');
  await pool.close();
});
