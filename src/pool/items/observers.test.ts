import { expect, test } from 'vitest';
import { EXTENSION } from '../extension.js';
import { recordWarnings, startPool } from '../fixtures/harness.js';

test('an observer may follow submissions and leave out attempts', async () => {
  const [pool, warnings, attempts] = [startPool(), recordWarnings(), []];
  pool[EXTENSION].observe({ submitted: () => true });
  pool[EXTENSION].observe({ submitted: () => true, attempted: ({ task }) => attempts.push(task) });
  await pool.run('echo', 1);
  await pool.close();
  expect([attempts, warnings]).toEqual([['echo'], []]);
});
