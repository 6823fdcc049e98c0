// Adding runs in a transaction that the application has open.
import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { useDatabase } from './fixtures/database.js';
import { claimOne, job, PATIENCE, TASKS } from './fixtures/runs.js';

const database = await useDatabase();
const refusal = (problem: string) => ({ code: 'SKUA_INVALID_OPTION', message: expect.stringContaining(problem) });

async function setUp(begin = 'BEGIN', config?: pg.ClientConfig) {
  const [store, client] = [await database.open(), await database.client(config)];
  await client.query(begin);
  return { store, client };
}

it.for(['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'])(
  'adds runs when a %s transaction commits',
  async (level) => {
    const { store, client } = await setUp(`BEGIN ISOLATION LEVEL ${level}; SELECT 1`);
    const fields = [{}, { key: 'key', keepKeyMs: 0 }, { limit: { key: 'limit', concurrency: 1 } }];
    const ids = (await Promise.all(fields.map((each) => store.add([job(store, each)], { client })))).flat();
    expect(await store.add([job(store, fields[1])], { client })).toEqual([ids[1]]);
    expect([await store.get(ids), (await store.claim(TASKS)).claims]).toEqual([ids.map(() => undefined), []]);

    const heard = vi.fn();
    store.watch(heard);
    await client.query('COMMIT');
    await vi.waitFor(() => expect(heard).toHaveBeenCalledWith({ type: 'work' }), PATIENCE);
    const claims = [await claimOne(store), await claimOne(store), await claimOne(store)];
    expect(claims.map(({ id }) => id).sort()).toEqual(ids);
    expect((await store.summary()).runs).toMatchObject([{ state: 'running', count: 3 }]);
  },
);

it.for(['ROLLBACK', 'ROLLBACK TO before; COMMIT'])('leaves nothing, and frees the key, after %s', async (ending) => {
  const { store, client } = await setUp('BEGIN; SAVEPOINT before');
  const keyed = () => job(store, { key: 'key', keepKeyMs: 0 });
  await store.add([keyed()], { client });
  const rival = keyed();
  const adding = store.add([rival]);
  await client.query(ending);
  expect(await adding).toEqual([rival.id]);
  expect((await store.claim(TASKS)).claims).toMatchObject([{ id: rival.id }]);
  expect((await store.summary()).runs).toMatchObject([{ count: 1 }]);
});

it('gives a rival the id of the run that holds the key once that has committed', async () => {
  const { store, client } = await setUp();
  const keyed = () => job(store, { key: 'key', keepKeyMs: 0 });
  const ids = await store.add([keyed()], { client });
  const adding = store.add([keyed()]);
  // Other additions do not wait behind it.
  await vi.waitUntil(async () => (await client.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount, PATIENCE);
  await store.add([job(store, { name: 'other' })]);
  await client.query('COMMIT');
  expect(await adding).toEqual(ids);
});

it("neither needs nor changes the client's settings", async () => {
  const types = { getTypeParser: () => (text) => `parsed ${text}` };
  const { store, client } = await setUp('SET search_path = nowhere; SET bytea_output = escape; BEGIN', { types });
  const settings = async () =>
    (await client.query('SELECT name, setting FROM pg_settings WHERE source = $1', ['session'])).rows;
  const before = await settings();
  const [id] = await store.add([job(store, { key: 'key', keepKeyMs: 0 })], { client });
  expect(await settings()).toEqual(before);
  await client.query('COMMIT');
  expect(await claimOne(store)).toMatchObject({ id, input: Buffer.from('input') });
});

it('refuses what is not a client in an open transaction, and writes nothing', async () => {
  const { store, client } = await setUp('SELECT 1');
  const pool = new pg.Pool({ connectionString: database.directUrl });
  onTestFinished(() => pool.end());
  const add = (client: unknown) => store.add([job(store)], { client });
  for (const wrong of [null, 'client', {}]) await expect(add(wrong)).rejects.toMatchObject(refusal('package pg'));
  await expect(add(pool)).rejects.toMatchObject(refusal('is a pool'));
  await expect(add(client)).rejects.toMatchObject(refusal('no open transaction'));
  await expect(add(new pg.Client(database.directUrl))).rejects.toMatchObject(refusal('is not connected'));

  await client.query('BEGIN; SELECT 1 / 0').catch(() => {});
  await expect(add(client)).rejects.toMatchObject({ code: 'SKUA_STORE_FAILED', cause: { code: '25P02' } });
  await client.query('ROLLBACK');
  expect((await store.summary()).runs).toEqual([]);
});

it('refuses a client of another database', async () => {
  const url = Object.assign(new URL(database.directUrl), { pathname: 'template1' });
  const { store, client } = await setUp('BEGIN', { connectionString: url.href });
  await expect(store.add([job(store)], { client })).rejects.toMatchObject(refusal('"template1"'));
});

it('adds nothing if the caller rolls back without waiting for the call', async () => {
  const { store, client } = await setUp();
  const query = client.query.bind(client);
  vi.spyOn(client, 'query').mockImplementation(async (statement) => {
    if (statement.text.includes('INSERT INTO')) await query('ROLLBACK');
    return query(statement);
  });
  await expect(store.add([job(store)], { client })).rejects.toMatchObject(refusal('ended its transaction'));
  expect([(await store.summary()).runs, (await store.claim(TASKS)).claims]).toEqual([[], []]);
});
