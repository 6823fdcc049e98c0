// Limits and pauses across several stores on one database.
import { describe, it, vi } from 'vitest';
import type { Claim, Store } from '../contract.js';
import { useDatabase } from './fixtures/database.js';
import { claimOne, completion, job, PATIENCE, TASKS } from './fixtures/runs.js';

const database = await useDatabase();

async function fleet(size: number): Promise<Store[]> {
  const schema = database.newSchema();
  return Promise.all(Array.from({ length: size }, () => database.open(schema)));
}

const claimAll = async (stores: Store[], request = TASKS): Promise<Claim[][]> =>
  Promise.all(stores.map(async (store) => (await store.claim(request)).claims));

describe.concurrent('a fleet', () => {
  it('never holds more claims than a limit allows, however its stores race', async ({ expect }) => {
    const stores = await fleet(3);
    const limit = { key: 'customer', concurrency: 2 };
    const names = ['task', 'other'];
    const ids = await stores[0].add(
      Array.from({ length: 40 }, (_, n) => job(stores[0], { name: names[n % 2], limit })),
    );
    const done: string[] = [];
    while (done.length < ids.length) {
      const held = await claimAll(stores, { ...TASKS, names, limit: 1 + (done.length % 3) });
      expect(held.flat().length).toBeLessThanOrEqual(2);
      await Promise.all(stores.map((store, index) => store.ack(held[index].map((claim) => completion(claim)))));
      done.push(...held.flat().map(({ id }) => id));
    }
    expect(done.sort()).toEqual(ids);
  });

  it('shares one rate', async ({ expect }) => {
    const stores = await fleet(3);
    const limit = { key: 'customer', perSecond: 10 };
    await stores[0].add(Array.from({ length: 100 }, () => job(stores[0], { limit })));
    const start = await stores[0].now();
    let claimed = 0;
    while (claimed < 21) claimed += (await claimAll(stores)).flat().length;
    expect((await stores[0].now()) - start).toBeGreaterThanOrEqual(2000);
  });

  it("frees a limit's place when the lease of its holder lapses, and still counts that job", async ({ expect }) => {
    const [silent, other] = await fleet(2);
    const limit = { key: 'customer', concurrency: 1 };
    const [first] = await silent.add([job(silent, { limit }), job(silent, { limit, priority: -1 })]);
    await claimOne(silent);
    expect(await claimOne(other)).toMatchObject({ id: first, lost: 1, limit: { concurrency: 1 } });
    expect((await other.claim(TASKS)).claims).toEqual([]);
  });

  it('lets only one of two stores bring a key into use with its numbers', async ({ expect }) => {
    const stores = await fleet(2);
    for (let key = 0; key < 10; key++) {
      const adds = stores.map((store, n) => store.add([job(store, { limit: { key: `${key}`, concurrency: n + 1 } })]));
      const codes = await Promise.all(
        adds.map((add) =>
          add.then(
            () => 'added',
            ({ code }) => code,
          ),
        ),
      );
      expect(codes.sort()).toEqual(['SKUA_LIMIT_CONFLICT', 'added']);
    }
  });

  it('serves every key behind the backlog of one, each in the order of its batch', async ({ expect }) => {
    const [store] = await fleet(1);
    const limited = (key: string) => job(store, { limit: { key, concurrency: 2 } });
    const backlog = await store.add(Array.from({ length: 1000 }, () => limited('busy')));
    const others = await store.add(Array.from({ length: 1500 }, (_, n) => limited(`key ${n % 300}`)));
    const claimed: string[] = [];
    await vi.waitUntil(async () => claimed.push(...(await claimAll([store]))[0].map(({ id }) => id)) >= 602, PATIENCE);
    expect(claimed.sort()).toEqual([...backlog.slice(0, 2), ...others.slice(0, 600)]);
    expect((await store.claim(TASKS)).claims).toEqual([]);
  });

  it('obeys a pause that any store has made', async ({ expect }) => {
    const [one, other] = await fleet(2);
    const [id] = await one.add([job(one)]);
    await one.pause('task', true);
    expect((await other.claim(TASKS)).claims).toEqual([]);
    await other.pause('task', false);
    expect(await claimOne(one)).toMatchObject({ id, lost: 0 });
  });
});
