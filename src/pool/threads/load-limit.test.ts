import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { fixture, folderWith, Gate, recordWarnings, startPool } from '../fixtures/harness.js';

const clock = vi.hoisted(() => ({ skippedMs: 0 }));
vi.mock('../../platform/clock.js', async (original) => {
  const real = await original<typeof import('../../platform/clock.js')>();
  return { ...real, now: () => real.now() + clock.skippedMs };
});

test('a replacement whose setup never ends is given up on, and the next one serves', async () => {
  const [warnings, gate] = [recordWarnings(), new Gate()];
  const text = `
    import { Gate } from '${fixture('gate.js')}';
    export const setup = () => new Gate(${gate.id}).arrive() === 2 && new Promise(() => {});
    export const one = () => 1;`;
  const pool = startPool({}, join(folderWith({ 't.mjs': text }), 't.mjs'));
  await pool.started();
  pool.killWorker();
  await gate.reached(2);
  // A delay makes the pool look at all of its timers.
  const result = pool.run('one', 0, { delayMs: 1 });
  clock.skippedMs += 3_600_000;
  expect([await result, warnings]).toMatchObject([1, [{ cause: { code: 'SKUA_TIMEOUT' } }]]);
});
