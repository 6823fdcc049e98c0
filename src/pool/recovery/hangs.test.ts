import { expect, test, vi } from 'vitest';
import { NORMAL_LANE } from '../../protocol/memory/layout.js';
import { fixture, Gate, occupy, record, recordWarnings, startPool } from '../fixtures/harness.js';
import { GroupMemory } from '../threads/group-memory.js';
import { HangDetector } from './hangs.js';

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

test.each([
  { loaded: true, ending: undefined, pings: 1 },
  { loaded: false, ending: undefined, pings: 0 },
  { loaded: true, ending: 'terminated', pings: 0 },
])('a thread is asked for a sign of life only between its load and its end: %j', ({ pings, ...state }) => {
  const group = new GroupMemory(0, { threads: 1, concurrency: 1 }, undefined as never);
  const lane = group.slotTable.lanes[NORMAL_LANE];
  group.slotTable.publish(lane, group.slotTable.reserve(lane, 0), {} as never, 0);
  const thread = { ...state, area: 0, index: 0, readMessages() {}, stolen: () => 0, ping: vi.fn() };
  new HangDetector(group, undefined as never).check(thread as never, 0, 1);
  expect(thread.ping).toHaveBeenCalledTimes(pings);
});
