import { expect, test } from 'vitest';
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
