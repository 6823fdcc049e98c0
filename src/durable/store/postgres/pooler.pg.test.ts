// The store behind a real pgbouncer.
import { setImmediate } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { type PoolerOptions, startPgbouncer } from '../../../../scripts/postgres/pgbouncer.js';
import { filePool, testApp } from '../../fixtures/harness.js';
import { useDatabase } from './fixtures/database.js';
import { claimOne, completion, FLOWS, job, PATIENCE } from './fixtures/runs.js';

const database = await useDatabase();
const pool = filePool({ threads: 1 });
const workflows = { quadruple: async (n, wf) => wf.step('second', 'double', await wf.step('first', 'double', n)) };

async function pooled(options: PoolerOptions) {
  const pooler = await startPgbouncer(database.directUrl, options);
  onTestFinished(() => pooler.stop());
  return pooler.url;
}

it.for([
  ['transaction', 20],
  ['transaction', 2],
  ['transaction', 1],
  ['session', 20],
  ['session', 3],
  ['session', 1],
] as const)('runs the work of three apps in %s mode, on %i server connections', async ([mode, serverConnections]) => {
  const store = database.source(undefined, await pooled({ mode, serverConnections }));
  const apps = await Promise.all([undefined, pool, pool].map((pool) => testApp({ pool, store, workflows })));
  const errors: unknown[] = [];
  for (const app of apps) app.on('error', (error) => errors.push(error));
  const [front] = apps;
  const inputs = Array.from({ length: 20 }, (_, n) => n);

  const results = inputs.map(async (n) => {
    const runs = await Promise.all([front.enqueue('double', n), front.start('quadruple', n)]);
    return Promise.all(runs.map(({ id }) => front.result(id)));
  });
  expect(await Promise.all(results)).toEqual(inputs.map((n) => [2 * n, 4 * n]));
  expect(await front.stats()).toMatchObject({ completed: 60, redelivered: 0 });
  await Promise.all(apps.map((app) => app.close()));
  expect(errors).toEqual([]);
});

describe('in transaction mode', () => {
  /** pgbouncer itself sets these for each of its clients. */
  const FORWARDED = `'{application_name,client_encoding}'`;
  const SESSION_STATE = `SELECT pg_backend_pid() AS pid, json_build_object(
    'settings', ARRAY(SELECT name FROM pg_settings WHERE source = 'session' AND name <> ALL (${FORWARDED})),
    'writer', coalesce(current_setting('skua.writer', true), ''),
    'channels', ARRAY(SELECT pg_listening_channels()),
    'prepared', ARRAY(SELECT name FROM pg_prepared_statements),
    'locks', ARRAY(SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())) AS state`;

  it.for([1, 3])('leaves nothing on any of %i server connections', async (serverConnections) => {
    const url = await pooled({ mode: 'transaction', serverConnections });
    const app = await testApp({ pool, store: database.source(undefined, url), workflows });
    const runs = await Promise.all([app.start('quadruple', 1), app.enqueue('double', 1)]);
    await Promise.all([...runs.map(({ id }) => app.result(id)), app.list(), app.stats()]);

    // Open transactions hold every server connection at once.
    const clients = await Promise.all(
      Array.from({ length: serverConnections }, () => database.client({ connectionString: url })),
    );
    await Promise.all(clients.map((client) => client.query('BEGIN')));
    const found = await Promise.all(clients.map(async (client) => (await client.query(SESSION_STATE)).rows[0]));
    await Promise.all(clients.map((client) => client.query('COMMIT')));
    expect(new Set(found.map(({ pid }) => pid)).size).toBe(serverConnections);
    for (const { state } of found)
      expect(state).toEqual({ settings: [], writer: '', channels: [], prepared: [], locks: [] });
  });

  it('acks and renews at once on a single server connection', async () => {
    const store = await database.open(undefined, await pooled({ mode: 'transaction', serverConnections: 1 }));
    onTestFinished(() => store.close());
    await store.add(Array.from({ length: 21 }, () => job(store, { kind: 'workflow' })));
    const [kept, ...claims] = (await store.claim(FLOWS)).claims;
    for (const claim of claims) {
      const acking = store.ack([completion(claim)]);
      await setImmediate();
      expect(await Promise.all([acking, store.renew([kept])])).toEqual([[true], [true]]);
    }
  });

  it('tells an idle store of what another has done', async () => {
    const [schema, url] = [database.newSchema(), await pooled({ mode: 'transaction', serverConnections: 5 })];
    const [store, other] = [await database.open(schema, url), await database.open(schema)];
    onTestFinished(() => store.close());
    const heard = new Set<string>();
    store.watch(({ type }) => heard.add(type));
    async function hears(type: string, change: () => Promise<unknown>) {
      heard.clear();
      await change();
      await vi.waitFor(() => expect(heard).toContain(type), PATIENCE);
    }
    await hears('work', () => other.add([job(other)]));
    await hears('finished', async () => other.ack([completion(await claimOne(other))]));
    await hears('definitions', () => other.pause('task', true));
  });

  it("adds in the caller's transaction, even if that holds the only server connection", async () => {
    const url = await pooled({ mode: 'transaction', serverConnections: 1 });
    const store = await database.open(undefined, url);
    onTestFinished(() => store.close());
    const client = await database.client({ connectionString: url });
    await client.query('BEGIN');
    const [id] = await store.add([job(store)], { client });
    await client.query('COMMIT');
    expect(await claimOne(store)).toMatchObject({ id, lost: 0 });
  });

  it('takes a wrong password for a refusal, not for an outage', async () => {
    const url = new URL(await pooled({ mode: 'transaction', serverConnections: 1 }));
    url.password = 'wrong';
    await expect(database.open(undefined, url.href)).rejects.toMatchObject({ code: 'SKUA_STORE_DENIED' });
  });
});

it('closes while the application holds every server connection, and leaves its claims to lapse', async () => {
  const [schema, url] = [database.newSchema(), await pooled({ mode: 'transaction', serverConnections: 1 })];
  const store = await database.open(schema, url);
  store.watch(() => {});
  const [id] = await store.add([job(store)]);
  await claimOne(store);
  await (await database.client({ connectionString: url })).query('BEGIN');
  await store.close();
  expect(await claimOne(await database.open(schema))).toMatchObject({ id, lost: 1 });
});
