import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, it } from 'vitest';
import { filePool, testApp } from '../fixtures/harness.js';

const tenants = new AsyncLocalStorage();
const pool = tenants.run('whoever made the pool', () => filePool({ threads: 1 }));

it("runs workflows, reconcilers and listeners in no caller's async context", async () => {
  const seen = {};
  const note = (place) => {
    seen[place] = tenants.getStore() ?? 'none';
  };
  const flow = async (_, wf) => {
    note('start');
    await wf.step('a', 'noop');
    await wf.memo('b', () => note('memo'));
  };
  const app = await tenants.run(1, () => testApp({ pool, workflows: { flow } }));
  app.on('finished', ({ kind }) => note(kind));
  await tenants.run('B', async () => {
    await new Promise((resolve) => {
      app.reconcile('r', { task: 'noop', everyMs: 1e9, find: () => resolve(note('find')) ?? [] });
    });
    await app.result((await app.enqueue('noop')).id);
    await app.result((await app.start('flow')).id);
    note('caller');
  });
  await app.close();
  const none = ['start', 'memo', 'find', 'job', 'step', 'workflow'].map((place) => [place, 'none']);
  expect(seen).toEqual({ ...Object.fromEntries(none), caller: 'B' });
});
