import { expect, test, vi } from 'vitest';
import { now } from '../../platform/clock.js';
import { Watchdog } from './watchdog.js';

const HOUR_MS = 3_600_000;

test('a shorter limit brings the next look at the leases forward, and never puts it off', () => {
  const looks: { at: number; ms: number }[] = [];
  const timers = { after: (ms: number) => looks[looks.push({ at: now() + ms, ms }) - 1], cancel() {} };
  const watchdog = new Watchdog({ timers } as never);
  watchdog.expect(3 * HOUR_MS);
  watchdog.expect(2 * HOUR_MS);
  // The look is about to fall due.
  looks[1].at = now();
  watchdog.expect(HOUR_MS);
  expect(looks.map(({ ms }) => ms / HOUR_MS)).toEqual([3, 2]);
});

test.each([
  { other: 'was acked before it began', later: [1], blame: 'charged' },
  { other: 'is still in flight', later: [0, 1], blame: 'suspect' },
])('an attempt that expires on a blocked thread, whose other claim $other: $blame', ({ later, blame }) => {
  const extras = { policy: { timeoutMs: 1, leaseMs: Infinity } };
  const claims = [0, 1].map((slot) => ({ item: { slot, extras, task: { name: 'slow' } }, slot, cell: slot }));
  const scans = [claims];
  const slotTable = {
    cells: [{ lastPulse: () => -HOUR_MS }],
    leases: () => [{ ...claims[1], startedAt: -HOUR_MS, renewedAt: -HOUR_MS }],
    claimsOf: () => scans.shift() ?? later.map((slot) => claims[slot]),
    claimantOf: () => 0,
  };
  const [after, attemptLost] = [vi.fn(), vi.fn()];
  new Watchdog({
    group: { slotTable, concurrency: 2, batchPosition: () => 0 },
    supervisor: { threads: [{ area: 0, inbox: { heldBackAt: () => 0 } }] },
    ...{ dispatcher: { keepInput() {} }, fences: { fence() {} }, items: {}, redelivery: { attemptLost } },
    ...{ timers: { after, cancel() {} }, wakeAckLoop() {} },
  } as never).expect(1);
  after.mock.calls[0][1]();
  expect(attemptLost.mock.calls.map((call) => call.at(-1))).toEqual([blame]);
});
