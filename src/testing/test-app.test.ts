import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { retryAfter } from '../api/retry-after.js';
import { startProgram } from '../durable/fixtures/processes.js';
import { openTestApp } from './index.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const NEW_YEAR = Date.UTC(2030, 0);

async function open(options) {
  const app = await openTestApp({ now: NEW_YEAR, ...options });
  onTestFinished(() => app.close());
  return app;
}

/** An app whose task `note` records its input and the app's time since the start. */
async function noting(options = {}) {
  const notes = [];
  const note = (input) => void notes.push([input, app.now() - NEW_YEAR]);
  const app = await open({ ...options, tasks: { note, ...options.tasks } });
  return { app, notes };
}

describe('a test app', () => {
  it('skips 30 days, and runs each step at its own time and not a millisecond sooner', async () => {
    async function trial(_, wf) {
      await wf.step('welcome', 'note', 'welcome');
      await wf.sleep('trial', 27 * DAY);
      await wf.step('remind', 'note', 'remind');
      const paid = await wf.waitFor('paid', { timeoutMs: 3 * DAY, fallback: false });
      return paid ? 'kept' : 'closed';
    }
    const { app, notes } = await noting({ workflows: { trial } });
    const [lapsed, paying] = [await app.start('trial'), await app.start('trial')];
    await app.advance(30 * DAY - 1);
    expect(notes.map(([, at]) => at)).toEqual([0, 0, 27 * DAY, 27 * DAY]);
    expect((await app.status(lapsed.id)).state).toBe('waiting');
    void app.signal(paying.id, 'paid', true);
    await app.advance(1);
    expect(await app.status(lapsed.id)).toMatchObject({ result: 'closed', finishedAt: NEW_YEAR + 30 * DAY });
    await app.advance(365 * DAY);
    expect(await app.result(paying.id)).toBe('kept');
  });

  it('fires every time of a schedule and a reconciler that it passes', async () => {
    const { app, notes } = await noting();
    const find = vi.fn(() => []);
    await app.schedule('nightly', { cron: '0 3 * * *', task: 'note' });
    await app.reconcile('repair', { everyMs: DAY, find, task: 'note' });
    await Promise.all([app.advance(10 * DAY), app.advance(20 * DAY)]);
    expect(notes.map(([, at]) => at)).toEqual(Array.from({ length: 30 }, (_, day) => day * DAY + 3 * HOUR));
    expect(find).toHaveBeenCalledTimes(31);
  });

  it('keeps delays, retries, rates and keys by its clock', async () => {
    const flaky = vi.fn().mockRejectedValueOnce(retryAfter(HOUR)).mockResolvedValue('mended');
    const { app, notes } = await noting({ tasks: { flaky } });
    const { id } = await app.enqueue('flaky', 0, { key: 'once' });
    await app.enqueueMany('note', ['a', 'b', 'c'], { delayMs: 500, limit: { key: 'slow', perSecond: 1 / 60 } });
    await app.advance(HOUR - 1);
    const [first, second, third] = notes.map(([, at]) => at);
    expect([flaky.mock.calls.length, first]).toEqual([1, 500]);
    for (const gap of [second - first, third - second]) expect(gap).toSatisfy((ms) => ms >= 60_000 && ms <= 61_500);
    await app.advance(1);
    expect([await app.result(id), (await app.enqueue('flaky', 0, { key: 'once' })).id]).toEqual(['mended', id]);
    await app.advance(DAY + 1);
    expect((await app.enqueue('flaky', 0, { key: 'once' })).duplicate).toBe(false);
  });

  it('runs what a listener submits before it moves on', async () => {
    const { app, notes } = await noting();
    app.once('finished', () => app.enqueue('note', 'second', { delayMs: HOUR }));
    void app.enqueue('note', 'first', { delayMs: HOUR });
    await app.advance(DAY);
    expect(notes).toEqual([
      ['first', HOUR],
      ['second', 2 * HOUR],
    ]);
  });

  it('works under fake timers', async () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const { app, notes } = await noting();
    await app.enqueue('note', 'late', { delayMs: DAY });
    await app.advance(DAY);
    expect(notes).toEqual([['late', DAY]]);
  });

  it('closes with a task under way, which ends an advance that waits for it', async () => {
    const stuck = vi.fn(() => new Promise(() => {}));
    const app = await open({ tasks: { stuck } });
    await app.enqueue('stuck');
    const advancing = app.advance(DAY).catch(({ code }) => code);
    await vi.waitFor(() => expect(stuck).toHaveBeenCalled());
    await app.close();
    expect([await advancing, app.now()]).toEqual(['SKUA_CLOSED', NEW_YEAR]);
  });

  it('rejects a result that waits for the clock, where the process would otherwise exit', async () => {
    const { next, ended } = startProgram(new URL('./fixtures/unmoved-clock.js', import.meta.url), []);
    expect(await next()).toEqual({ code: 'SKUA_DEADLOCK', message: expect.stringContaining('advance(ms)') });
    expect([await next(), (await ended).code]).toEqual(['late', 0]);
  });

  it('refuses bad input by name', async () => {
    const refusal = { code: 'SKUA_INVALID_OPTION' };
    const app = await open({});
    for (const ms of [-1, '1d', Number.NaN, Number.POSITIVE_INFINITY, undefined]) {
      await expect(app.advance(ms)).rejects.toMatchObject(refusal);
    }
    for (const options of [
      { store: 'jobs.db' },
      { tasks: './tasks.js' },
      { workflows: { order: 1 } },
      { now: 'noon' },
    ]) {
      await expect(openTestApp(options)).rejects.toMatchObject(refusal);
    }
  });
});
