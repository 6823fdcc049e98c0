import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { SkuaError } from '../../index.js';
import { DURABLE_EXTENSION } from '../extension.js';
import {
  eventually,
  fileApp,
  filePool,
  HOUR,
  newJournal,
  QUICK,
  reaches,
  testApp,
  testPool,
} from '../fixtures/harness.js';
import { newStore } from '../fixtures/store.js';

const pool = filePool({ groups: { side: { threads: 1 } } });
const { app } = await fileApp(pool);
const run = async (task, input, options) => app.result((await app.enqueue(task, input, options)).id);

describe('a job', () => {
  it('gives its result, status and history', async () => {
    const { id, duplicate } = await app.enqueue('double', 21);
    expect([duplicate, await app.result(id), await app.result(id)]).toEqual([false, 42, 42]);
    expect(await app.status(id, { input: true })).toMatchObject({
      id,
      kind: 'job',
      name: 'double',
      state: 'completed',
      input: 21,
      result: 42,
    });
    expect(await app.history(id)).toMatchObject([{ type: 'job', event: 'completed', result: 42 }]);
  });

  it('shows its latest progress while it runs, and its last once it has ended', async () => {
    const journal = newJournal();
    const { id } = await app.enqueue('report', { values: [1, 2, { done: 3n }], until: journal.gate(), last: 'all' });
    await eventually(async () => expect(await app.status(id)).toMatchObject({ progress: { done: 3n } }));
    journal.open();
    await app.result(id);
    expect((await app.status(id)).progress).toBe('all');
  });

  it('shows why a progress cannot be stored, and goes on', async () => {
    const jobs = [
      await app.enqueue('reportUncloneable', 7),
      await app.enqueue('report', { values: ['x'.repeat(1e5)] }),
    ];
    expect(await Promise.all(jobs.map(({ id }) => app.result(id)))).toEqual([7, undefined]);
    expect(await Promise.all(jobs.map(async ({ id }) => (await app.status(id)).progress.code))).toEqual([
      'SKUA_UNCLONEABLE',
      'SKUA_TOO_LARGE',
    ]);
  });

  it('keeps the fidelity of its values, as they were at the call', async () => {
    const make = () => ({
      big: 2n ** 70n,
      zero: -0,
      when: new Date(5),
      bytes: Buffer.from('hi'),
      map: new Map([[1, new Set(['\ud800'])]]),
    });
    const input = make();
    const running = run('echo', input);
    input.map.clear();
    expect(await running).toStrictEqual(make());
    const large = Buffer.alloc(3_000_000, 7);
    expect(large.equals(await run('echo', large))).toBe(true);
  });

  it('fails with its own error, once, and is no dead letter', async () => {
    const journal = newJournal();
    const error = await run('act', journal.act('a', { fail: 9 })).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RangeError);
    expect([error.code, journal.lines(), await app.deadLetters.list({ task: 'act' })]).toEqual(['E_ACT', ['a'], []]);
  });

  it('fails if its result cannot be stored', async () => {
    await expect(run('unstorable')).rejects.toMatchObject({ code: 'SKUA_UNCLONEABLE' });
  });

  it('is retried after its backoff, and the pool adds no attempts of its own', async () => {
    const journal = newJournal();
    const delays = [];
    const listener = ({ delayMs }) => delays.push(delayMs);
    app.on('redelivery', listener);
    const options = { retryOnError: true, maxAttempts: 4, backoff: { initialMs: 10, factor: 3, jitter: 'none' } };
    const { id } = await app.enqueue('act', journal.act('a', { fail: 2 }), options);
    expect(await app.result(id)).toBe('a');
    app.off('redelivery', listener);
    const { createdAt, finishedAt } = await app.status(id);
    expect([journal.lines(), delays]).toEqual([
      ['a', 'a', 'a'],
      [10, 30],
    ]);
    expect(finishedAt - createdAt).toBeGreaterThanOrEqual(40);
    expect((await app.history(id)).map(({ type }) => type)).toEqual(['attempt', 'attempt', 'job']);
  });

  it('is delivered again when its thread dies', async () => {
    const journal = newJournal();
    expect(await run('act', journal.act('a', { exit: 1 }))).toBe('a');
    expect(journal.lines()).toEqual(['a', 'a']);
  });

  it.each([
    [{ timeoutMs: 20 }, { code: 'SKUA_TIMEOUT' }],
    [{ deadlineMs: 20, retryOnError: true }, { code: 'SKUA_DEADLINE' }],
    [{ deadlineMs: 1, delayMs: 20 }, { code: 'SKUA_DEADLINE' }],
    [
      { leaseMs: 20, maxAttempts: 2, backoff: QUICK },
      { code: 'SKUA_DEAD_LETTER', attempts: [{ reason: 'lease' }, { reason: 'lease' }] },
    ],
  ])('that hangs ends under %o', async (options, error) => {
    const { id } = await app.enqueue('act', { until: newJournal().gate() }, options);
    await expect(app.result(id)).rejects.toMatchObject(error);
    await app.deadLetters.discard(id);
  });

  it('runs once however long it computes without yielding', async () => {
    const journal = newJournal();
    const running = run('act', journal.act('long', { until: journal.gate(), spin: true }));
    await journal.has('long');
    await run('noop', undefined, { delayMs: 300, group: 'side' });
    journal.open();
    expect([await running, journal.lines()]).toEqual(['long', ['long']]);
  });

  it('waits for delayMs and runAt', async () => {
    const runAt = new Date(Date.now() + 80);
    const [delayed, timed] = await Promise.all([
      app.enqueue('noop', 0, { delayMs: 60.5 }),
      app.enqueue('noop', 0, { runAt }),
    ]);
    await Promise.all([app.result(delayed.id), app.result(timed.id)]);
    const { createdAt, finishedAt } = await app.status(delayed.id);
    expect(finishedAt - createdAt).toBeGreaterThan(60);
    expect((await app.status(timed.id)).finishedAt).toBeGreaterThanOrEqual(runAt.getTime());
  });

  it('can be cancelled while it waits or runs', async () => {
    const journal = newJournal();
    const waiting = await app.enqueue('noop', 0, { delayMs: HOUR });
    const running = await app.enqueue('act', journal.act('a', { until: journal.gate() }));
    await journal.has('a');
    for (const { id } of [waiting, running]) {
      expect([await app.cancel(id), await app.cancel(id)]).toEqual([true, false]);
      await expect(app.result(id)).rejects.toMatchObject({ name: 'AbortError' });
    }
    await journal.has('a aborted');
  });

  it('is one of many, each with its own result', async () => {
    const numbers = Array.from({ length: 3000 }, (_, index) => index);
    expect(await Promise.all(numbers.map((number) => run('double', number)))).toEqual(
      numbers.map((number) => 2 * number),
    );
  });
});

describe('a key', () => {
  it('reports duplicates, which get the first outcome', async () => {
    const [first, second] = await Promise.all([
      app.enqueue('echo', 1, { key: 'k' }),
      app.enqueue('echo', 2, { key: 'k' }),
    ]);
    expect([first.duplicate, second]).toEqual([false, { id: first.id, duplicate: true }]);
    expect([
      await app.result(first.id),
      await run('echo', 3, { key: 'k' }),
      await run('double', 3, { key: 'k' }),
    ]).toEqual([1, 1, 6]);
  });

  it('does not block a retry after a failure', async () => {
    await expect(run('act', { label: 'a', fail: 1 }, { key: 'again' })).rejects.toThrow('a failed');
    expect(await run('act', { label: 'b' }, { key: 'again' })).toBe('b');
  });

  it('expires', async () => {
    await run('echo', 'old', { key: 'brief', dedupWindowMs: 20 });
    await eventually(async () => expect(await run('echo', 'new', { key: 'brief' })).toBe('new'));
  });

  it("is the task's ctx.key, for which the job's id stands in", async () => {
    const { id } = await app.enqueue('identify');
    expect([await app.result(id), await run('identify', 0, { key: 'mine' })]).toEqual([
      { key: id, attempt: 1 },
      { key: 'mine', attempt: 1 },
    ]);
  });
});

describe('dead letters', () => {
  it('outlive the app, and can be replayed or discarded', async () => {
    const journal = newJournal();
    const store = await newStore();
    const first = await testApp({ pool, store });
    const input = journal.act('a', { failUntil: journal.gate() });
    const options = { retryOnError: true, maxAttempts: 2, backoff: QUICK };
    const announced = once(first, 'deadLetter');
    const { id } = await first.enqueue('act', input, options);
    const error = await first.result(id).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(SkuaError);
    expect(error).toMatchObject({
      code: 'SKUA_DEAD_LETTER',
      attempts: [{ reason: 'error', cause: { code: 'E_ACT' } }, { reason: 'error' }],
    });
    expect(await announced).toMatchObject([{ id, task: 'act', input }]);
    const other = await first.enqueue('act', { fail: 9 }, options);
    await reaches(first, other.id, 'failed');
    await first.close();

    const second = await testApp({ pool, store });
    expect(await second.deadLetters.list({ limit: 1 })).toMatchObject([
      { id, task: 'act', input, attempts: error.attempts },
    ]);
    expect(await second.deadLetters.list({ after: id })).toMatchObject([{ id: other.id }]);
    await expect(second.deadLetters.replay(id)).rejects.toMatchObject({ code: 'SKUA_DEAD_LETTER' });
    journal.open();
    expect([await second.deadLetters.replay(id), journal.lines().length]).toEqual(['a', 5]);
    await expect(second.deadLetters.replay(id)).rejects.toMatchObject({ code: 'SKUA_NOT_FOUND' });
    expect([await second.deadLetters.discard(other.id), await second.deadLetters.discard(other.id)]).toEqual([
      true,
      false,
    ]);
    expect(await second.stats()).toMatchObject({
      completed: 1,
      failed: 3,
      redelivered: 3,
      deadLettered: 3,
      deadLetters: 0,
    });
  });

  it('take the job that kills a thread, and not those that shared it', async () => {
    const journal = newJournal();
    const own = await testApp({ pool: testPool({ threads: 1, concurrency: 3, maxAttempts: 2 }) });
    const beside = await Promise.all(
      ['a', 'b'].map((label) => own.enqueue('act', journal.act(label, { until: journal.gate() }))),
    );
    await Promise.all([journal.has('a'), journal.has('b')]);
    const redelivered = once(own, 'redelivery');
    const poison = await own.enqueue('act', journal.act('poison', { exit: 99 }));
    expect(await redelivered).toMatchObject([{ reason: 'crash', charged: false }]);
    journal.open();
    await expect(own.result(poison.id)).rejects.toMatchObject({ code: 'SKUA_DEAD_LETTER' });
    expect(await Promise.all(beside.map(({ id }) => own.result(id)))).toEqual(['a', 'b']);
    expect(journal.lines().filter((line) => line === 'poison')).toHaveLength(2);
  });
});

describe('an app', () => {
  it("takes its pool's retry predicate and budget, and runs high priority first", async () => {
    const journal = newJournal();
    const retryBudget = { ratio: 0, minPerSecond: 1 / 3600 };
    const store = await newStore();
    const submitter = await testApp({ store });
    for (const priority of ['low', 'normal', 'high'])
      await submitter.enqueue('act', journal.act(priority), { priority });
    await submitter.close();
    const own = await testApp({
      store,
      pool: testPool({ threads: 1, retryBudget, retryOnError: (error) => error.code === 'E_ACT' }),
    });
    await journal.has('low');
    expect(journal.lines()).toEqual(['high', 'normal', 'low']);
    const redelivered = once(own, 'redelivery');
    await own.enqueue('act', { fail: 1 });
    expect((await redelivered)[0].delayMs).toBeGreaterThan(HOUR / 2);
  });

  it('claims only a window of its backlog, and when it closes finishes that and starts no more', async () => {
    const journal = newJournal();
    const store = await newStore();
    const first = await testApp({ pool, store });
    const running = await Promise.all(
      ['a', 'b'].map((label) => first.enqueue('act', journal.act(label, { until: journal.gate() }))),
    );
    await Promise.all(['a', 'b'].map(journal.has));
    const waiting = await Promise.all(Array.from({ length: 500 }, () => first.enqueue('noop')));
    expect(await first.stats()).toMatchObject({ running: 2, queued: 500 });
    const results = Promise.allSettled([...running, waiting[0]].map(({ id }) => first.result(id)));
    const closing = first.close();
    await expect(first.enqueue('noop')).rejects.toMatchObject({ code: 'SKUA_CLOSED' });
    journal.open();
    await closing;
    expect(await results).toMatchObject([{ value: 'a' }, { value: 'b' }, { reason: { code: 'SKUA_CLOSED' } }]);
    expect(await (await testApp({ store })).stats()).toMatchObject({ completed: 2, running: 0, queued: 500 });
  });

  it('releases what outlasts the drain at once and uncharged, unless it may start only once', async () => {
    const journal = newJournal();
    const store = await newStore();
    const first = await testApp({ pool, store });
    const [slow, single] = await Promise.all(
      [2, 1].map((maxAttempts) =>
        first.enqueue('act', journal.act(`${maxAttempts}`, { until: journal.gate() }), { maxAttempts }),
      ),
    );
    await Promise.all(['1', '2'].map(journal.has));
    await first.close({ timeoutMs: 20 });
    await journal.has('2 aborted');
    journal.open();
    const second = await testApp({ pool, store });
    expect([await second.result(slow.id), await second.history(slow.id)]).toMatchObject(['2', [{ type: 'job' }]]);
    expect(await second.deadLetters.list()).toMatchObject([{ id: single.id }]);
    expect(await second.stats()).toMatchObject({ redelivered: 0 });
  });

  it('waits for room in a pool that other callers have filled', async () => {
    const journal = newJournal();
    const crowded = testPool({ threads: 1, maxQueue: 1 });
    const own = await testApp({ pool: crowded });
    const others = [crowded.run('act', journal.act('other', { until: journal.gate() }))];
    await journal.has('other');
    others.push(crowded.run('noop'));
    const dispatched = [];
    own[DURABLE_EXTENSION].observe({ dispatch: (attempt, go) => dispatched.push(attempt) && go() });
    const { id } = await own.enqueue('identify', 0, { maxAttempts: 1 });
    await eventually(() => expect(dispatched.length).toBeGreaterThan(1));
    journal.open();
    expect([await own.result(id), await Promise.all(others)]).toEqual([{ key: id, attempt: 1 }, ['other', undefined]]);
  });

  it('leaves its backlog alone when its pool has closed', async () => {
    const closed = testPool({ threads: 1 });
    const own = await testApp({ pool: closed });
    await closed.close();
    const reported = new Promise((resolve) => own.on('error', resolve));
    const { id } = await own.enqueue('noop');
    expect(await reported).toMatchObject({ code: 'SKUA_CLOSED' });
    await reaches(own, id, 'pending');
  });

  it('prunes finished work after retentionMs, and announces a stale task', async () => {
    const own = await testApp({ pool: testPool({ threads: 1, staleAfterMs: { double: 300 } }), retentionMs: 0 });
    const stale = once(own, 'stale');
    const { id } = await own.enqueue('double', 1);
    await own.result(id);
    await eventually(() => expect(own.status(id)).rejects.toMatchObject({ code: 'SKUA_NOT_FOUND' }));
    expect(await stale).toEqual([{ task: 'double', stalenessMs: expect.toSatisfy((ms) => ms >= 300) }]);
    expect(await own.stats()).toMatchObject({
      completed: 1,
      jobs: { completed: 0 },
      tasks: { double: { completed: 1 } },
    });
  });

  it('lists by page and filter', async () => {
    const made = await Promise.all(['a', 'b', 'c'].map((key) => app.enqueue('unstorable', 0, { key, delayMs: HOUR })));
    const ids = async (filter) =>
      (await app.list({ name: 'unstorable', state: 'pending', ...filter })).map(({ id }) => id);
    const [a, b, c] = made.map(({ id }) => id);
    expect([
      await ids({ limit: 2 }),
      await ids({ after: b }),
      await ids({ order: 'newest' }),
      await ids({ key: 'b' }),
    ]).toEqual([[a, b], [c], [c, b, a], [b]]);
  });

  it("hands an observer's carrier from the caller to the attempt", async () => {
    const seen = [];
    const stop = app[DURABLE_EXTENSION].observe({
      submitted: () => ({ traceparent: 'trace' }),
      dispatch: (attempt, go) => seen.push(attempt) && go(),
    });
    await run('double', 1);
    stop();
    expect(seen).toMatchObject([{ kind: 'job', task: 'double', attempt: 1, carrier: { traceparent: 'trace' } }]);
  });
});

describe('bad input', () => {
  it.each([
    [{ retries: 3 }, /no option "retries"/],
    [{ signal: new AbortController().signal }, /no option "signal"/],
    [{ retryOnError: () => true }, /"retryOnError".*cannot be stored/],
    [{ delayMs: '5s' }, /"delayMs"/],
    [{ delayMs: Number.POSITIVE_INFINITY }, /"delayMs"/],
    [{ runAt: new Date('soon') }, /"runAt"/],
    [{ maxAttempts: 0 }, /"maxAttempts"/],
    [{ backoff: { factor: 0 } }, /"factor" of backoff/],
    [{ key: 'a\0b' }, /"key"/],
    [{ key: '\ud800' }, /"key"/],
    [{ key: 'k'.repeat(1025) }, /"key"/],
    [null, /options of enqueue/],
  ])('is refused by name: %#', async (options, message) => {
    await expect(app.enqueue('noop', 0, options)).rejects.toMatchObject({
      code: 'SKUA_INVALID_OPTION',
      message: expect.stringMatching(message),
    });
  });

  it('stores nothing of a value that cannot be bytes, or is too large', async () => {
    const before = await app.list({ order: 'newest', limit: 1 });
    await expect(app.enqueue('echo', { deep: [() => {}] })).rejects.toMatchObject({
      code: 'SKUA_UNCLONEABLE',
      message: expect.stringContaining('deep[0]'),
    });
    await expect(app.enqueue('echo', new Int32Array(new SharedArrayBuffer(4)))).rejects.toMatchObject({
      code: 'SKUA_UNCLONEABLE',
    });
    await expect(app.enqueue('echo', Buffer.alloc(2 ** 26))).rejects.toMatchObject({ code: 'SKUA_TOO_LARGE' });
    expect(await app.list({ order: 'newest', limit: 1 })).toEqual(before);
  });

  it.each(['', 'nope', 'a\0b', "' OR 1=1 --"])('finds nothing under the id %j', async (id) => {
    for (const call of [app.result, app.status, app.history, app.cancel, app.resume, (bad) => app.signal(bad, 'go')]) {
      await expect(call.call(app, id)).rejects.toMatchObject({ code: 'SKUA_NOT_FOUND' });
    }
  });
});
