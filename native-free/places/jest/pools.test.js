const { createPool } = require('skua');
const { createTestPool } = require('skua/testing');
const { inAnyPool, onRealThreads, options } = require('../smoke/checks.cjs');

describe.each([
  ['a real pool', () => createPool(require.resolve('../smoke/tasks.cjs'), options), onRealThreads],
  ['a test pool', () => createTestPool(require('../smoke/tasks.cjs'), options), {}],
])('in %s', (_, open, ownChecks) => {
  let pool;
  beforeAll(() => {
    pool = open().on('workerExit', () => {});
  });
  afterAll(() => pool.close());

  test.each(Object.entries({ ...inAnyPool, ...ownChecks }))('%s', (_, check) => check(pool));
});
