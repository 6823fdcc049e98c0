import { getPriority } from 'node:os';
import { expect, test } from 'vitest';
import { next } from '../fixtures/harness.js';
import { loopPool } from '../parallel/fixtures/pool.js';

test.runIf(process.platform === 'linux')(
  'nice lowers the priority of workers and their replacements, and of no other thread',
  async () => {
    const own = getPriority();
    const lowered = (steps) => Math.min(19, own + steps);
    const pool = loopPool({
      threads: 1,
      nice: true,
      groups: { inherits: {}, urgent: { nice: false }, last: { nice: 19 } },
    });
    expect(await pool.broadcast('priority')).toEqual([lowered(10), lowered(10), own, 19]);
    pool.killWorker(0);
    await next(pool, 'workerExit');
    expect([await pool.run('priority'), getPriority()]).toEqual([lowered(10), own]);
  },
);

test.each([{ nice: -1 }, { nice: 20 }, { groups: { a: { nice: 'very' } } }])('%j is refused by name', (options) => {
  expect(() => loopPool(options)).toThrow(/nice must be true, false or a whole number/);
});
