import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { folderWith, recordWarnings, rejection, until, upTo } from '../../pool/fixtures/harness.js';
import { newApp, newDashboard, newPool } from '../fixtures/sources.js';
import { Health } from './health.js';

/** Gives a function that reads the warnings, as the page does. */
async function watch(source) {
  const url = new URL('/api/warnings', (await newDashboard(source)).url);
  return async () => (await (await fetch(url)).json()).map(({ text }) => text);
}

test("warns of a pool's failure rate", async () => {
  const pool = newPool();
  const warnings = await watch(pool);
  expect(await warnings()).toEqual([]);
  await Promise.all(upTo(500).map(() => rejection(pool.run('fail', 'no'))));
  await expect.poll(warnings).toContain('100% of the last minute’s work has failed.');
});

test('a failure rate counts from a fifth of the last minute', async () => {
  const warnings = (samples) => new Health(undefined, {}).warnings(undefined, undefined, samples);
  const second = (failedPerSecond, completedPerSecond) => ({ failedPerSecond, completedPerSecond });
  const quiet = (seconds) => upTo(seconds).map(() => second(0, 0));
  expect(await warnings([second(10, 40), ...quiet(59)])).toEqual([
    { text: '20% of the last minute’s work has failed.' },
  ]);
  expect(await warnings([second(10, 40), ...quiet(60)])).toEqual([]);
  expect(await warnings([second(10, 41)])).toEqual([]);
});

test.skipIf(process.platform === 'win32')('warns of a stuck thread', async () => {
  recordWarnings();
  const pool = newPool();
  const warnings = await watch(pool);
  const file = join(folderWith({}), 'stuck');
  const outcome = pool.run('stick', file);
  await until(() => existsSync(file));
  expect(await warnings()).toEqual([]);
  pool.killWorker();
  await outcome;
  expect(await warnings()).toEqual(['A thread of worker 0 is stuck in a native call.']);
});

test('warns of a task that is past its staleAfterMs, and of no other', async () => {
  const pool = newPool({ staleAfterMs: { nap: 1, echo: 3_600_000 } });
  const warnings = await watch(pool);
  await Promise.all([pool.run('nap', 1), pool.run('echo'), pool.run('whoAmI')]);
  await expect.poll(warnings).toEqual([expect.stringMatching(/^nap has had no success for \d/)]);
});

test('warns of a schedule that is a minute overdue', async () => {
  const { app } = await newApp();
  await app.schedule('leap', { cron: '0 0 29 2 *', task: 'echo' });
  const [{ nextRunAt }] = await app.schedules();
  const warnings = await watch(app);
  // The app keeps the real date, so to the dashboard it is one that has not started the schedule.
  vi.useFakeTimers({ toFake: ['Date'], now: nextRunAt + 60_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(await warnings()).toEqual([]);
  vi.setSystemTime(nextRunAt + 60_001);
  expect(await warnings()).toEqual(['The schedule leap is overdue.']);
});
