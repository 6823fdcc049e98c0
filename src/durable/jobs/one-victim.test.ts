import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { workerOfAffinity } from '../../pool/extension.js';
import { eventually, filePool, newJournal, testApp, testPool } from '../fixtures/harness.js';
import { scratchFiles } from '../fixtures/scratch.js';
import { sqlite } from '../store/sqlite/store.js';

const newFile = scratchFiles();
const tenants = new AsyncLocalStorage();
const pool = filePool({ concurrency: 6, context: { capture: () => tenants.getStore() } });
const range = (length) => Array.from({ length }, (_, index) => index);
const results = (app, accepted) => Promise.all(accepted.map(({ id }) => app.result(id)));
const run = async (app, ...job) => app.result((await app.enqueue(...job)).id);

/** Claims all jobs and closes the store without acking them, as a process that is killed does. */
async function loseClaims(path) {
  const store = await sqlite(path).open({ create: false });
  await store.claim({ queue: 'task', names: ['act'], limit: 1000, maxBytes: 2 ** 30 });
  await store.close();
}

describe('suspects', () => {
  it('run half at a time, and urgent work goes between the rounds while other work waits', async () => {
    const journal = newJournal();
    const store = newFile();
    const submitter = await testApp({ store });
    const inputs = range(12).map((index) => journal.act(index < 6 ? 'first' : 'second', { until: journal.gate() }));
    const suspects = await submitter.enqueueMany('act', inputs);
    await submitter.close();
    await loseClaims(store);
    await loseClaims(store);

    const app = await testApp({ pool, store });
    await eventually(() => expect(journal.lines()).toHaveLength(6));
    const ordinary = await app.enqueue('act', journal.act('ordinary'));
    const urgent = await app.enqueue('act', journal.act('urgent'), { priority: 'high', maxAttempts: 1 });
    await eventually(async () => expect((await app.status(urgent.id)).state).toBe('running'));
    // This one may be repeated, so it need not wait for the end of a long round.
    expect(await run(app, 'act', journal.act('beside'), { priority: 'high' })).toBe('beside');
    journal.open();
    await results(app, [...suspects, ordinary, urgent]);
    const six = (label) => Array(6).fill(label);
    expect(journal.lines()).toEqual([...six('first'), 'beside', 'urgent', ...six('second'), 'ordinary']);
  });

  it('of a thread that keeps dying all complete, but for the culprit', async () => {
    const journal = newJournal();
    const app = await testApp({ pool: testPool({ threads: 1, concurrency: 6, maxAttempts: 2 }) });
    const inputs = range(5).map((index) => journal.act(`${index}`, { until: journal.gate() }));
    const innocent = await app.enqueueMany('act', inputs);
    await eventually(() => expect(journal.lines()).toHaveLength(5));
    const redelivered = once(app, 'redelivery');
    const poison = await app.enqueue('act', { exit: 99 });
    await redelivered;
    journal.open();
    expect(await results(app, innocent)).toEqual(['0', '1', '2', '3', '4']);
    await expect(app.result(poison.id)).rejects.toMatchObject({ code: 'SKUA_DEAD_LETTER' });
  });
});

describe("an affinity's backlog", () => {
  it.each(['acme', `\0\ud800${'long'.repeat(500)}`])('keeps its order, and holds nobody else: %#', async (affinity) => {
    const journal = newJournal();
    const app = await testApp({ pool });
    const labels = range(60).map(String);
    const inputs = labels.map((label) => journal.act(label, { until: journal.gate() }));
    const backlog = await app.enqueueMany('act', inputs, { affinity });
    expect([await run(app, 'echo', 1), await run(app, 'echo', 2, { affinity: 'other' })]).toEqual([1, 2]);
    // What has waited long is given back, and must come again in the same order.
    if (affinity === 'acme') await eventually(async () => expect((await app.stats()).running).toBe(1));
    journal.open();
    await results(app, backlog);
    expect(journal.lines()).toEqual(labels);
  });

  it('leaves the other threads to others, when many affinities share one worker', async () => {
    const journal = newJournal();
    const app = await testApp({ pool: testPool({ threads: 2 }) });
    const together = range(20).filter((affinity) => workerOfAffinity(affinity, 2) === 0);
    const inputs = [...together, ...together].map((affinity) => ({ affinity, until: journal.gate() }));
    await app.enqueueMany('act', inputs, { affinity: (input) => input.affinity });
    expect(await run(app, 'echo', 1)).toBe(1);
    journal.open();
  });
});

it("takes none of skua's own codes for the pool's word when a task throws it", async () => {
  const app = await testApp({ pool });
  for (const code of ['SKUA_DEAD_LETTER', 'SKUA_CLOSED', 'SKUA_QUEUE_FULL', 'SKUA_DEADLINE', 'SKUA_LOAD_FAILED']) {
    await expect(run(app, 'throwCoded', code)).rejects.toMatchObject({ code, message: 'from a pool of its own' });
  }
  expect(await app.stats()).toMatchObject({ failed: 5, redelivered: 0, deadLetters: 0 });
});

describe('the context', () => {
  const workflows = { ask: async (_, wf) => [await wf.step('one', 'whose'), await wf.map('two', 'whose', [0])] };

  it("is the submitter's, for jobs, subscribers and steps, and never that of whoever opened the app", async () => {
    const app = await tenants.run('opener', () => testApp({ pool, workflows }));
    await app.subscribe('event', { task: 'whose' });
    const accepted = await Promise.all([
      tenants.run('a', () => app.enqueue('whose')),
      tenants.run('b', () => app.start('ask')),
      tenants.run('c', () => app.publish('event')),
      tenants.run(new Map([['d', 1n]]), () => app.enqueueMany('whose', [0])),
      app.enqueue('whose'),
    ]);
    expect(await results(app, accepted.flat())).toEqual(['a', ['b', ['b']], 'c', new Map([['d', 1n]]), undefined]);
  });

  it.each([{ log() {} }, 'x'.repeat(70_000)])('warns and is left out if it cannot be stored: %#', async (context) => {
    const app = await testApp({ pool });
    const warned = once(process, 'warning');
    expect(await tenants.run(context, () => run(app, 'whose'))).toBeUndefined();
    expect((await warned)[0].message).toMatch(/context\.capture\(\) gives cannot be stored/);
  });
});

it('runs jobs on a pool that keeps no thread while it is idle', async () => {
  const idle = testPool({ threads: 1, minThreads: 0, idleTimeoutMs: 0 });
  const app = await testApp({ pool: idle });
  await eventually(() => expect(idle.stats().workers).toEqual([]));
  expect(await run(app, 'double', 2)).toBe(4);
});
