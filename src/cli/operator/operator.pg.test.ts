import { expect, test } from 'vitest';
import { reaches } from '../../durable/fixtures/harness.js';
import { useDatabase } from '../../durable/store/postgres/fixtures/database.js';
import { deadJob, newApp, waitingOrder } from '../../observe/fixtures/sources.js';
import { skua, skuaJson } from './fixtures/skua.js';

const database = await useDatabase();

test("reads and operates a running app's database", async () => {
  const schema = database.newSchema();
  const { app } = await newApp({ store: database.source(schema) });
  const store = [database.url, '--schema', schema];
  const [order, dead] = [await waitingOrder(app), await deadJob(app)];
  expect(await skuaJson('stats', ...store)).toMatchObject({ deadLetters: 1, instances: { waiting: 1 } });
  expect(await skuaJson('list', ...store, '--kind', 'workflow')).toMatchObject([{ id: order }]);
  await skuaJson('signal', ...store, order, 'approval', 'true');
  expect(await app.result(order)).toEqual({ approved: true });
  expect(await skuaJson('dead-letters', 'replay', ...store, '--all')).toEqual({ replayed: [dead], missing: [] });
  await reaches(app, dead, 'completed');
  await skuaJson('pause', ...store, 'echo');
  const { id } = await skuaJson('enqueue', ...store, 'echo', '[1]', '--key', 'one');
  expect(await skuaJson('show', ...store, 'one')).toMatchObject({ id, state: 'pending' });
  await skuaJson('resume', ...store, 'echo');
  expect(await app.result(id)).toEqual([1]);
});

test('a schema without a store is a failure', async () => {
  expect((await skua('stats', database.url, '--schema', database.newSchema())).status).toBe(1);
});
