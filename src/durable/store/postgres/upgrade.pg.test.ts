// Processes of the release that wrote schema version 1, still running while this version migrates their database.
import { describe, expect, it, onTestFinished } from 'vitest';
import { testApp } from '../../fixtures/harness.js';
import { useDatabase } from './fixtures/database.js';
import { Fleet } from './fixtures/fleet.js';
import { buildRelease, hasRelease } from './fixtures/release.js';
import { claimOne, completion, FLOWS, job, TASKS } from './fixtures/runs.js';

const database = await useDatabase();

describe('a process of the release', async () => {
  if (!hasRelease) {
    it('is built from the history', ({ skip }) => {
      const remedy = 'This clone lacks the commit of the release: run `git fetch --unshallow`';
      if (process.env.GITHUB_ACTIONS) expect.fail(remedy);
      console.warn(`The upgrade is not tested. ${remedy}`);
      skip();
    });
    return;
  }
  const folder = await buildRelease();
  const [durable, { postgres }] = await Promise.all(
    ['durable', 'postgres'].map((entry) => import(new URL(`dist/${entry}.js`, folder).href)),
  );
  const releasedSource = (schema: string) => postgres(database.url, { schema, leaseMs: 10_000 });

  it('goes on working through the migration and beside this version, and each run finishes once', async () => {
    const schema = database.newSchema();
    const fleet = new Fleet(database.url, schema);
    onTestFinished(() => fleet.destroy());
    const oldWorker = await fleet.join({}, folder);
    const oldFront = await durable.openDurable({ store: releasedSource(schema) });
    onTestFinished(() => oldFront.close());

    const [jobs, flows]: string[][] = [[], []];
    async function submit(front, count: number) {
      const numbers = Array.from({ length: count }, (_, index) => jobs.length + index);
      await Promise.all(
        numbers.map(async (n) => {
          jobs[n] = (await front.enqueue('square', { n }, { key: `job ${n}` })).id;
          flows[n] = (await front.start('chain', n)).id;
        }),
      );
    }
    // Every fifth instance waits for a signal, and so is in flight for as long as the test likes.
    await submit(oldFront, 200);
    const newFront = await testApp({ store: database.source(schema) });
    await submit(newFront, 50);
    await Promise.all(jobs.map((id) => newFront.result(id)));
    const newWorker = await fleet.join();
    await submit(oldFront, 100);
    await submit(newFront, 100);
    const fronts = [oldFront, newFront];
    await Promise.all(flows.map((id, n) => n % 5 === 2 && fronts[n % 2].signal(id, 'bonus', n)));

    for (const front of fronts) {
      const results = (ids: string[]) => Promise.all(ids.map((id) => front.result(id)));
      expect(await results(jobs)).toMatchObject(jobs.map((_, n) => ({ value: n * n })));
      expect(await results(flows)).toMatchObject(
        flows.map((_, n) => ({
          steps: [0, 1, 2, 3].map((step) => ({ value: (n + step) ** 2 })),
          bonus: n % 5 === 2 ? n : 0,
          child: n % 5 === 3 ? -n : 0,
        })),
      );
      expect(await front.stats()).toMatchObject({ completed: 5 * jobs.length, queued: 0, running: 0, failed: 0 });
    }
    expect(await Promise.all([fleet.leave(oldWorker), fleet.leave(newWorker)])).toEqual([0, 0]);
    expect(new Set(fleet.finished()).size).toBe(fleet.finished().length);
    await expect(releasedSource(schema).open({ create: true })).rejects.toMatchObject({ code: 'SKUA_STORE_VERSION' });
  });

  it('keeps its store as it was if a dump holds up the migration', async () => {
    const schema = database.newSchema();
    const old = await releasedSource(schema).open({ create: true });
    onTestFinished(() => old.close());
    const dump = await database.client();
    await dump.query(`BEGIN; LOCK ${schema}.runs IN ACCESS SHARE MODE`);
    await expect(database.open(schema)).rejects.toMatchObject({
      code: 'SKUA_STORE_UNAVAILABLE',
      message: expect.stringContaining('must be migrated'),
    });
    const [id] = await old.add([job(old)]);
    expect(await database.sql(`SELECT version FROM ${schema}.skua_store`)).toEqual([{ version: 1 }]);
    await dump.query('COMMIT');
    expect(await claimOne(await database.open(schema))).toMatchObject({ id });
  });

  it('is given no work that it would not understand, and cannot damage any', async () => {
    const schema = database.newSchema();
    const old = await releasedSource(schema).open({ create: true });
    onTestFinished(() => old.close());
    const store = await database.open(schema);
    const [limited, pinned, continued] = await store.add([
      job(store, { limit: { key: 'key', concurrency: 1 } }),
      job(store, { kind: 'workflow' }),
      job(store, { kind: 'workflow' }),
    ]);
    const turns = (await store.claim(FLOWS)).claims;
    await store.ack([
      completion(turns[0], { version: 2, next: { to: 'suspend', state: 'waiting', at: Date.now() + 3_600_000 } }),
      completion(turns[1], { next: { to: 'restart', input: Buffer.of(), keep: { after: 0, types: [] } } }),
    ]);
    const signal = [{ type: 'signal', ref: 'ref' }];
    const UPGRADE = { message: expect.stringContaining('Upgrade skua') };

    expect(await old.post(pinned, signal)).toBe(true);
    await expect(old.post(continued, signal)).rejects.toMatchObject(UPGRADE);
    await expect(old.cancel(limited)).rejects.toMatchObject(UPGRADE);
    expect([(await old.claim(TASKS)).claims, (await old.claim(FLOWS)).claims]).toEqual([[], []]);

    expect(await claimOne(store)).toMatchObject({ id: limited, lost: 0 });
    expect(await claimOne(store, FLOWS)).toMatchObject({ id: continued, generation: 1 });
    const versions = [{ name: 'task', version: 2 }];
    expect(await claimOne(store, { ...FLOWS, versions })).toMatchObject({ id: pinned, version: 2 });
  });
});
