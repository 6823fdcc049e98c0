// The store in a process and a database that it shares with an application.
import pg from 'pg';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { filePool, testApp } from '../../fixtures/harness.js';
import { useDatabase } from './fixtures/database.js';
import { claimOne, completion, FLOWS, job, PATIENCE, TASKS } from './fixtures/runs.js';
import { postgres } from './index.js';

const database = await useDatabase();
const pool = filePool({ threads: 1 });
const workflows = { quadruple: async (n, wf) => wf.step('second', 'double', await wf.step('first', 'double', n)) };

/** Writes to and reads from every table. */
async function work(store) {
  const app = await testApp({ pool, store, workflows });
  const text = 'naïve \\ "text" 🐦';
  const runs = [await app.enqueue('echo', text, { key: text, delayMs: 5 }), await app.start('quadruple', 1)];
  expect(await Promise.all(runs.map(({ id }) => app.result(id)))).toEqual([text, 4]);
  expect(await app.list({ key: text })).toMatchObject([{ id: runs[0].id, key: text }]);
  expect(await app.stats()).toMatchObject({ completed: 3, queued: 0, running: 0 });
  return app;
}

it("takes nothing from the driver's process-wide parsers and defaults", async () => {
  for (const oid of [...Object.values(pg.types.builtins), 1009, 2951]) {
    const parser = pg.types.getTypeParser(oid);
    onTestFinished(() => pg.types.setTypeParser(oid, parser));
    pg.types.setTypeParser(oid, () => "the host's own");
  }
  const defaults = {
    binary: true,
    query_timeout: 1,
    statement_timeout: 1,
    options: '-c default_transaction_read_only=on',
  };
  const before = Object.fromEntries(Object.keys(defaults).map((name) => [name, pg.defaults[name]]));
  onTestFinished(() => void Object.assign(pg.defaults, before));
  Object.assign(pg.defaults, defaults);
  await work(database.source());
});

it("works whatever the role's or the database's settings are", async () => {
  const settings = [
    'search_path=nowhere',
    'default_transaction_isolation=serializable',
    'bytea_output=escape',
    'extra_float_digits=-15',
    'DateStyle=German,DMY',
    'TimeZone=Pacific/Chatham',
    'IntervalStyle=sql_standard',
  ];
  const url = new URL(database.url);
  url.searchParams.set('options', settings.map((setting) => `-c ${setting}`).join(' '));
  await work(database.source(undefined, url.href));
});

// A publication of all tables would reach the other users of a database that was lent.
it.skipIf(process.env.DATABASE_URL)('works in a database that publishes all its tables', async () => {
  await database.sql('CREATE PUBLICATION everything FOR ALL TABLES');
  onTestFinished(() => database.sql('DROP PUBLICATION everything'));
  const schema = database.newSchema();
  await work(database.source(schema));
  const folded = `SELECT count(*) = count(DISTINCT name) AS folded FROM ${schema}.counters`;
  await vi.waitFor(async () => expect(await database.sql(folded)).toEqual([{ folded: true }]), PATIENCE);
});

it('gives every table a primary key', async () => {
  const schema = database.newSchema();
  await database.open(schema);
  const tables = await database.sql(
    `SELECT relname, EXISTS (SELECT FROM pg_index WHERE indrelid = oid AND indisprimary) AS keyed FROM pg_class
     WHERE relkind = 'r' AND starts_with(relnamespace::regnamespace::text, $1)`,
    [schema],
  );
  expect(tables.length).toBeGreaterThan(10);
  expect(tables.filter(({ keyed }) => !keyed)).toEqual([]);
});

// Each waits for upkeep or for a timeout, so they wait together.
describe.concurrent('over time', () => {
  it('gives a new message to every unfinished run that has lost its own', async ({ expect }) => {
    const schema = database.newSchema();
    const store = await database.open(schema);
    const [flow] = await store.add([job(store, { kind: 'workflow' })]);
    const step = job(store, { kind: 'step', parent: { id: flow, ref: 'step' } });
    const next = { to: 'suspend', state: 'running' } as const;
    await store.ack([completion(await claimOne(store, FLOWS), { next, runs: [step] })]);
    const jobs = await store.add(Array.from({ length: 2500 }, () => job(store)));
    const [unstarted] = await store.add([job(store, { kind: 'workflow' }), job(store, { delayMs: 3_600_000 })]);
    await database.sql(`DELETE FROM ${schema}_boss.job`);

    const messages = async () => (await database.sql(`SELECT FROM ${schema}_boss.job`)).length;
    await vi.waitUntil(async () => (await messages()) >= jobs.length + 3, { ...PATIENCE, interval: 250 });
    const claimed = async (request) => (await store.claim({ ...request, limit: 5000 })).claims.map(({ id }) => id);
    expect((await claimed(TASKS)).sort()).toEqual([step.id, ...jobs]);
    expect(await claimed(FLOWS)).toEqual([unstarted]);
    expect(await messages()).toBe(jobs.length + 3);
  });

  it.for(['null', '"text"', '{ "run": 7 }'])('runs a job whose message has become %s', async (data, { expect }) => {
    const schema = database.newSchema();
    const store = await database.open(schema);
    const [id] = await store.add([job(store)]);
    await database.sql(`UPDATE ${schema}_boss.job SET data = $1`, [data]);
    const claim = await claimOne(store);
    expect([claim.id, await store.ack([completion(claim)])]).toEqual([id, [true]]);
    // What could not be read is still there to be looked at.
    expect(await database.sql(`SELECT state, data FROM ${schema}_boss.job`)).toEqual([
      { state: 'cancelled', data: JSON.parse(data) },
    ]);
  });

  it('leaves no server process waiting for a lock when a statement times out', async ({ expect, onTestFinished }) => {
    const schema = database.newSchema();
    const url = new URL(database.url);
    url.searchParams.set('application_name', schema);
    const store = await postgres(url.href, { schema, maxConnections: 4, leaseMs: 60_000 }).open({ create: true });
    const holder = new pg.Client(database.directUrl);
    onTestFinished(() => holder.end().then(() => store.close()));
    await store.add([job(store)]);
    const claim = await claimOne(store);
    await holder.connect();
    await holder.query(`BEGIN; LOCK ${schema}_boss.job_common`);

    const renewers = () =>
      database.sql(`SELECT pid FROM pg_stat_activity WHERE application_name = $1 AND query ~ 'SET heartbeat_on'`, [
        schema,
      ]);
    const renewal = store.renew([claim]).catch((error) => error);
    await vi.waitFor(async () => expect(await renewers()).toHaveLength(1), PATIENCE);
    expect(await renewal).toMatchObject({
      code: 'SKUA_STORE_UNAVAILABLE',
      message: expect.stringContaining('no answer came'),
    });
    // The server's own lock timeout would take a minute.
    await vi.waitFor(async () => expect(await renewers()).toEqual([]), { timeout: 30_000 });
    await holder.query('COMMIT');
    expect(await store.ack([completion(claim)])).toEqual([true]);
  });
});

it("recovers leases and closes while a reindex waits for a dump's snapshot", async () => {
  const schema = database.newSchema();
  const store = await database.open(schema);
  // An index with many pages and few entries, made without starting the store's upkeep.
  await database.sql(`SELECT ${schema}_boss.create_queue('bloat', '{ "policy": "standard" }');
    INSERT INTO ${schema}_boss.job (name) SELECT 'bloat' FROM generate_series(1, 30000);
    DELETE FROM ${schema}_boss.job`);
  await database.sql(`VACUUM (ANALYZE, INDEX_CLEANUP ON) ${schema}_boss.job_common`);
  const dump = await database.client();
  await dump.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

  const [id] = await store.add([job(store)]);
  const reindexing = () =>
    database.sql(`SELECT FROM pg_stat_activity WHERE query ~ $1 AND wait_event_type = 'Lock'`, [`^REINDEX.*${schema}`]);
  await claimOne(store);
  await vi.waitFor(async () => expect(await reindexing()).toHaveLength(1), { ...PATIENCE, interval: 250 });
  expect(await claimOne(store)).toMatchObject({ id, lost: 1 });
  expect(await reindexing()).toHaveLength(1);
  await store.close();
  await vi.waitFor(async () => expect(await reindexing()).toEqual([]), PATIENCE);
});
