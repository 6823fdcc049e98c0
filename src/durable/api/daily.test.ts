import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { fleetStore } from '../fixtures/fleet.js';
import { eventually, fileApp, filePool, HOUR, newJournal, reaches, story, testApp } from '../fixtures/harness.js';
import { scratchFiles } from '../fixtures/scratch.js';
import { newStore } from '../fixtures/store.js';

const newFile = scratchFiles();
const pool = filePool({ concurrency: 4 });
const { app, start } = await fileApp(pool);
const range = (length) => Array.from({ length }, (_, index) => index);
const results = (accepted, from = app) => Promise.all(accepted.map(({ id }) => from.result(id)));
const run = async (...job) => app.result((await app.enqueue(...job)).id);
const refusal = (pattern) => ({ code: 'SKUA_INVALID_OPTION', message: expect.stringMatching(pattern) });

describe('enqueueMany', () => {
  it('stores any iterable in order, with a key for each input', async () => {
    async function* numbers() {
      yield* range(1200);
      yield 7;
    }
    const accepted = await app.enqueueMany('double', numbers(), { key: (number) => `many ${number}` });
    expect(accepted.pop()).toEqual({ id: accepted[7].id, duplicate: true });
    expect(await results(accepted)).toEqual(range(1200).map((number) => 2 * number));
    expect(await app.enqueueMany('double', new Set())).toEqual([]);
  });

  it('stores what a slow source has given without waiting for more', async () => {
    async function* slow() {
      yield 1;
      await eventually(async () => expect(await app.find('slow 1')).toMatchObject({ result: 1 }));
      yield 2;
    }
    expect(await results(await app.enqueueMany('echo', slow(), { key: (number) => `slow ${number}` }))).toEqual([1, 2]);
  });

  it('keeps what came before a source threw, and says what that was', async () => {
    const cause = new Error('the cursor broke');
    function* source() {
      yield* range(700);
      throw cause;
    }
    const error = await app.enqueueMany('echo', source()).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'SKUA_SOURCE_FAILED', cause, message: expect.stringContaining('700') });
    expect(await results(error.accepted)).toEqual(range(700));
  });

  it.each([
    ['SKUA_UNCLONEABLE', [1, () => {}, 3], {}],
    ['SKUA_INVALID_OPTION', [1, 2, 3], { key: (number) => (number === 2 ? 2 : undefined) }],
    ['SKUA_SOURCE_FAILED', [1, null, 3], { affinity: (number) => number.toFixed() }],
  ])('stops at a bad input with %s, and closes its source', async (code, inputs, options) => {
    let closed = false;
    function* source() {
      try {
        yield* inputs;
      } finally {
        closed = true;
      }
    }
    const error = await app.enqueueMany('echo', source(), options).catch((thrown) => thrown);
    expect([error.code, closed, await results(error.accepted)]).toEqual([code, true, [1]]);
  });

  it.each([
    [0, 3],
    [2, 3],
    [699, 900],
  ])('stores all before input %i of %i, whose limit is refused, and none after', async (refused, length) => {
    const own = await testApp({});
    await own.enqueue('noop', 0, { limit: { key: 'taken', concurrency: 1 } });
    const limit = (number) => ({ key: number === refused ? 'taken' : 'free', concurrency: 2 });
    const { code, accepted } = await own.enqueueMany('echo', range(length), { limit }).catch((thrown) => thrown);
    const stored = (await own.list({ name: 'echo', limit: 1000 })).map(({ id }) => ({ id, duplicate: false }));
    expect([code, accepted.length, accepted]).toEqual(['SKUA_LIMIT_CONFLICT', refused, stored]);
  });

  it('is ended by close, however long its source', async () => {
    const store = await newStore();
    const own = await testApp({ store });
    function* endless() {
      for (let count = 0; ; count++) {
        if (count === 600) void own.close();
        yield count;
      }
    }
    const { code, accepted } = await own.enqueueMany('noop', endless()).catch((thrown) => thrown);
    expect([code, (await (await testApp({ store })).stats()).queued]).toEqual(['SKUA_CLOSED', accepted.length]);
  });

  it.each([
    ['abc', undefined, /inputs/],
    [5, undefined, /inputs/],
    [[1], { key: 'same' }, /"key".*function/],
    [[1], { retries: 1 }, /"retries"/],
  ])('refuses %o with %o', async (inputs, options, message) => {
    await expect(app.enqueueMany('echo', inputs, options)).rejects.toMatchObject(refusal(message));
  });
});

describe('a limit', () => {
  it('holds for the jobs and steps of its key together, and delays no others', async () => {
    const journal = newJournal();
    const limit = { key: 'acme', concurrency: 2 };
    const gated = journal.act('acme', { until: journal.gate() });
    const jobs = await app.enqueueMany('act', Array(20).fill(gated), { limit });
    const id = await start((wf) => wf.step('step', 'act', gated), { limit });
    await eventually(async () => expect((await app.stats()).tasks.act).toMatchObject({ running: 2, queued: 19 }));
    await eventually(() => expect(journal.lines()).toHaveLength(2));
    expect(await run('echo', 1, { limit: { key: 'other', concurrency: 1 } })).toBe(1);
    expect(journal.lines()).toHaveLength(2);
    journal.open();
    expect(await results([...jobs, { id }])).toHaveLength(21);
  });

  it('spaces out starts by its rate', async () => {
    const accepted = await app.enqueueMany('noop', range(4), { limit: { key: 'rate', perSecond: 20 } });
    await results(accepted);
    const [first, last] = await Promise.all([app.status(accepted[0].id), app.status(accepted[3].id)]);
    expect(last.finishedAt - first.createdAt).toBeGreaterThanOrEqual(100);
  });

  it('refuses other numbers for a key in use, and only that call', async () => {
    const add = (concurrency) => app.enqueue('noop', 0, { limit: { key: 'fixed', concurrency }, delayMs: HOUR });
    const settled = await Promise.allSettled([add(1), app.enqueue('noop'), add(2), add(1)]);
    expect(settled.map(({ reason }) => reason?.code)).toEqual([undefined, undefined, 'SKUA_LIMIT_CONFLICT', undefined]);
    await Promise.all([app.cancel(settled[0].value.id), app.cancel(settled[3].value.id)]);
    await app.cancel((await add(2)).id);
  });

  it('runs a step that asks for other numbers under those in force, and reports that once', async () => {
    const own = await testApp({
      pool,
      workflows: { flow: (concurrency, wf) => wf.map('all', 'echo', [1, 2], { limit: { key: 'api', concurrency } }) },
    });
    const errors = [];
    own.on('error', (error) => errors.push(error));
    await own.enqueue('noop', 0, { limit: { key: 'api', concurrency: 1 }, delayMs: HOUR });
    for (const concurrency of [1, 5]) {
      expect(await own.result((await own.start('flow', concurrency)).id)).toEqual([1, 2]);
    }
    expect(errors).toMatchObject([
      { code: 'SKUA_LIMIT_CONFLICT', message: expect.stringMatching(/"api".*1.*5.*"echo"/) },
    ]);
  });

  it.each([
    [{ key: 'k', concurrency: 0 }, /"concurrency"/],
    [{ key: 'k', concurrency: 1.5 }, /"concurrency"/],
    [{ key: 'k', perSecond: 0 }, /"perSecond"/],
    [{ key: 'k', perSecond: Number.NaN }, /"perSecond"/],
    [{ key: 'k', max: 1 }, /no option "max"/],
    [{ key: 'k' }, /"concurrency", "perSecond" or both/],
    [{ concurrency: 1 }, /needs a "key"/],
    [5, /"limit"/],
  ])('refuses %o', async (limit, message) => {
    await expect(app.enqueue('noop', 0, { limit })).rejects.toMatchObject(refusal(message));
  });
});

describe('retries', () => {
  it('wait as long as retryAfter asks, whatever the options say, and are charged', async () => {
    const delays = [];
    const listener = ({ delayMs }) => delays.push(delayMs);
    app.on('redelivery', listener);
    const options = { retryOnError: false, backoff: { initialMs: HOUR, maxMs: 1 } };
    expect(await run('askForRetry', { ms: 15, attempts: 2 }, options)).toBe(3);
    app.off('redelivery', listener);
    expect(delays).toEqual([15, 15]);
    const { id } = await app.enqueue('askForRetry', { ms: 5, attempts: 3 });
    await expect(app.result(id)).rejects.toMatchObject({
      code: 'SKUA_DEAD_LETTER',
      cause: { code: 'SKUA_RETRY_AFTER' },
    });
    const [first, second] = await app.history(id);
    expect(second.at - first.at).toBeGreaterThanOrEqual(4);
    expect([await app.retry(id), await app.result(id)]).toEqual([true, 4]);
  });

  it('have a time for each attempt in the history', async () => {
    const { id } = await app.enqueue('askForRetry', { ms: 20, attempts: 2 });
    await app.result(id);
    const [first, second, end] = (await app.history(id)).map(({ at }) => at);
    expect([first < second, second < end]).toEqual([true, true]);
  });

  it('can be asked for after a plain failure, under the same id and key', async () => {
    const { id } = await app.enqueue('act', { label: 'a', fail: 1 }, { key: 'retried' });
    await reaches(app, id, 'failed');
    expect([await app.retry(id), await app.result(id), await app.retry(id)]).toEqual([true, 'a', false]);
    expect(await app.enqueue('act', {}, { key: 'retried' })).toEqual({ id, duplicate: true });
  });

  it('leave a job or an instance failed while another run holds its key, except by replay(id)', async () => {
    const own = await testApp({ pool, workflows: { flow: (input, wf) => wf.step('only', 'act', input) } });
    const options = { key: 'order', retryOnError: true, maxAttempts: 1 };
    for (const submit of [
      (input) => own.enqueue('act', input, options),
      (input) => own.start('flow', input, options),
    ]) {
      const { id } = await submit({ label: 'first', fail: 1 });
      await reaches(own, id, 'failed');
      const holder = await submit({ label: 'second' });
      await own.result(holder.id);
      await expect(own.retry(id)).rejects.toMatchObject(refusal(new RegExp(`${id}.*${holder.id}.*key`)));
      expect([await own.deadLetters.replayAll(), (await own.status(id)).state]).toEqual([0, 'failed']);
    }
    const [letter] = await own.deadLetters.list();
    expect(await own.deadLetters.replay(letter.id)).toBe('first');
  });

  it('keep the failures before them in the history', async () => {
    const options = { retryOnError: true, maxAttempts: 2, backoff: { initialMs: 0 } };
    const { id } = await app.enqueue('act', { label: 'a', fail: 5 }, options);
    await reaches(app, id, 'failed');
    const before = await app.history(id);
    await expect(app.deadLetters.replay(id)).rejects.toMatchObject({ attempts: { length: 2 } });
    expect([await app.retry(id), await app.result(id)]).toEqual([true, 'a']);
    const round = ['attempt act failed', 'attempt act failed', 'job act failed', 'job act retried'];
    expect(await story(app, id)).toEqual([...round, ...round, 'attempt act failed', 'job act completed']);
    expect((await app.history(id)).map(({ seq }) => seq - 1)).toEqual(range(10));
    expect(await app.history(id, { limit: 3 })).toEqual(before);
  });

  it('keep only the latest lines of a job that fails again and again', async () => {
    const { id } = await app.enqueue('act', { label: 'a', fail: 26 });
    while ((await app.result(id).catch(() => 'failed')) === 'failed') await app.retry(id);
    const history = await app.history(id);
    expect([history.length, history[0]]).toMatchObject([51, { seq: 3, event: 'failed', error: { code: 'E_ACT' } }]);
  });
});

describe('a paused task', () => {
  it('accepts work that waits, also in the next app, while other tasks go on', async () => {
    const store = await newStore();
    const first = await testApp({ pool, store });
    expect([await first.pauseTask('double'), await first.pauseTask('double')]).toEqual([true, false]);
    const { id } = await first.enqueue('double', 2);
    await first.enqueue('double', 2, { delayMs: HOUR });
    await first.close();
    const second = await testApp({ pool, store });
    await second.result((await second.enqueue('noop')).id);
    expect(await second.stats()).toMatchObject({
      queued: 2,
      delayed: 1,
      tasks: { double: { paused: true, queued: 2, delayed: 1 }, noop: { paused: false } },
    });
    const status = await second.status(id);
    expect(status).toMatchObject({ state: 'pending', paused: true, dueAt: status.createdAt });
    expect([await second.resumeTask('double'), await second.resumeTask('double')]).toEqual([true, false]);
    expect(await second.result(id)).toBe(4);
  });

  it('starts none of the jobs that had been claimed ahead', async () => {
    const journal = newJournal();
    const inputs = range(5).map((index) => journal.act(`${index}`, { until: journal.gate() }));
    const accepted = await app.enqueueMany('act', inputs, { affinity: 'one at a time' });
    await journal.has('0');
    await app.pauseTask('act');
    journal.open();
    await app.result(accepted[0].id);
    await eventually(async () => expect((await app.stats()).tasks.act).toMatchObject({ running: 0, queued: 4 }));
    await app.resumeTask('act');
    await results(accepted);
    expect(journal.lines()).toEqual(['0', '1', '2', '3', '4']);
  });

  it('starts none of the jobs whose claims were on their way', async () => {
    const [journal, source] = [newJournal(), await fleetStore()];
    let deliver: (() => void) | undefined;
    const store = {
      async open(options) {
        const opened = await source.open(options);
        const claim = opened.claim.bind(opened);
        opened.claim = async (request) => {
          const claimed = await claim(request);
          if (claimed.claims.length > 0 && !deliver) await new Promise<void>((resolve) => (deliver = resolve));
          return claimed;
        };
        return opened;
      },
    };
    const slow = await testApp({ pool, store });
    const { id } = await slow.enqueue('act', journal.act('ran'));
    await eventually(() => expect(deliver).toBeDefined());
    await slow.pauseTask('act');
    deliver?.();
    await eventually(async () => expect((await slow.stats()).tasks.act).toMatchObject({ running: 0, queued: 1 }));
    await slow.resumeTask('act');
    await slow.result(id);
    expect(journal.lines()).toEqual(['ran']);
  });
});

it('replays or discards all dead letters, or those of one task', async () => {
  const own = await testApp({ pool });
  const dying = { retryOnError: true, maxAttempts: 1 };
  const mendable = await own.enqueueMany('act', Array(210).fill({ label: 'a', fail: 1 }), dying);
  await own.enqueue('throwCoded', 'SKUA_TIMEOUT', { ...dying, key: 'hopeless' });
  await eventually(async () =>
    expect((await own.stats()).tasks).toMatchObject({ act: { deadLetters: 210 }, throwCoded: { deadLetters: 1 } }),
  );
  expect(await own.deadLetters.replayAll({ task: 'act' })).toBe(210);
  expect(new Set(await results(mendable, own))).toEqual(new Set(['a']));
  expect(await own.deadLetters.list()).toMatchObject([{ key: 'hopeless' }]);
  expect([await own.deadLetters.discardAll({ task: 'act' }), await own.deadLetters.discardAll()]).toEqual([0, 1]);
});

it('finds the newest run of a key', async () => {
  const first = await app.enqueue('echo', 1, { key: 'shared' });
  const second = await app.enqueue('double', 1, { key: 'shared' });
  expect([await app.find('shared'), await app.find('shared', { name: 'echo' }), await app.find('none')]).toMatchObject([
    { id: second.id },
    { id: first.id },
    undefined,
  ]);
});

describe('a SQLite store', () => {
  it('is copied by backup while it works, and never onto a file that exists', async () => {
    const [store, copy, taken] = [newFile(), newFile(), newFile()];
    const own = await testApp({ pool, store });
    const accepted = await own.enqueueMany('double', range(50));
    await own.backup(copy);
    writeFileSync(taken, 'mine');
    for (const path of [
      store,
      `${store}-wal`,
      copy,
      taken,
      `${newFile()}/`,
      `${newFile()}/.`,
      '',
      5,
      'postgres://app:secret@db/jobs',
    ]) {
      await expect(own.backup(path)).rejects.toMatchObject(refusal(/^(?!.*secret)/));
    }
    expect([readFileSync(taken, 'utf8'), existsSync(store)]).toEqual(['mine', true]);
    expect(await results(accepted, await testApp({ pool, store: copy }))).toEqual(await results(accepted, own));
  });

  it('refuses a client, and a pause of a task that the pool lacks', async () => {
    const own = await testApp({ pool, store: newFile() });
    await expect(own.enqueue('noop', 0, { client: { query() {} } })).rejects.toMatchObject(refusal(/PostgreSQL/));
    await expect(own.enqueue('noop', 0, { client: 'pg' })).rejects.toMatchObject(refusal(/"client"/));
    await expect(own.pauseTask('dubble')).rejects.toMatchObject({ code: 'SKUA_UNKNOWN_TASK' });
    expect(await own.list()).toEqual([]);
  });
});
