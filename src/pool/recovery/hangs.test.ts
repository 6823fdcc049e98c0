import { expect, test } from 'vitest';
import { fixture, Gate, occupy, record, recordWarnings, startPool } from '../fixtures/harness.js';

test('under a lease, a thread that blocks between tasks is replaced, and one that runs a long task is not', async () => {
  const warnings = recordWarnings();
  const [pool, gate] = [startPool({ threads: 2, graceMs: 0 }, fixture('traffic-tasks.js')), new Gate()];
  const exits = record(pool, 'workerExit');
  const busy = await occupy(pool, { affinity: 1 });
  await pool.run('blockLater', gate.id, { affinity: 0 });
  await gate.reached();
  const calls = [0, 1].map((affinity) => pool.run('whoAmI', 0, { affinity, leaseMs: 500, maxAttempts: 1 }));
  expect(await calls[0]).toMatchObject({ workerId: 0, attempt: 1 });
  busy.open();
  await calls[1];
  expect(exits).toMatchObject([{ workerId: 0, reason: 'terminated' }]);
  expect(warnings).toMatchObject([{ message: expect.stringContaining('outside any task') }]);
});
