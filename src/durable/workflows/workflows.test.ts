import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import {
  eventually,
  fileApp,
  filePool,
  HOUR,
  newJournal,
  QUICK,
  reaches,
  story,
  testApp,
} from '../fixtures/harness.js';
import { newStore } from '../fixtures/store.js';

const pool = filePool({ concurrency: 4 });
const { app, start, run } = await fileApp(pool, {
  quadruple: async (number, wf) => wf.step('again', 'double', await wf.step('once', 'double', number)),
  broken: () => {
    throw new TypeError('broken child');
  },
});

/** A short history is dropped from memory while it waits, so what follows this is a replay from the top. */
async function answerWhenWaiting(id, value) {
  await reaches(app, id, 'waiting');
  await app.signal(id, 'go', value);
}

describe('steps', () => {
  it('run once each, though the code runs again', async () => {
    const journal = newJournal();
    let replays = 0;
    const id = await start(async (wf) => {
      replays++;
      const first = await wf.step('s', 'act', journal.act('a'));
      const answer = await wf.waitFor('go');
      return [first, answer, await wf.step('s', 'act', journal.act('b'))];
    });
    await answerWhenWaiting(id, 7);
    expect([await app.result(id), journal.lines(), replays]).toEqual([['a', 7, 'b'], ['a', 'b'], 2]);
    expect(await story(app, id)).toEqual([
      'step s started',
      'step s completed',
      'wait go started',
      'signal go received',
      'step s#2 started',
      'step s#2 completed',
    ]);
    expect(await app.history(id, { after: 1, limit: 1 })).toMatchObject([
      { seq: 2, name: 's', task: 'act', result: 'a' },
    ]);
  });

  it('cost no replay while they follow one another', async () => {
    let replays = 0;
    const total = await run(async (wf) => {
      replays++;
      let sum = 0;
      for (let index = 0; index < 30; index++) sum += await wf.step('add', 'echo', index);
      return sum;
    });
    expect([total, replays]).toEqual([435, 1]);
  });

  it('have keys that differ by instance and step, whatever their names', async () => {
    const body = (wf) => Promise.all(['a', 'a', 'a#2', '2:a', 'undo-1:a'].map((name) => wf.step(name, 'identify')));
    const keys = (await Promise.all([run(body), run(body)])).flat().map(({ key }) => key);
    expect(new Set(keys).size).toBe(10);
  });

  it('throw into the workflow, also when they are awaited late, and take its options', async () => {
    const journal = newJournal();
    const error = await run(
      async (wf) => {
        const failing = wf.step('bad', 'act', journal.act('bad', { fail: 9 }));
        await wf.sleep('meanwhile', 50);
        return failing.catch((thrown) => thrown);
      },
      { retryOnError: true, maxAttempts: 2, backoff: QUICK },
    );
    expect([error.code, error.cause.code, journal.lines()]).toEqual(['SKUA_DEAD_LETTER', 'E_ACT', ['bad', 'bad']]);
    expect(await app.deadLetters.list()).toEqual([]);
  });

  it('that were not awaited still run', async () => {
    const journal = newJournal();
    expect(await run((wf) => void wf.step('loose', 'act', journal.act('loose')))).toBeUndefined();
    await journal.has('loose');
  });

  it.each([
    [(wf) => wf.step('', 'noop'), 'SKUA_INVALID_OPTION'],
    [(wf) => wf.step('name', () => {}), 'SKUA_INVALID_OPTION'],
    [(wf) => wf.step('name', 'noop', 0, { key: 'k' }), 'SKUA_INVALID_OPTION'],
    [(wf) => wf.step('name', 'noop', () => {}), 'SKUA_UNCLONEABLE'],
    [(wf) => wf.sleep('name', Number.NaN), 'SKUA_INVALID_OPTION'],
    [(wf) => wf.map('name', 'noop', 5), 'SKUA_INVALID_OPTION'],
    [(wf) => wf.memo('name', () => Symbol()), 'SKUA_UNCLONEABLE'],
    [(wf) => wf.child('name', 'nope'), 'SKUA_UNKNOWN_WORKFLOW'],
    [() => () => {}, 'SKUA_UNCLONEABLE'],
  ])('fail the workflow when misused: %s', async (body, code) => {
    await expect(run(body)).rejects.toMatchObject({ code });
  });
});

describe('replay', () => {
  it('gives nested races the winners that they had', async () => {
    const journal = newJournal();
    const winners = [];
    const id = await start(async (wf) => {
      const gated = (label) => wf.step(label, 'act', journal.act(label, { until: journal.gate(label) }));
      const deep = async (label) => (await (async () => await gated(label))()).toUpperCase();
      const [a, b, c, d] = [gated('a'), deep('b'), gated('c'), deep('d')];
      const winner = await Promise.race([Promise.all([a, b]), Promise.all([Promise.race([c, d]), b])]);
      await Promise.all([a, c]);
      winners.push(winner);
      await wf.waitFor('go');
      return winner;
    });
    for (const label of ['d', 'b', 'a', 'c']) {
      journal.open(label);
      await eventually(async () => expect(await story(app, id)).toContain(`step ${label} completed`));
    }
    await answerWhenWaiting(id);
    expect(await app.result(id)).toEqual(['D', 'B']);
    // A step that ends during a turn earns the instance another, so there may be a second replay. If the turn
    // that follows that step was decided ahead, the store refuses it, which makes a third.
    expect(winners.length).toBeOneOf([2, 3, 4]);
    expect(winners).toEqual(winners.map(() => ['D', 'B']));
  });

  it('gives a memo its first value, or its first error', async () => {
    let calls = 0;
    const id = await start(async (wf) => {
      const value = await wf.memo('value', async () => ++calls);
      const error = await wf
        .memo('error', () => Promise.reject(new Error(`call ${++calls}`)))
        .catch(({ message }) => message);
      await wf.waitFor('go');
      return [value, error];
    });
    await answerWhenWaiting(id);
    expect([await app.result(id), calls]).toEqual([[1, 'call 2'], 2]);
  });

  it('leaves a memo that meets the closing app to the next one, and undoes nothing', async () => {
    const journal = newJournal();
    const store = await newStore();
    let current: unknown;
    const workflows = {
      async order(_, wf) {
        await wf.step('charge', 'act', journal.act('charge'), { compensate: 'undo' });
        return wf.memo('announce', async () => {
          void first.close();
          return (await current.enqueue('noop')).duplicate;
        });
      },
    };
    const first = await testApp({ pool, store, workflows });
    current = first;
    const { id } = await first.start('order');
    await expect(first.result(id)).rejects.toMatchObject({ code: 'SKUA_CLOSED' });
    await first.close();
    current = await testApp({ pool, store, workflows });
    expect([await current.result(id), journal.lines()]).toEqual([false, ['charge']]);
  });

  it.each([
    ['a timer', () => sleep(200)],
    [
      'a timer before a step',
      (wf) => Promise.all([wf.step('a', 'noop', 0, { delayMs: 400 }), sleep(1).then(() => wf.step('b', 'noop'))]),
    ],
    ['a step inside a memo', (wf) => wf.memo('m', () => wf.step('a', 'noop'))],
  ])('parks a workflow that awaits %s', async (_, body) => {
    const id = await start(body);
    expect((await reaches(app, id, 'parked')).error.code).toBe('SKUA_NONDETERMINISTIC');
    await app.cancel(id);
    await reaches(app, id, 'cancelled');
  });
});

describe('a deploy while instances wait', () => {
  it('runs added steps, parks on a changed or missing one, and loses nothing', async () => {
    const journal = newJournal();
    const store = await newStore();
    const step = (wf, label, task = 'act') =>
      wf.step(label, task, journal.act(`${wf.key} ${label}`), { compensate: 'undo' });
    const original = async (_, wf) => [await step(wf, 'a'), await step(wf, 'c'), await wf.waitFor('go')].length;
    const changes = {
      added: async (wf) =>
        [await step(wf, 'a'), await step(wf, 'b'), await step(wf, 'c'), await wf.waitFor('go')].length,
      changed: async (wf) => [await step(wf, 'a'), await step(wf, 'new'), await step(wf, 'c', 'echo')].length,
      removed: async (wf) => [await step(wf, 'a'), await wf.waitFor('go')].length,
      throws: async (wf) => (await step(wf, 'a')).no.such.thing,
    };
    const first = await testApp({ pool, store, workflows: { flow: original } });
    const ids = {};
    for (const key of Object.keys(changes)) ids[key] = (await first.start('flow', 0, { key })).id;
    for (const id of Object.values(ids)) await reaches(first, id, 'waiting');
    await first.close();

    const second = await testApp({ pool, store, workflows: { flow: (_, wf) => changes[wf.key](wf) } });
    const parked = once(second, 'parked');
    for (const id of Object.values(ids)) await second.signal(id, 'go');
    expect(await second.result(ids.added)).toBe(4);
    const reasonOf = async (key) => (await reaches(second, ids[key], 'parked')).error.message;
    expect(await reasonOf('changed')).toMatch(/"c" as a step of "act".*a step of "echo"/);
    expect(await reasonOf('removed')).toMatch(/returned without asking for "c"/);
    expect(await reasonOf('throws')).toMatch(/threw before it reached "c"/);
    expect(await parked).toMatchObject([{ workflow: 'flow', error: { code: 'SKUA_NONDETERMINISTIC' } }]);
    expect([await second.resume(ids.throws), await second.resume(ids.added)]).toEqual([true, false]);
    await second.cancel(ids.changed);
    await reaches(second, ids.changed, 'cancelled');
    await second.close();

    const third = await testApp({ pool, store, workflows: { flow: original } });
    expect([await third.result(ids.removed), await third.result(ids.throws)]).toEqual([3, 3]);
    const ran = (key) =>
      journal
        .lines()
        .filter((line) => line.includes(key))
        .join()
        .replaceAll(`${key} `, '');
    expect(Object.keys(changes).map(ran)).toEqual(['a,c,b', 'a,c,new,undo new,undo c,undo a', 'a,c', 'a,c']);
  });
});

describe('timers and signals', () => {
  it('sleeps to its time, across a restart, and no other', async () => {
    const store = await newStore();
    const month = 30 * 24 * HOUR;
    const workflows = { nap: (ms, wf) => wf.sleep('nap', ms) };
    const first = await testApp({ pool, store, workflows });
    const [long, short] = [await first.start('nap', month), await first.start('nap', 200)];
    const { waitingFor, createdAt } = await reaches(first, long.id, 'waiting');
    expect(waitingFor).toEqual([
      { type: 'sleep', name: 'nap', until: expect.toSatisfy((at) => at >= createdAt + month) },
    ]);
    await first.close();
    const second = await testApp({ pool, store, workflows });
    await second.signal(long.id, 'unrelated');
    await second.result(short.id);
    const [started, elapsed] = await second.history(short.id);
    expect(elapsed.at).toBeGreaterThanOrEqual(started.until);
    expect(await second.status(long.id)).toMatchObject({ state: 'waiting', waitingFor });
  });

  it('holds nothing of a waiting instance in memory, whether its history is short or long', async () => {
    setFlagsFromString('--expose-gc');
    const collectGarbage = runInNewContext('gc');
    const locals = [];
    const waitAfter = (steps) => async (wf) => {
      const local = { doubled: await wf.map('double', 'double', Array(steps).fill(1)) };
      locals.push(new WeakRef(local));
      await wf.waitFor('go');
      return local.doubled.length;
    };
    const ids = [await start(waitAfter(1)), await start(waitAfter(100))];
    for (const id of ids) await reaches(app, id, 'waiting');
    await eventually(async () => {
      await sleep(500);
      collectGarbage();
      expect(locals.filter((local) => local.deref())).toEqual([]);
    });
    for (const id of ids) await app.signal(id, 'go');
    expect(await Promise.all(ids.map((id) => app.result(id)))).toEqual([1, 100]);
  });

  it('lets a sleep lose or win a race', async () => {
    const race = (ms, delayMs) => (wf) =>
      Promise.race([wf.sleep('limit', ms), wf.step('work', 'echo', 'work', { delayMs })]);
    expect([await run(race(HOUR, 0)), await run(race(new Date(0), HOUR))]).toEqual(['work', undefined]);
  });

  it('keeps early signals in order', async () => {
    const id = await start(async (wf) => [
      await wf.waitFor('last'),
      await wf.waitFor('go'),
      await wf.waitFor('go', { timeoutMs: 0 }),
    ]);
    for (const [name, value] of [
      ['go', 1],
      ['other', 0],
      ['go', 2],
      ['last', 3],
    ])
      await app.signal(id, name, value);
    expect([await app.result(id), await app.signal(id, 'go')]).toEqual([[3, 1, 2], false]);
  });

  it('does not let a signal start a delayed instance', async () => {
    const id = await start((wf) => wf.waitFor('go'), { delayMs: 300 });
    await app.signal(id, 'go', 1);
    expect(await app.result(id)).toBe(1);
    const { createdAt, finishedAt } = await app.status(id);
    expect(finishedAt - createdAt).toBeGreaterThanOrEqual(300);
  });

  it('times out to the fallback or an error, and keeps a later signal for the next wait', async () => {
    const id = await start(async (wf) => [
      await wf.waitFor('go', { timeoutMs: 5, fallback: false }),
      await wf.waitFor('go', { timeoutMs: 5, fallback: undefined }),
      await wf.waitFor('go', { timeoutMs: 5 }).catch(({ code }) => code),
      await wf.waitFor('go'),
    ]);
    await eventually(async () =>
      expect((await app.status(id)).waitingFor).toEqual([{ type: 'signal', name: 'go', wait: 'go#4' }]),
    );
    await app.signal(id, 'go', 'late');
    expect(await app.result(id)).toEqual([false, undefined, 'SKUA_TIMEOUT', 'late']);
  });

  it("fails at the instance's deadline", async () => {
    await expect(run((wf) => wf.waitFor('never'), { deadlineMs: 30 })).rejects.toMatchObject({ code: 'SKUA_DEADLINE' });
  });

  it('refuses to signal a job', async () => {
    await expect(app.signal((await app.enqueue('noop')).id, 'go')).rejects.toThrow(/is a job/);
  });
});

describe('children', () => {
  it('give their results and errors, and are instances of their own', async () => {
    const id = await start((wf) =>
      Promise.all([wf.child('c', 'quadruple', 2), wf.child('c', 'broken').catch(({ name }) => name)]),
    );
    expect(await app.result(id)).toEqual([8, 'TypeError']);
    const [{ childId }] = await app.history(id);
    expect(await app.status(childId)).toMatchObject({ name: 'quadruple', parentId: id, result: 8 });
  });

  it('are refused by name when unknown, as a top-level start is', async () => {
    await expect(app.start('toString')).rejects.toMatchObject({
      code: 'SKUA_UNKNOWN_WORKFLOW',
      message: expect.stringContaining('quadruple'),
    });
  });
});

describe('map', () => {
  it('gives results in order, for more elements than it runs at once', async () => {
    const numbers = Array.from({ length: 1200 }, (_, index) => index);
    const mapped = await run(async (wf) => [
      await wf.map('none', 'double', []),
      await wf.map('all', 'double', new Set(numbers)),
    ]);
    expect(mapped).toEqual([[], numbers.map((number) => 2 * number)]);
  });

  it('stops at the first failure, naming its index', async () => {
    const journal = newJournal();
    const inputs = [journal.act('a'), journal.act('b', { fail: 1 }), journal.act('c')];
    await expect(run((wf) => wf.map('m', 'act', inputs, { concurrency: 1 }))).rejects.toMatchObject({
      code: 'E_ACT',
      index: 1,
    });
    expect(journal.lines()).toEqual(['a', 'b']);
  });

  it('collects failures', async () => {
    const id = await start((wf) => wf.map('m', 'act', [{ label: 'a' }, { fail: 1 }], { onError: 'collect' }));
    expect(await app.result(id)).toMatchObject([
      { status: 'fulfilled', value: 'a', index: 0 },
      { status: 'rejected', reason: { code: 'E_ACT' }, index: 1 },
    ]);
    expect(await story(app, id)).toContain('step m[1] failed');
  });

  it('collects what finished by its deadline, and ends the elements that never would', async () => {
    const inputs = [{ label: 'a' }, { until: newJournal().gate() }];
    const id = await start((wf) => wf.map('m', 'act', inputs, { onError: 'collect', deadlineMs: 300 }));
    const [quick, endless] = await app.result(id);
    expect(endless).toMatchObject({ status: 'rejected', reason: { code: 'SKUA_DEADLINE' }, index: 1 });
    await eventually(async () => expect((await story(app, id)).join()).toMatch(/m\[1\] (failed|cancelled)/));
    // On a busy machine the quick one can be late too, which the history then shows.
    const inTime = (await story(app, id)).join().split('map m elapsed')[0].includes('m[0] completed');
    expect(quick).toMatchObject(inTime ? { value: 'a' } : { reason: { code: 'SKUA_DEADLINE' } });
  });

  it('throws at its deadline, and withdraws what has not started', async () => {
    const id = await start((wf) =>
      wf.map('m', 'noop', [0], { delayMs: HOUR, deadlineMs: 10 }).catch(({ code, index }) => [code, index]),
    );
    expect(await app.result(id)).toEqual(['SKUA_DEADLINE', 0]);
    expect(await story(app, id)).toContain('step m[0] cancelled');
  });
});
