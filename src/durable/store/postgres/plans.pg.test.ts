import { expect, it, vi } from 'vitest';
import type { RunQuery } from '../contract.js';
import { useDatabase } from './fixtures/database.js';
import { claimOne, completion, FLOWS, job, PATIENCE, TASKS } from './fixtures/runs.js';

const database = await useDatabase();
/** Of each sort: finished, due, and asleep. */
const CROWD = 3000;

it('reads no more of a crowded store than each call needs', async () => {
  const schema = database.newSchema();
  const url = new URL(database.url);
  url.searchParams.set('application_name', schema);
  /** A session's counts are certain to be in once it has ended. */
  async function rowsRead() {
    const sessions = () => database.sql('SELECT FROM pg_stat_activity WHERE application_name = $1', [schema]);
    await vi.waitUntil(async () => (await sessions()).length === 0, PATIENCE);
    const tables = await database.sql(
      `SELECT relname, seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid) AS read
       FROM pg_stat_user_tables t WHERE starts_with(schemaname, $1) AND relname IN ('runs', 'events', 'keys', 'job_common')`,
      [schema],
    );
    return Object.fromEntries(tables.map(({ relname, read }) => [relname, Number(read)]));
  }

  let store = await database.open(schema, url.href);
  const keyed = (fields = {}) => job(store, { key: store.newId(), keepKeyMs: 0, ...fields });
  const crowd = (fields = {}) => store.add(Array.from({ length: CROWD }, () => keyed(fields)));
  const [first] = await crowd({ kind: 'workflow' });
  const { claims } = await store.claim({ ...FLOWS, limit: CROWD });
  await store.ack(claims.map((claim) => completion(claim, { events: [{ type: 'memo', ref: 'ref' }] })));
  const [due] = await crowd();
  const [asleep] = await crowd({ kind: 'workflow', delayMs: 3_600_000 });
  await store.close();
  await database.sql(`VACUUM ANALYZE ${schema}.runs, ${schema}.events, ${schema}.keys, ${schema}_boss.job_common`);
  const before = await rowsRead();

  store = await database.open(schema, url.href);
  const rare = keyed({ name: 'rare' });
  await store.add([rare]);
  await store.cancel(due);
  await store.post(asleep, [{ type: 'signal', ref: 'ref' }]);
  const turn = await claimOne(store, FLOWS);
  const [step, withdrawn] = [1, 2].map(() =>
    job(store, { kind: 'step', priority: 1, parent: { id: asleep, ref: 'ref' } }),
  );
  await store.ack([completion(turn, { runs: [step, withdrawn], withdraw: [withdrawn.id] })]);
  const batch = (await store.claim({ ...TASKS, names: ['task', 'rare'], limit: 5 })).claims;
  await store.renew(batch);
  const filters = [
    {},
    { state: 'running' },
    { state: 'pending' },
    { state: 'parked' },
    { name: 'rare' },
    { key: rare.key },
    { dead: true },
    { after: asleep },
  ];
  for (const filter of filters) {
    for (const order of ['oldest', 'newest'])
      await store.list({ kinds: ['job', 'workflow'], order, limit: 5, ...filter } as RunQuery);
  }
  await store.ack(batch.map((claim) => completion(claim, { next: { to: 'finish', state: 'failed', dead: true } })));
  await Promise.all([store.revive(batch[1].id, Buffer.of()), store.discard(batch[2].id)]);
  await Promise.all([store.get([first]), store.events(first, 0, 10), store.summary()]);
  expect(await store.prune(0, 5)).toBe(5);
  await store.close();

  const after = await rowsRead();
  for (const table of ['runs', 'events', 'keys', 'job_common']) {
    expect.soft(after[table] - before[table], table).toBeGreaterThan(0);
    expect.soft(after[table] - before[table], table).toBeLessThan(CROWD / 2);
  }
});
