import { describe, expect, it } from 'vitest';
import { eventually, fileApp, filePool, newJournal, reaches, story, testApp } from '../fixtures/harness.js';
import { newStore } from '../fixtures/store.js';
import { versions } from '../index.js';

const pool = filePool({ concurrency: 4 });
const act = (wf, input, options?) => wf.step(input.label, 'act', input, options);
const inSequence = async (inputs, wf) => {
  const results = [];
  for (const input of inputs) results.push(await act(wf, input, input.options));
  return results;
};
const { app, start } = await fileApp(pool, {
  inSequence,
  strict: versions({
    1: async ([steps, elements], wf) => {
      const mapped = wf.map('pack', 'act', elements, { concurrency: 2 });
      return Promise.all([inSequence(steps, wf), mapped]).catch(async (cause) => {
        await wf.step('apologise', 'noop');
        throw new Error('sorry', { cause });
      });
    },
  }),
});

const waitsFor = (owner, id, wait) =>
  eventually(async () => expect((await owner.status(id)).waitingFor).toMatchObject([wait]));

describe('an answer to one wait', () => {
  async function payouts(count, wf) {
    const answers = [];
    while (answers.length < count) answers.push(await wf.waitFor('approval'));
    return answers;
  }

  it('is taken once, also while no app runs, and status shows it', async () => {
    const store = await newStore();
    const first = await testApp({ pool, store, workflows: { payouts } });
    const { id } = await first.start('payouts', 3);
    await first.signal(id, 'approval', 'early');
    await waitsFor(first, id, { name: 'approval', wait: 'approval#2' });
    await first.close();

    const desk = await testApp({ store });
    const answer = (wait, value) => desk.signal(id, 'approval', value, { wait });
    const presses = await Promise.all([0, 1, 2].map((press) => answer('approval#2', press)));
    expect([presses.filter(Boolean).length, await answer('approval', 'stale')]).toEqual([1, false]);
    await waitsFor(desk, id, { wait: 'approval#2', answered: true });
    await desk.close();

    const second = await testApp({ pool, store, workflows: { payouts } });
    await waitsFor(second, id, { wait: 'approval#3' });
    expect(await second.signal(id, 'approval', 'stale', { wait: 'approval#2' })).toBe(false);
    expect(await second.signal(id, 'approval', 'last', { wait: 'approval#3' })).toBe(true);
    expect(await second.result(id)).toEqual(['early', presses.indexOf(true), 'last']);
  });

  it('goes to its own wait, whether others are open or it has not begun', async () => {
    const id = await start(async (wf) => [
      ...(await Promise.all([wf.waitFor('go'), wf.waitFor('go')])),
      await wf.waitFor('go'),
    ]);
    const answer = (wait) => app.signal(id, 'go', wait, { wait });
    expect([await answer('go#3'), await answer('go#3'), await answer('go#2')]).toEqual([true, false, true]);
    await app.signal(id, 'go', 'any');
    expect([await answer('go#1'), await app.result(id)]).toEqual([false, ['any', 'go#2', 'go#3']]);
  });

  it('is refused after a timeout, and for a wait of an earlier generation', async () => {
    const id = await start(async (wf) => {
      await wf.waitFor('go', { timeoutMs: 0, fallback: 0 });
      const answer = await wf.waitFor('go');
      return answer === 'again' ? wf.continueAsNew(input) : answer;
    });
    const { input } = await app.status(id, { input: true });
    const answer = (wait, value?) => app.signal(id, 'go', value, { wait });
    await waitsFor(app, id, { wait: 'go#2' });
    expect([await answer('go'), await answer('go#2', 'again')]).toEqual([false, true]);
    await waitsFor(app, id, { wait: 'go#2@1' });
    expect([await answer('go#2'), await answer('go#2@1', 'end'), await app.result(id)]).toEqual([false, true, 'end']);
  });

  it.each(['stop', 'go#0', 'go#', 'go 2', 2])('refuses %o as the name of a wait', async (wait) => {
    await expect(app.signal('any', 'go', 1, { wait })).rejects.toMatchObject({ code: 'SKUA_INVALID_OPTION' });
  });
});

describe('retry of an instance', () => {
  const failed = async (name, input, options?) => {
    const { id } = await app.start(name, input, options);
    await reaches(app, id, 'failed');
    return id;
  };

  it('goes on from the step that failed, as often as it takes', async () => {
    const journal = newJournal();
    const flaky = (label) => journal.act(label, { failUntil: journal.gate(label) });
    const id = await failed('inSequence', [journal.act('a'), flaky('b'), flaky('c')]);
    for (const label of ['b', 'c']) {
      await reaches(app, id, 'failed');
      journal.open(label);
      expect(await app.retry(id)).toBe(true);
    }
    expect([await app.result(id), await app.retry(id)]).toEqual([['a', 'b', 'c'], false]);
    expect(journal.lines()).toEqual(['a', 'b', 'b', 'c', 'c']);
    expect(await story(app, id)).toContain('workflow inSequence retried');
  });

  it('repeats nothing that had finished beside the failure or after it, under versions too', async () => {
    const journal = newJournal();
    const elements = ['p', 'q', 'r', 's'].map((label) =>
      journal.act(label, label === 'q' && { failUntil: journal.gate() }),
    );
    const id = await failed('strict', [[journal.act('a'), journal.act('b')], elements]);
    journal.open();
    await app.retry(id);
    expect((await app.result(id)).flat()).toEqual(['a', 'b', 'p', 'q', 'r', 's']);
    expect(journal.lines().sort()).toEqual(['a', 'b', 'p', 'q', 'q', 'r', 's']);
  });

  it('takes what the code did about the failure for a later step only if that has the same input', async () => {
    const journal = newJournal();
    const id = await start(async (wf) => {
      const notify = (label) => wf.step('notify', 'act', journal.act(label));
      try {
        await act(wf, journal.act('charge', { failUntil: journal.gate() }));
      } catch (error) {
        await notify('declined');
        throw error;
      } finally {
        await act(wf, journal.act('unlock'));
      }
      const sent = await notify('paid');
      await wf.sleep('replay', 1);
      return sent;
    });
    await reaches(app, id, 'failed');
    journal.open();
    await app.retry(id);
    expect([await app.result(id), journal.lines()]).toEqual([
      'paid',
      ['charge', 'declined', 'unlock', 'charge', 'paid'],
    ]);
    expect(await story(app, id)).toContain('step notify#2 completed');
  });

  it('leaves alone a failure that the code had dealt with', async () => {
    const journal = newJournal();
    let mended = false;
    const id = await start(async (wf) => {
      await act(wf, journal.act('card', { fail: 1 })).catch(() => act(wf, journal.act('invoice')));
      if (!mended) throw new Error('a bug');
    });
    await reaches(app, id, 'failed');
    mended = true;
    await app.retry(id);
    await app.result(id);
    expect(journal.lines()).toEqual(['card', 'invoice']);
  });

  it('goes on inside a child that failed', async () => {
    const journal = newJournal();
    const steps = [journal.act('a'), journal.act('b', { failUntil: journal.gate() })];
    const id = await start((wf) => wf.child('part', 'inSequence', steps));
    await reaches(app, id, 'failed');
    const [{ childId }] = await app.history(id);
    await expect(app.retry(childId)).rejects.toThrow(`child of ${id}`);
    journal.open();
    await app.retry(id);
    expect([await app.result(id), journal.lines()]).toEqual([
      ['a', 'b'],
      ['a', 'b', 'b'],
    ]);
  });

  it('waits again after a timeout or a deadline', async () => {
    let timeoutMs = 0;
    const timedOut = await start((wf) => wf.waitFor('go', { timeoutMs }));
    const late = await start((wf) => wf.waitFor('go'), { deadlineMs: 200 });
    for (const id of [timedOut, late]) await reaches(app, id, 'failed');
    timeoutMs = Number.POSITIVE_INFINITY;
    for (const id of [timedOut, late]) await app.retry(id);
    await reaches(app, timedOut, 'waiting');
    expect(await app.signal(timedOut, 'go', 'now', { wait: 'go' })).toBe(true);
    expect(await app.result(timedOut)).toBe('now');
    await reaches(app, late, 'failed');
    const [retried, failedAgain] = (await app.history(late)).slice(-2);
    expect(failedAgain.at - retried.at).toBeGreaterThan(100);
  });

  it('is refused once a step has been undone', async () => {
    const id = await failed('inSequence', [
      { label: 'charge', options: { compensate: 'undo' } },
      { label: 'b', fail: 1 },
    ]);
    await expect(app.retry(id)).rejects.toMatchObject({
      code: 'SKUA_COMPENSATED',
      message: expect.stringContaining('"charge"'),
    });
  });
});

describe("an instance's progress", () => {
  it('has the steps under way and how far each map has come', async () => {
    const journal = newJournal();
    const id = await start((wf) => wf.map('pack', 'act', [{}, { until: journal.gate() }, {}]));
    await eventually(async () =>
      expect((await app.status(id)).progress).toMatchObject({
        steps: [{ type: 'step', name: 'pack[1]', task: 'act' }],
        maps: [{ name: 'pack', done: 2, total: 3 }],
      }),
    );
    journal.open();
    const { progress } = await reaches(app, id, 'completed');
    expect(progress).toEqual({ steps: [], maps: [{ name: 'pack', done: 3, total: 3 }] });
  });
});

describe('a step', () => {
  it("shows its own progress in its instance's status", async () => {
    const journal = newJournal();
    const id = await start((wf) => wf.step('render', 'report', { values: [0.5], until: journal.gate() }));
    await eventually(async () => expect((await app.status(id)).progress?.steps).toMatchObject([{ progress: 0.5 }]));
    journal.open();
    await app.result(id);
  });

  it('keeps to its own limit, in a map and in a chain, while other steps go on', async () => {
    const journal = newJournal();
    const limit = { key: 'customer', concurrency: 1 };
    const held = ['a', 'b'].map((label) => journal.act(label, { until: journal.gate() }));
    const mapped = await start((wf) => wf.map('pack', 'act', held, { limit }));
    await journal.has('a');
    const chained = await start((wf) =>
      inSequence([journal.act('free'), journal.act('c', { options: { limit } })], wf),
    );
    await eventually(async () => expect(await story(app, chained)).toContain('step c started'));
    await app.result(await start((wf) => act(wf, journal.act('other'))));
    expect(journal.lines()).toEqual(['a', 'free', 'other']);
    journal.open();
    expect(await Promise.all([mapped, chained].map((id) => app.result(id)))).toEqual([
      ['a', 'b'],
      ['free', 'c'],
    ]);
  });
});

describe('resume after a failed compensation', () => {
  it('replays the dead letter that status names', async () => {
    const journal = newJournal();
    const undo = { failUntil: journal.gate('mended') };
    const options = { compensate: 'undo', backoff: { initialMs: 0 } };
    const { id } = await app.start('inSequence', [journal.act('a', { undo, options }), { label: 'b', fail: 1 }]);
    const { deadLetterId } = await reaches(app, id, 'parked');
    expect(await app.deadLetters.list()).toMatchObject([{ id: deadLetterId }]);
    journal.open('mended');
    expect(await app.resume(id)).toBe(true);
    await expect(app.result(id)).rejects.toThrow('b failed');
    expect([await app.deadLetters.list(), journal.lines().length]).toEqual([[], 5]);
  });
});
