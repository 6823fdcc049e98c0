import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { eventually, fileApp, filePool, HOUR, newJournal, testApp } from '../fixtures/harness.js';
import { scratchFiles } from '../fixtures/scratch.js';
import { newStore } from '../fixtures/store.js';
import { sqlite } from '../store/sqlite/store.js';

const EVERY_SECOND = '* * * * * *';
const newFile = scratchFiles();
const pool = filePool({ concurrency: 4 });
const { app } = await fileApp(pool, { report: (input) => input });

/** The times that a schedule has started runs for. */
async function timesOf(owner, schedule) {
  const keys = (await owner.list({ limit: 1000 })).map(({ key }) => key.split('@'));
  return keys.filter(([name]) => name === schedule).map(([, time]) => Date.parse(time));
}

describe('schedules', () => {
  it('fire each time once, unless their last run is unfinished, until they are removed', async () => {
    const journal = newJournal();
    const stuck = (label) => ({
      cron: EVERY_SECOND,
      task: 'act',
      input: journal.act(label, { until: journal.gate() }),
    });
    const stale = once(app, 'stale');
    await app.schedule('skip', { ...stuck('skip'), staleAfterMs: 500 });
    await app.schedule('queue', { ...stuck('queue'), overlap: 'queue' });
    await app.schedule('allow', { ...stuck('allow'), overlap: 'allow' });
    await app.schedule('flow', { cron: EVERY_SECOND, workflow: 'report', input: 7, missed: 'all' });
    await eventually(async () => expect((await timesOf(app, 'allow')).length).toBeGreaterThanOrEqual(3));
    expect([(await timesOf(app, 'skip')).length, (await timesOf(app, 'queue')).length]).toEqual([1, 1]);
    expect(await stale).toMatchObject([{ schedule: 'skip' }]);
    journal.open();
    await eventually(async () => expect((await timesOf(app, 'queue')).length).toBeGreaterThanOrEqual(2));
    const [queued, flow] = [await timesOf(app, 'queue'), await timesOf(app, 'flow')];
    expect([queued[1] - queued[0], flow[0] % 1000, new Set(flow).size]).toEqual([1000, 0, flow.length]);
    const status = (await app.schedules()).find(({ name }) => name === 'flow');
    expect(status).toMatchObject({ workflow: 'report', timezone: 'UTC', nextRunAt: expect.any(Number) });
    expect(await app.result(status.lastRunId)).toBe(7);
    for (const name of ['skip', 'queue', 'allow', 'flow']) expect(await app.unschedule(name)).toBe(true);
    expect([await app.unschedule('flow'), (await app.stats()).schedules]).toEqual([false, {}]);
  });

  it('run now when asked, beside their times, but not beside an unfinished run', async () => {
    const journal = newJournal();
    await app.schedule('now', { cron: '@yearly', task: 'act', input: journal.act('ran', { until: journal.gate() }) });
    const [{ nextRunAt }] = await app.schedules();
    const { id, duplicate } = await app.runSchedule('now');
    expect([duplicate, await app.runSchedule('now')]).toEqual([false, { id, duplicate: true }]);
    journal.open();
    expect(await app.result(id)).toBe('ran');
    expect(await app.schedules()).toMatchObject([{ nextRunAt, lastRunId: id }]);
    await app.unschedule('now');
    await expect(app.runSchedule('now')).rejects.toMatchObject({ code: 'SKUA_NOT_FOUND' });
  });

  it('go on after the clock was a day ahead', async () => {
    let aheadMs = 24 * HOUR;
    const open = async (options) => {
      const store = await sqlite(newFile(), 'app').open(options);
      return { ...store, now: async () => (await store.now()) + aheadMs };
    };
    const owner = await testApp({ pool, store: { open } });
    await owner.schedule('tick', { cron: EVERY_SECOND, task: 'noop', missed: 'skip' });
    aheadMs = 0;
    await eventually(async () => expect((await timesOf(owner, 'tick')).at(-1)).toBeLessThan(Date.now()));
  });

  it('outlive the app, and treat the times that they missed by their policy', async () => {
    const store = await newStore();
    const submitter = await testApp({ store });
    const declare = (owner) =>
      Promise.all(
        ['once', 'all', 'skip'].map((missed) => owner.schedule(missed, { cron: EVERY_SECOND, task: 'noop', missed })),
      );
    await declare(submitter);
    const firsts = Object.fromEntries((await submitter.schedules()).map(({ name, nextRunAt }) => [name, nextRunAt]));
    await eventually(async () => expect((await submitter.stats()).schedules.skip.stalenessMs).toBeGreaterThan(3100));
    await declare(submitter);
    await submitter.close();

    const worker = await testApp({ pool, store });
    const firstTimes = (name, count) =>
      eventually(async () => {
        const times = (await timesOf(worker, name)).slice(0, count);
        expect(times).toHaveLength(count);
        return times.map((time) => (time - firsts[name]) / 1000);
      });
    expect(await firstTimes('all', 3)).toEqual([0, 1, 2]);
    expect(await firstTimes('once', 2)).toEqual([0, expect.toSatisfy((second) => second >= 3)]);
    expect((await firstTimes('skip', 1))[0]).toBeGreaterThan(0);
  });

  it.each([
    [{ cron: '0 0 31 2 *', task: 'noop' }, 'SKUA_INVALID_CRON'],
    [{ cron: '@daily', timezone: 'Mars/Olympus', task: 'noop' }, 'SKUA_INVALID_OPTION'],
    [{ cron: '@daily' }, 'SKUA_INVALID_OPTION'],
    [{ cron: '@daily', task: 'noop', workflow: 'report' }, 'SKUA_INVALID_OPTION'],
    [{ task: 'noop' }, 'SKUA_INVALID_OPTION'],
    [{ cron: '@daily', workflow: 'nope' }, 'SKUA_UNKNOWN_WORKFLOW'],
  ])('refuse %o', async (options, code) => {
    await expect(app.schedule('bad', options)).rejects.toMatchObject({ code });
    expect(await app.schedules()).toEqual([]);
  });
});
