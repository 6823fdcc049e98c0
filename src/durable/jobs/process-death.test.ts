import { describe, expect, it } from 'vitest';
import { filePool, newJournal, testApp } from '../fixtures/harness.js';
import { startChild } from '../fixtures/processes.js';
import { scratchFiles } from '../fixtures/scratch.js';

const newFile = scratchFiles();
const pool = filePool();

async function submit(store, jobs) {
  const app = await testApp({ store });
  const accepted = await Promise.all(jobs.map((job) => app.enqueue(...job)));
  await app.close();
  return accepted.map(({ id }) => id);
}

describe('after kill -9', () => {
  it('jobs and steps resume at once with the same keys, but what runs at most once does not', async () => {
    const journal = newJournal();
    const store = newFile();
    const gated = (label) => journal.act(label, { until: journal.gate() });
    const first = startChild(store, {
      jobs: [
        ['act', gated('job')],
        ['act', gated('once'), { maxAttempts: 1 }],
      ],
      instances: [
        [
          'steps',
          [
            ['act', journal.act('recorded')],
            ['act', gated('step')],
          ],
        ],
      ],
      stay: true,
    });
    const [job, once, instance] = (await first.next()).ids;
    await Promise.all(['job', 'once', 'step'].map(journal.has));
    await first.kill();

    journal.open();
    const workflows = { steps: async (_, wf) => [await wf.step('step', 'act'), await wf.step('step', 'act')] };
    const app = await testApp({ pool, store, workflows });
    expect([await app.result(job), await app.result(instance)]).toEqual(['job', ['recorded', 'step']]);
    await expect(app.result(once)).rejects.toMatchObject({ code: 'SKUA_DEAD_LETTER', attempts: [{ reason: 'crash' }] });
    expect(journal.lines().sort()).toEqual(['job', 'job', 'once', 'recorded', 'step', 'step']);
    expect(await app.stats()).toMatchObject({ redelivered: 2, deadLetters: 1, running: 0 });
  });

  it('a job that kills the process becomes a dead letter, and the jobs beside it do not', async () => {
    const journal = newJournal();
    const store = newFile();
    const ids = await submit(store, [
      ['act', journal.act('before', { until: journal.gate() })],
      ['act', journal.act('poison', { kill: 99 })],
      ['act', journal.act('after', { until: journal.gate() })],
    ]);
    for (let death = 1; death <= 3; death++) {
      // The others are in flight at the first two deaths. Then each runs alone.
      if (death === 3) journal.open();
      expect(await startChild(store, { results: ids }).ended).toMatchObject({ signal: 'SIGKILL' });
    }
    const last = startChild(store, { results: ids });
    await last.next();
    expect(await last.next()).toEqual({ results: ['before', 'SKUA_DEAD_LETTER', 'after'] });
    expect(await last.ended).toEqual({ code: 0, signal: null, stderr: '' });
    expect(journal.lines().filter((line) => line === 'poison')).toHaveLength(3);
  });

  it('a workflow whose own code kills the process is parked', async () => {
    const store = newFile();
    const app = await testApp({ store });
    await app.start('fatal');
    await app.close();
    for (let death = 1; death <= 5; death++) {
      expect(await startChild(store, { stay: true }).ended).toMatchObject({ signal: 'SIGKILL' });
    }
    const last = startChild(store, { stay: true });
    expect([await last.next(), await last.next()]).toContainEqual({ parked: 'SKUA_WORKER_EXIT' });
  });
});

it('a process that only submits exits by itself, with its job stored', async () => {
  const store = newFile();
  const child = startChild(store, { submitOnly: true, jobs: [['double', 4]] });
  const [id] = (await child.next()).ids;
  expect(await child.ended).toEqual({ code: 0, signal: null, stderr: '' });
  expect(await (await testApp({ pool, store })).result(id)).toBe(8);
});

it('a full disk refuses what does not fit, and acknowledges nothing that it did not write', async () => {
  const store = newFile();
  const child = startChild(store, { submitOnly: true, fill: 4_000_000 }, [
    'sh',
    '-c',
    'ulimit -f 2000; exec "$@"',
    'sh',
  ]);
  await child.next();
  const { together, code, stored, queued } = await child.next();
  expect([together, code, queued]).toEqual([['stored', 'SKUA_STORE_FULL', 'stored'], 'SKUA_STORE_FULL', stored.length]);
  await child.ended;
  const app = await testApp({ store });
  expect((await app.list({ limit: 1000 })).map(({ id }) => id)).toEqual(stored);
});
