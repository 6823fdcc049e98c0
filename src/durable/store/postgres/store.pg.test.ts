// What the conformance suite leaves open, or cannot see.
import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { useDatabase } from './fixtures/database.js';
import { Relay } from './fixtures/relay.js';
import { claimOne, completion, FLOWS, job, PATIENCE, TASKS } from './fixtures/runs.js';

const database = await useDatabase();
const ids = (runs: readonly { id: string }[]) => runs.map(({ id }) => id);

it("sends users' text as parameters only", async () => {
  const text = "marker'";
  const queries = vi.spyOn(pg.Client.prototype, 'query');
  onTestFinished(() => queries.mockRestore());
  const store = await database.open();
  const [id] = await store.add([job(store, { kind: 'workflow', name: text, group: text, key: text, keepKeyMs: 0 })]);
  await store.post(id, [{ type: text, ref: text }]);
  const claim = await claimOne(store, { ...FLOWS, names: [text], group: text });
  await store.ack([completion(claim, { count: [text], withdraw: [text], runs: [job(store, { name: text })] })]);
  await store.define({ name: text, version: 0, value: Buffer.from(text) });
  await store.list({ kinds: ['job'], name: text, key: text, after: text, order: 'oldest', limit: 1 });
  await Promise.all([store.get([text]), store.events(text, 0, 1), store.cancel(text), store.discard(text)]);

  const statements = queries.mock.calls.map(([query]) => query.text ?? query);
  expect(statements.length).toBeGreaterThan(30);
  expect(statements.filter((statement) => statement.includes('marker'))).toEqual([]);
});

it('adds, claims and acks 500 jobs in a handful of writes', async () => {
  const relay = await Relay.to(database.url);
  onTestFinished(() => relay.stop());
  const store = await database.open(undefined, relay.url);
  async function statementsFor(count: number) {
    let statements = 0;
    relay.onRequest = (bytes) => {
      statements += bytes.toString('latin1').match(/INSERT INTO|UPDATE runs|DELETE FROM skua|COMMIT\0/g)?.length ?? 0;
    };
    await store.add(Array.from({ length: count }, () => job(store)));
    const { claims } = await store.claim({ ...TASKS, limit: count });
    expect(await store.ack(claims.map((claim) => completion(claim)))).toEqual(Array(count).fill(true));
    return statements;
  }
  await statementsFor(1);
  // Upkeep may add a statement or two meanwhile.
  expect(await statementsFor(500)).toBeLessThanOrEqual(10);
});

it('ends a step and claims the next in one commit and two round trips', async () => {
  const relay = await Relay.to(database.url);
  onTestFinished(() => relay.stop());
  const store = await database.open(undefined, relay.url);
  const [flow] = await store.add([job(store, { kind: 'workflow' })]);
  const next = { to: 'suspend', state: 'running' } as const;
  const [first, second] = ['first', 'second'].map((ref) => job(store, { kind: 'step', parent: { id: flow, ref } }));
  await store.ack([completion(await claimOne(store, FLOWS), { next, runs: [first] })]);
  const ack = completion(await claimOne(store), { count: ['completed'] });

  const sent: string[] = [];
  relay.onRequest = (bytes) => void sent.push(bytes.toString('latin1'));
  const [advanced] = await store.advance([{ ack, turn: { lastSeq: 0, next, runs: [second] }, claim: [second.id] }]);
  expect(advanced).toMatchObject({ held: true, turned: true, claims: [{ id: second.id }] });
  // Upkeep's statements name no run.
  const trips = sent.filter((request) => request.includes(flow));
  expect(trips.map((request) => request.match(/BEGIN|COMMIT\0/g))).toEqual([['BEGIN'], ['COMMIT\0']]);
});

it('claims by priority and age across names', async () => {
  const store = await database.open();
  const added: string[] = [];
  for (const [name, priority] of [
    ['a', 0],
    ['b', 0],
    ['a', 0],
    ['c', -1],
    ['b', 1],
    ['b', 0],
  ] as const) {
    added.push(...(await store.add([job(store, { name, priority })])));
  }
  const { claims } = await store.claim({ ...TASKS, names: ['a', 'b', 'c'], limit: 4 });
  expect(ids(claims)).toEqual([added[4], added[0], added[1], added[2]]);
});

it('puts a requeued job at the front of its priority', async () => {
  const store = await database.open();
  await store.add([job(store), job(store)]);
  const first = await claimOne(store);
  const [high] = await store.add([job(store, { priority: 1 })]);
  await store.ack([completion(first, { next: { to: 'requeue' } })]);
  expect(ids([await claimOne(store), await claimOne(store)])).toEqual([high, first.id]);
});

it('stops at maxBytes, and leaves the rest as if never claimed', async () => {
  const store = await database.open();
  const added = await store.add(Array.from({ length: 5 }, () => job(store, { input: Buffer.alloc(100) })));
  const { claims, now, retryAt } = await store.claim({ ...TASKS, maxBytes: 150 });
  expect([ids(claims), retryAt]).toEqual([added.slice(0, 2), now]);
  const listed = async (state) => ids(await store.list({ kinds: ['job'], state, order: 'oldest', limit: 10 }));
  expect([await listed('running'), await listed('pending')]).toEqual([added.slice(0, 2), added.slice(2)]);
  expect((await store.claim(TASKS)).claims.map(({ lost }) => lost)).toEqual([0, 0, 0]);
});

it('takes the extremes of time, and keys of any length', async () => {
  const store = await database.open();
  const key = Array.from({ length: 20_000 }, Math.random).join();
  const added = await store.add([
    job(store, { runAt: -8.64e15, delayMs: 0.5, key, keepKeyMs: Number.MAX_VALUE }),
    job(store, { runAt: 8.64e15, key: `${key}!`, keepKeyMs: 0 }),
  ]);
  expect(await store.ack([completion(await claimOne(store))])).toEqual([true]);
  expect(await store.add([job(store, { key, keepKeyMs: 0 })])).toEqual([added[0]]);
  expect(ids(await store.list({ kinds: ['job'], key, order: 'newest', limit: 10 }))).toEqual([added[0]]);
  expect([(await store.claim(TASKS)).claims, await store.prune(Infinity, 10)]).toEqual([[], 0]);
});

it('refuses a write that is too large for the server, and takes the one beside it', async () => {
  const store = await database.open();
  const input = Buffer.alloc(64 * 2 ** 20);
  const [small, huge] = [[job(store)], Array.from({ length: 17 }, () => job(store, { input }))];
  expect(await Promise.allSettled([store.add(small), store.add(huge)])).toMatchObject([
    { value: ids(small) },
    { reason: { code: 'SKUA_STORE_FAILED', message: expect.stringContaining('500 MiB') } },
  ]);
});

it('drops the message of a run that was deleted by hand', async () => {
  const schema = database.newSchema();
  const store = await database.open(schema);
  const [deleted, kept] = await store.add([job(store), job(store)]);
  await database.sql(`DELETE FROM ${schema}.runs WHERE id = $1`, [deleted]);
  expect(ids((await store.claim(TASKS)).claims)).toEqual([kept]);
  expect(await database.sql(`SELECT data->>'run' AS run FROM ${schema}_boss.job`)).toEqual([{ run: kept }]);
  expect((await store.summary()).runs).toMatchObject([{ state: 'running', count: 1 }]);
});

it("takes the time from the database, whatever this machine's clock says", async () => {
  const store = await database.open();
  const before = await store.now();
  vi.useFakeTimers({ toFake: ['Date'], now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const [due] = await store.add([job(store), job(store, { delayMs: 3_600_000 })]);
  const { claims, now } = await store.claim(TASKS);
  expect(ids(claims)).toEqual([due]);
  expect(Math.min(now, claims[0].createdAt)).toBeGreaterThanOrEqual(before);
});

it('tells another store of every run that a large ack finishes', async () => {
  const schema = database.newSchema();
  const [store, other] = [await database.open(schema), await database.open(schema)];
  const heard: string[] = [];
  other.watch((change) => change.type === 'finished' && heard.push(...(change.ids ?? [])));
  const added = await store.add(Array.from({ length: 1000 }, () => job(store)));
  await store.ack((await store.claim({ ...TASKS, limit: 1000 })).claims.map((claim) => completion(claim)));
  await vi.waitFor(() => expect(heard.sort()).toEqual(added), PATIENCE);
});

it('lets either the ack or the cancellation of a job win, never both', async () => {
  const schema = database.newSchema();
  const [store, other] = [await database.open(schema), await database.open(schema)];
  await store.add(Array.from({ length: 40 }, () => job(store)));
  for (const [index, claim] of (await store.claim(TASKS)).claims.entries()) {
    const requeue = index % 2 === 0;
    const ack = requeue ? completion(claim, { next: { to: 'requeue' } }) : completion(claim);
    const [[acked], cancelled] = await Promise.all([store.ack([ack]), other.cancel(claim.id)]);
    expect(cancelled).toBe(requeue || !acked);
    expect((await store.get([claim.id]))[0]?.state).toBe(cancelled ? 'cancelled' : 'completed');
  }
  expect(await database.sql(`SELECT FROM ${schema}_boss.job`)).toEqual([]);
});

it('folds its sums without changing them, and analyses a queue that has grown', async () => {
  const schema = database.newSchema();
  const store = await database.open(schema);
  for (let round = 0; round < 3; round++) {
    await store.add(Array.from({ length: 1000 }, () => job(store)));
    await store.ack([completion(await claimOne(store), { count: ['done'] })]);
  }
  const sizes = `SELECT (SELECT count(*)::int FROM ${schema}.tallies) AS tallies,
    (SELECT count(*)::int FROM ${schema}.counters) AS counters,
    (SELECT reltuples > 1000 FROM pg_class WHERE oid = '${schema}_boss.job_common'::regclass) AS analysed`;
  await vi.waitFor(
    async () => expect(await database.sql(sizes)).toEqual([{ tallies: 2, counters: 1, analysed: true }]),
    {
      ...PATIENCE,
      interval: 500,
    },
  );
  expect(await store.summary()).toMatchObject({
    runs: [
      { state: 'completed', count: 3 },
      { state: 'pending', count: 2997 },
    ],
    counters: [{ name: 'done', value: 3 }],
  });
});
