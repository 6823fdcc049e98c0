import { expect, it, onTestFinished, vi } from 'vitest';
import { useDatabase } from './fixtures/database.js';
import { Relay } from './fixtures/relay.js';
import { claimOne, completion, job, PATIENCE, TASKS } from './fixtures/runs.js';

const database = await useDatabase();
const UNAVAILABLE = { code: 'SKUA_STORE_UNAVAILABLE' };

it('loses nothing when the database goes away, and carries on when it is back', async () => {
  const store = await database.open();
  const [, waiting] = await store.add([job(store), job(store)]);
  const claim = await claimOne(store);
  const heard: string[] = [];

  await database.goAway();
  store.watch((change) => heard.push(change.type === 'finished' && change.ids ? change.ids.join() : change.type));
  const calls = [
    store.add([job(store, { name: 'new' })]),
    store.ack([completion(claim)]),
    store.renew([claim]),
    store.claim(TASKS),
  ];
  await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(UNAVAILABLE)));
  await database.comeBack();

  await vi.waitFor(() => expect(heard).toEqual(expect.arrayContaining(['work', 'finished', 'definitions'])), PATIENCE);
  expect(await store.ack([completion(claim)])).toEqual([true]);
  await vi.waitFor(() => expect(heard).toContain(claim.id), PATIENCE);
  expect(await claimOne(store)).toMatchObject({ id: waiting, lost: 0 });
  await store.add([job(store, { name: 'new' })]);
  await store.close();
});

it('lets holders renew first after an outage that was longer than their leases', async () => {
  const store = await database.open();
  await store.add([job(store), job(store)]);
  const [alive, dead] = [await claimOne(store), await claimOne(store)];
  const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
  await database.goAway();
  await sleep(11_000);
  await database.comeBack();
  await sleep(store.renewEveryMs);
  await vi.waitFor(async () => {
    await store.renew([alive]);
    expect((await store.claim(TASKS)).claims).toMatchObject([{ id: dead.id, lost: 1 }]);
  }, PATIENCE);
  expect(await store.ack([completion(alive)])).toEqual([true]);
  await store.close();
});

it('adds and acks once when the answer to a commit is lost and the call is repeated', async () => {
  const relay = await Relay.to(database.url);
  onTestFinished(() => relay.stop());
  const store = await database.open(undefined, relay.url);
  async function repeated<T>(call: () => Promise<T>) {
    relay.onRequest = (bytes) => (bytes.includes('COMMIT\0') ? 'lose the answer' : undefined);
    await expect(call()).rejects.toMatchObject(UNAVAILABLE);
    relay.onRequest = () => undefined;
    return call();
  }

  const runs = [job(store, { key: 'key', keepKeyMs: 0 })];
  expect(await repeated(() => store.add(runs))).toEqual([runs[0].id]);
  const { claims } = await store.claim(TASKS);
  expect(await repeated(() => store.ack(claims.map((claim) => completion(claim, { count: ['done'] }))))).toEqual([
    false,
  ]);
  expect(await store.summary()).toMatchObject({ runs: [{ state: 'completed', count: 1 }], counters: [{ value: 1 }] });
});

it('closes while the database is away', async () => {
  const store = await database.open();
  await store.add([job(store)]);
  await claimOne(store);
  await database.goAway();
  onTestFinished(() => database.comeBack());
  await expect(store.close()).resolves.toBeUndefined();
});
