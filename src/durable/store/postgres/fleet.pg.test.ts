// Several apps on one store. Each has its own pool and connections, as it would on its own machine.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { createPool } from '../../../index.js';
import { attach, openDurable } from '../../index.js';
import { useDatabase } from './fixtures/database.js';
import { PATIENCE } from './fixtures/runs.js';

const database = await useDatabase();
const TASKS = new URL('./fixtures/tasks.mjs', import.meta.url);
let schema: string;
let folder: string;

beforeEach(() => {
  schema = database.newSchema();
  folder = mkdtempSync(join(tmpdir(), 'skua-fleet-'));
  return () => rmSync(folder, { recursive: true });
});

async function worker(name: string, { tasks = TASKS, groups, workflows, store = database.source(schema) } = {}) {
  const pool = createPool(tasks, { threads: 1, workerData: name, groups });
  const app = await openDurable({ pool, store, workflows });
  onTestFinished(async () => {
    await app.close({ timeoutMs: 0 });
    await pool.destroy();
  });
  return app;
}

async function submitter() {
  const app = await openDurable({ store: database.source(schema) });
  onTestFinished(() => app.close());
  return app;
}

const reaches = (app, id: string, state: string) =>
  vi.waitUntil(async () => (await app.status(id)).state === state, PATIENCE);

it('takes work from a process without a pool, which reads the results', async () => {
  const front = await submitter();
  const value = { map: new Map([[1n, Buffer.from('\0')]]), text: 'nul \0 and half a pair \ud800' };
  const job = await front.enqueue('echo', value);
  const flow = await front.start('approve', undefined);
  await front.signal(flow.id, 'answer', value);
  await worker('a', { workflows: { approve: (_, wf) => wf.waitFor('answer') } });
  expect([await front.result(job.id), await front.result(flow.id)]).toEqual([value, value]);

  await using operator = await attach(database.source(schema));
  expect(await operator.stats()).toMatchObject({ jobs: { completed: 1 }, instances: { completed: 1 } });
});

it('wakes an idle process without any poll', async () => {
  let looks = 0;
  const neverPolling = {
    async open(options) {
      const store = await database.source(schema).open(options);
      const claim = store.claim.bind(store);
      store.claim = async (request) => ({ ...(await claim(request).finally(() => looks++)), retryAt: undefined });
      return store;
    },
  };
  await worker('a', { store: neverPolling });
  await vi.waitUntil(() => looks > 0, PATIENCE);
  const front = await submitter();
  for (const n of [1, 2, 3]) expect(await front.result((await front.enqueue('echo', n)).id)).toBe(n);
});

it('leaves a long job to a process that has room for it', async () => {
  const [gate, front] = [join(folder, 'gate'), await submitter()];
  const jobs = await Promise.all(Array.from({ length: 8 }, () => front.enqueue('waitForFile', gate)));
  await worker('a');
  await reaches(front, jobs[0].id, 'running');
  const { running } = await front.stats();
  expect(running).toBeLessThanOrEqual(4);
  await worker('b');
  await vi.waitUntil(async () => (await front.stats()).running > running, PATIENCE);
  writeFileSync(gate, '');
  expect(new Set(await Promise.all(jobs.map(({ id }) => front.result(id))))).toEqual(new Set(['a', 'b']));
});

it('routes a group to the machines that have it', async () => {
  const plain = await worker('plain');
  const special = await plain.enqueue('whoami', undefined, { group: 'gpu' });
  expect(await plain.result((await plain.enqueue('whoami')).id)).toBe('plain');
  expect((await plain.status(special.id)).state).toBe('pending');
  await worker('other', { groups: { gpu: { threads: 1, workerData: 'gpu' } } });
  expect(await plain.result(special.id)).toBe('gpu');
});

it('leaves a new task and a new workflow to the processes that have them', async () => {
  const oldTasks = join(folder, 'old.mjs');
  writeFileSync(oldTasks, 'export const echo = (value) => value;');
  const known = async () => 'known';
  const old = await worker('old', { tasks: oldTasks, workflows: { known } });
  const added = [await old.enqueue('whoami'), await (await submitter()).start('added', undefined)];
  await old.result((await old.enqueue('echo', 1)).id);
  await old.result((await old.start('known', undefined)).id);
  for (const { id } of added) expect((await old.status(id)).state).toBe('pending');

  await worker('new', { workflows: { known, added: (_, wf) => wf.step('who', 'whoami') } });
  expect(await Promise.all(added.map(({ id }) => old.result(id)))).toEqual(['new', 'new']);
  expect(await old.stats()).toMatchObject({ redelivered: 0, failed: 0 });
});

it('advances an instance on one process at a time', async () => {
  let inside = 0;
  let overlaps = 0;
  let computed = 0;
  const workflows = {
    async count(rounds, wf) {
      let sum = 0;
      for (let round = 0; round < rounds; round++) {
        const [signal] = await Promise.all([wf.waitFor('more'), wf.step('echo', 'echo', round)]);
        sum += await wf.memo('slowly', async () => {
          computed++;
          overlaps += inside++;
          await new Promise((resolve) => setTimeout(resolve, 5));
          inside--;
          return signal;
        });
      }
      return sum;
    },
  };
  const apps = await Promise.all(['a', 'b', 'c'].map((name) => worker(name, { workflows })));
  const { id } = await apps[0].start('count', 30);
  for (let n = 1; n <= 30; n++) await apps[n % 3].signal(id, 'more', n);
  expect([await apps[1].result(id), overlaps, computed]).toEqual([465, 0, 30]);
});

it('gives one run to a key that several processes submit at once', async () => {
  const apps = await Promise.all([submitter(), submitter(), submitter()]);
  const keys = Array.from({ length: 200 }, (_, index) => `key ${index}`);
  const accepted = await Promise.all(
    apps.flatMap((app, index) =>
      (index % 2 ? keys : keys.toReversed()).map((key) => app.enqueue('echo', key, { key })),
    ),
  );
  expect(new Set(accepted.map(({ id }) => id)).size).toBe(200);
  expect(accepted.filter(({ duplicate }) => !duplicate)).toHaveLength(200);
});

it('fires a schedule once across the fleet', async () => {
  const apps = await Promise.all(['a', 'b', 'c'].map((name) => worker(name)));
  const schedule = { cron: '* * * * * *', task: 'whoami', overlap: 'allow', missed: 'all' };
  const before = (await database.sql('SELECT now()'))[0].now;
  await Promise.all(apps.map((app) => app.schedule('tick', schedule)));
  await vi.waitUntil(async () => (await apps[0].stats()).completed >= 4, PATIENCE);
  await apps[1].unschedule('tick');
  const after = (await database.sql('SELECT now()'))[0].now;
  const seconds = Math.floor(after / 1000) - Math.floor(before / 1000);
  expect((await apps[2].list({ name: 'whoami' })).length).toBeLessThanOrEqual(seconds);
});

it('hands over what it could not finish when it closes, uncharged', async () => {
  const [gate, front, leaving] = [join(folder, 'gate'), await submitter(), await worker('leaving')];
  const { id } = await front.enqueue('waitForFile', gate, { maxAttempts: 2 });
  await reaches(front, id, 'running');
  await leaving.close({ timeoutMs: 50 });
  expect((await front.status(id)).state).toBe('pending');
  await worker('staying');
  writeFileSync(gate, '');
  expect(await front.result(id)).toBe('staying');
  expect((await front.history(id)).filter(({ type }) => type === 'attempt')).toEqual([]);
});

it('cancels a job that runs on another process', async () => {
  const [front, busy] = [await submitter(), await worker('a')];
  const { id } = await front.enqueue('waitForFile', join(folder, 'never'));
  await reaches(front, id, 'running');
  expect(await front.cancel(id)).toBe(true);
  // Its only thread is free again.
  expect(await busy.result((await front.enqueue('whoami')).id)).toBe('a');
  expect((await busy.status(id)).state).toBe('cancelled');
});
