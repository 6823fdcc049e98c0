import { execFile } from 'node:child_process';
import { inspect, promisify } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { freePort } from '../../../../scripts/postgres/server.js';
import { Database } from './database.js';
import { useDatabase } from './fixtures/database.js';
import { claimOne, completion, job, PATIENCE } from './fixtures/runs.js';
import { postgres } from './index.js';
import { migrate } from './migrate.js';
import { loadPeers } from './peers.js';
import { Queue } from './queue.js';
import { MIGRATIONS } from './schema.js';
import { resolveSettings } from './settings.js';

const database = await useDatabase();
const PASSWORD = 'correct/horse#battery';

function urlWith(parts: Partial<URL>) {
  return Object.assign(new URL(database.url), parts).href;
}

async function refusal(url: string, schema = database.newSchema()) {
  const error = await database.open(schema, url).then(
    () => expect.unreachable(),
    (error) => error,
  );
  expect(inspect(error, { depth: null, showHidden: true })).not.toMatch(/horse|battery/);
  return `${error.code} ${error.message}`;
}

describe('migrating', () => {
  it('lets several stores start at once on an empty database', async () => {
    const schema = database.newSchema();
    const stores = await Promise.all(Array.from({ length: 6 }, () => database.source(schema).open({ create: true })));
    await Promise.all(stores.map((store) => store.add([job(store)])));
    expect((await stores[0].summary()).runs).toEqual([{ kind: 'job', name: 'task', state: 'pending', count: 6 }]);
    expect(await database.sql(`SELECT version FROM ${schema}.skua_store`)).toEqual([{ version: MIGRATIONS.length }]);
    await Promise.all(stores.map((store) => store.close()));
  });

  it('applies a later migration once, whole or not at all, and then turns this version away', async () => {
    const schema = database.newSchema();
    const store = await database.open(schema);
    await store.add([job(store)]);
    const { driver, boss } = await loadPeers();
    async function upgrade(migration: string) {
      const settings = resolveSettings(database.url, { schema });
      const connections = new Database(driver, settings);
      const queue = new Queue(boss, connections, settings);
      await migrate(connections, queue, settings, false, [...MIGRATIONS, migration]).finally(async () => {
        await queue.stop();
        await connections.close();
      });
    }
    const addColumn = 'ALTER TABLE runs ADD note int DEFAULT 7';
    await expect(upgrade(`${addColumn}; SELECT 1 / 0`)).rejects.toMatchObject({ code: 'SKUA_STORE_FAILED' });
    await Promise.all([upgrade(addColumn), upgrade(addColumn)]);
    expect(await database.sql(`SELECT note FROM ${schema}.runs`)).toEqual([{ note: 7 }]);
    expect(await refusal(database.url, schema)).toMatch(/^SKUA_STORE_VERSION .* has version 3, .* Upgrade skua/);
  });

  it.each(['', '_boss'])("leaves alone a schema%s that holds somebody else's tables", async (suffix) => {
    const schema = database.newSchema();
    await database.sql(`CREATE SCHEMA ${schema}${suffix} CREATE TABLE runs (distance int)`);
    expect(await refusal(database.url, schema)).toMatch(/^SKUA_STORE_FOREIGN .* the option "schema"/);
    expect(await database.sql('SELECT tablename FROM pg_tables WHERE starts_with(schemaname, $1)', [schema])).toEqual([
      { tablename: 'runs' },
    ]);
  });

  it('keeps two schemas apart', async () => {
    const [one, other] = [await database.open(), await database.open()];
    const [id] = await one.add([job(one)]);
    expect([await other.get([id]), (await other.summary()).runs]).toEqual([[undefined], []]);
  });
});

describe('an error names its cause and not the password', () => {
  const password = encodeURIComponent(PASSWORD);

  it('for a wrong address', async () => {
    const port = await freePort();
    expect(await refusal(urlWith({ password, port: `${port}` }))).toMatch(
      new RegExp(`^SKUA_STORE_UNAVAILABLE PostgreSQL at 127.0.0.1:${port}/.* ECONNREFUSED`),
    );
  });

  it('for a certificate that cannot be read', async () => {
    expect(await refusal(urlWith({ password, search: 'sslrootcert=missing.pem' }))).toMatch(
      /^SKUA_INVALID_OPTION .*missing\.pem/,
    );
  });

  // These make roles and databases, and count on how the server checks passwords.
  describe.skipIf(process.env.DATABASE_URL)('on a server of its own', () => {
    async function newRole() {
      const name = database.newSchema();
      await database.sql(`CREATE ROLE ${name} LOGIN PASSWORD '${PASSWORD}'`);
      return { name, url: urlWith({ username: name, password }) };
    }

    it('for a wrong password, and for none', async () => {
      expect(await refusal(urlWith({ password }))).toMatch(/^SKUA_STORE_DENIED .*password authentication failed/);
      expect(await refusal(urlWith({ password: '' }))).toMatch(/^SKUA_STORE_DENIED .*wants a password/);
    });

    it('for a database that does not exist, or is not in UTF-8', async () => {
      expect(await refusal(urlWith({ pathname: 'typo' }))).toMatch(/^SKUA_STORE_DENIED .*"typo" does not exist/);
      await database.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
      expect(await refusal(urlWith({ pathname: 'latin' }))).toMatch(/^SKUA_STORE_FOREIGN .*LATIN1/);
    });

    it("for a role that may not create schemas, or use another's", async () => {
      const { url } = await newRole();
      expect(await refusal(url)).toMatch(/^SKUA_STORE_DENIED .*permission denied for database/);
      const schema = database.newSchema();
      await database.open(schema);
      expect(await refusal(url, schema)).toMatch(/^SKUA_STORE_DENIED .*permission denied for schema/);
    });

    it('and a role needs no more than to own two empty schemas', async () => {
      const { name, url } = await newRole();
      await database.sql(
        `CREATE SCHEMA ${name} AUTHORIZATION ${name}; CREATE SCHEMA ${name}_boss AUTHORIZATION ${name}`,
      );
      const store = await database.open(name, url);
      await store.add([job(store)]);
      expect(await store.ack([completion(await claimOne(store))])).toEqual([true]);
    });
  });
});

it('stays within maxConnections, and closes them all', async () => {
  const schema = database.newSchema();
  const url = urlWith({ search: `application_name=${schema}` });
  const store = await postgres(url, { schema, maxConnections: 4 }).open({ create: true });
  onTestFinished(() => store.close());
  const sessions = async () =>
    (await database.sql('SELECT FROM pg_stat_activity WHERE application_name = $1', [schema])).length;
  await Promise.all(Array.from({ length: 40 }, (_, index) => store.add([job(store, { name: `task ${index % 8}` })])));
  // Additions are merged and share one connection. Summaries are not.
  await Promise.all(Array.from({ length: 200 }, () => store.summary()));
  expect(await sessions()).toBeOneOf([3, 4]);
  await store.close();
  await vi.waitFor(async () => expect(await sessions()).toBe(0), PATIENCE);
});

it('works through require, and lets the process exit while it is open and idle', async () => {
  const program = `
    require('skua/postgres').postgres(process.argv[1], { schema: process.argv[2] }).open({ create: true })
      .then((store) => store.add([{ id: 'one', kind: 'job', name: 'task', priority: 0, input: Buffer.of() }]))
      .then(console.log);`;
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [
    '-e',
    program,
    database.url,
    database.newSchema(),
  ]);
  expect(stdout).toBe("[ 'one' ]\n");
  expect(stderr).not.toContain('Error');
});
