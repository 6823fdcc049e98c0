import { describe, expect, it } from 'vitest';
import { eventually, fileApp, filePool, HOUR, newJournal, QUICK, reaches, story } from '../fixtures/harness.js';

const UNDO = { compensate: 'undo', backoff: QUICK };
const { app, start, run } = await fileApp(filePool({ concurrency: 4 }), {
  reserve: async (input, wf) => [await wf.step('reserve', 'act', input, UNDO), await wf.waitFor('never')],
});

describe('a saga', () => {
  it('undoes what succeeded in reverse order of completion, and keeps both in its history', async () => {
    const journal = newJournal();
    const id = await start(async (wf) => {
      const slow = wf.step('slow', 'act', journal.act('slow', { until: journal.gate() }), UNDO);
      await wf.step('quick', 'act', journal.act('quick'), UNDO);
      await wf.step('plain', 'act', journal.act('plain'));
      await Promise.all([slow, wf.step('bad', 'act', journal.act('bad', { fail: 1 }), UNDO)]);
    });
    await eventually(async () => expect(await story(app, id)).toContain('workflow inline failed'));
    expect(journal.lines().sort()).toEqual(['bad', 'plain', 'quick', 'slow']);
    journal.open();
    await expect(app.result(id)).rejects.toThrow('bad failed');
    expect(journal.lines().slice(4)).toEqual(['undo slow', 'undo quick']);
    expect((await story(app, id)).slice(-5)).toEqual([
      'step slow completed',
      'compensation slow started',
      'compensation slow completed',
      'compensation quick started',
      'compensation quick completed',
    ]);
  });

  it('undoes nothing when the workflow catches the error', async () => {
    const journal = newJournal();
    await run(async (wf) => [
      await wf.step('a', 'act', journal.act('a'), UNDO),
      await wf.step('b', 'act', { fail: 1 }).catch(() => {}),
    ]);
    expect(journal.lines()).toEqual(['a']);
  });

  it("undoes a map's elements", async () => {
    const journal = newJournal();
    const inputs = [journal.act('a'), journal.act('b'), journal.act('c', { fail: 1 })];
    await expect(run((wf) => wf.map('m', 'act', inputs, { ...UNDO, concurrency: 1 }))).rejects.toThrow('c failed');
    expect(journal.lines()).toEqual(['a', 'b', 'c', 'undo b', 'undo a']);
  });

  it('on cancel withdraws waiting steps, cancels children, and then compensates', async () => {
    const journal = newJournal();
    const id = await start(async (wf) => {
      await wf.step('a', 'act', journal.act('a'), UNDO);
      await Promise.all([
        wf.step('later', 'act', journal.act('later'), { ...UNDO, delayMs: HOUR }),
        wf.child('c', 'reserve', journal.act('child')),
      ]);
    });
    await journal.has('child');
    expect(await app.cancel(id)).toBe(true);
    await expect(app.result(id)).rejects.toMatchObject({ name: 'AbortError' });
    expect([journal.lines(), await app.cancel(id)]).toEqual([['a', 'child', 'undo child', 'undo a'], false]);
    expect(await app.status(id)).toMatchObject({ state: 'cancelled' });
  });

  it('lets a step that has had an attempt finish its retries, since that attempt may have taken effect', async () => {
    const journal = newJournal();
    const retried = { ...UNDO, retryOnError: true, maxAttempts: Infinity, backoff: { initialMs: 5, factor: 1 } };
    const id = await start((wf) => wf.step('a', 'act', journal.act('a', { failUntil: journal.gate() }), retried));
    await journal.has('a');
    await app.cancel(id);
    const attempts = journal.lines().length;
    await eventually(() => expect(journal.lines().length).toBeGreaterThan(attempts + 2));
    journal.open();
    await reaches(app, id, 'cancelled');
    expect(journal.lines().slice(-2)).toEqual(['a', 'undo a']);
  });

  it('cancelled before its time never runs', async () => {
    const runs = [];
    const id = await start(() => runs.push(1), { delayMs: HOUR });
    await app.cancel(id);
    await reaches(app, id, 'cancelled');
    expect(runs).toEqual([]);
  });

  it('retries a compensation, even of a step that runs at most once', async () => {
    const journal = newJournal();
    const failing = run(async (wf) => {
      await wf.step('a', 'act', journal.act('a', { undo: { fail: 2 } }), { ...UNDO, maxAttempts: 1 });
      throw new Error('changed my mind');
    });
    await expect(failing).rejects.toThrow('changed my mind');
    expect(journal.lines()).toEqual(['a', 'undo a', 'undo a', 'undo a']);
  });

  it.each(['replay', 'discard'])(
    'parks on a compensation that keeps failing, and goes on after a %s',
    async (remedy) => {
      const journal = newJournal();
      const input = journal.act('b', { undo: { failUntil: journal.gate() } });
      const id = await start(async (wf) => {
        await wf.step('a', 'act', journal.act('a'), UNDO);
        await wf.step('b', 'act', input, UNDO);
        throw new Error('no stock');
      });
      expect((await reaches(app, id, 'parked')).error).toMatchObject({
        code: 'SKUA_DEAD_LETTER',
        cause: { code: 'E_ACT' },
      });
      const letters = await app.deadLetters.list();
      expect(letters).toMatchObject([{ task: 'undo', instanceId: id, input: { input, result: 'b' } }]);
      journal.open();
      await app.deadLetters[remedy](letters[0].id);
      await expect(app.result(id)).rejects.toThrow('no stock');
      expect(journal.lines()).toEqual(['a', 'b', ...Array(remedy === 'replay' ? 4 : 3).fill('undo b'), 'undo a']);
      expect(await app.deadLetters.list()).toEqual([]);
    },
  );
});
