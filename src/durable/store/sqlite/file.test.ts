import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { scratchFiles } from '../../fixtures/scratch.js';
import { QUICK_WASM } from '../../fixtures/wasm-flag.js';
import { Database } from './database.js';
import { connect } from './driver.js';
import { migrate } from './file.js';
import { addJobs, ask, crashImage, hasBuiltIn, ownDriver, storedIds, WASM } from './fixtures/files.js';
import { MIGRATIONS } from './schema.js';
import { sqlite } from './store.js';

const newFile = scratchFiles();

/** An open store of 200 jobs, on this thread. */
function filled(path, wasmDriver = ownDriver) {
  const database = new Database({ path, create: true, wasmDriver }, true);
  addJobs(database, 200);
  return database;
}

function patched(change) {
  return (path) => {
    filled(path).close();
    const bytes = fs.readFileSync(path);
    fs.writeFileSync(path, change(bytes) ?? bytes);
  };
}

function anotherProgramsDatabase(path) {
  fs.writeFileSync(path, '');
  const connection = connect(path, ownDriver);
  connection.exec('CREATE TABLE runs (id)');
  connection.close();
}

describe('a file that cannot be used', () => {
  it.each([
    ['text', (path) => fs.writeFileSync(path, '{"jobs":[]}'), 'SKUA_STORE_FOREIGN'],
    ["another program's database", anotherProgramsDatabase, 'SKUA_STORE_FOREIGN'],
    ['newer', patched((bytes) => void bytes.writeUInt32BE(MIGRATIONS.length + 1, 60)), 'SKUA_STORE_VERSION'],
    ['cut short', patched((bytes) => bytes.subarray(0, bytes.length / 2)), 'SKUA_STORE_CORRUPT'],
    ['overwritten in the middle', patched((bytes) => bytes.fill(0x55, 98_304, 106_496)), 'SKUA_STORE_CORRUPT'],
    ['overwritten in its schema', patched((bytes) => bytes.fill(0x55, 100, 4096)), 'SKUA_STORE_CORRUPT'],
  ])('is refused and left as it was: %s', async (_, make, code) => {
    const path = newFile();
    make(path);
    const before = fs.readFileSync(path);
    await expect(sqlite(path).open({ create: true })).rejects.toMatchObject({
      code,
      message: expect.stringContaining(path),
    });
    expect([fs.readFileSync(path).equals(before), fs.readdirSync(dirname(path))]).toEqual([true, ['jobs.db']]);
  });

  it('is named when it is a directory, or has none', async () => {
    const path = newFile();
    await expect(sqlite(dirname(path)).open({ create: true })).rejects.toMatchObject({ code: 'SKUA_STORE_FOREIGN' });
    await expect(sqlite(join(path, 'x.db')).open({ create: true })).rejects.toThrow(/directory .* does not exist/);
  });

  it('takes no more writes once damage shows that opening did not look for', () => {
    const path = newFile();
    patched((bytes) => bytes.fill(0x55, 98_304, 106_496))(path);
    const database = new Database({ path, create: false, wasmDriver: ownDriver }, false);
    expect(ask(database, 'list', { kinds: ['job'], order: 'oldest', limit: 200 }).failure.code).toBe(
      'SKUA_STORE_CORRUPT',
    );
    expect(ask(database, 'define', { name: 'd', version: 0, value: Buffer.of(1) }).failure.code).toBe(
      'SKUA_STORE_CORRUPT',
    );
    database.close();
  });
});

describe('a store', () => {
  const count = (path, wasmDriver) => storedIds(path, wasmDriver).length;

  /** What a kill would leave: the file, and a log that has not been checkpointed. */
  function killed(wasmDriver) {
    const [path, copy] = [newFile(), newFile()];
    const database = filled(path, wasmDriver);
    crashImage(path, copy);
    database.close();
    expect(fs.statSync(`${copy}-wal`).size).toBeGreaterThan(0);
    return copy;
  }

  it.runIf(hasBuiltIn)('that one driver left in a crash is read by the other', () => {
    expect([count(killed(WASM), undefined), count(killed(undefined), WASM)]).toEqual([200, 200]);
  });

  it('is made in an empty file, and takes nothing from the log of a deleted one', () => {
    const [empty, deleted] = [newFile(), killed(ownDriver)];
    fs.writeFileSync(empty, '');
    fs.rmSync(deleted);
    expect([count(empty, ownDriver), count(deleted, ownDriver)]).toEqual([0, 0]);
  });

  it("spares a user's own lock file beside it", () => {
    const path = newFile();
    fs.writeFileSync(`${path}.lock`, 'mine');
    // The wasm driver needs that name for itself, and refuses.
    if (hasBuiltIn) filled(path).close();
    else expect(() => filled(path)).toThrow(/locked/);
    expect(fs.readFileSync(`${path}.lock`, 'utf8')).toBe('mine');
  });

  it('takes each migration once, and whole or not at all', () => {
    const path = newFile();
    filled(path).close();
    const connection = connect(path, ownDriver);
    connection.exec('PRAGMA locking_mode = EXCLUSIVE');
    const next = [...MIGRATIONS, 'ALTER TABLE runs ADD COLUMN added'];
    expect(() => migrate(connection, [...next, 'DELETE FROM runs; SELECT missing()'])).toThrow(/missing/);
    connection.rollback();
    migrate(connection, next);
    expect(connection.all('SELECT count(*) AS runs, count(added) AS added FROM runs')).toEqual([
      { runs: 200, added: 0 },
    ]);
    expect(fs.readFileSync(path).readUInt32BE(60)).toBe(next.length);
    connection.close();
  });

  it('fails a bad call alone, and forgets the claims of the batch that it undid', () => {
    const database = filled(newFile());
    const claim = { number: 1, method: 'claim', args: [{ queue: 'task', names: ['é'], limit: 200, maxBytes: 1000 }] };
    const bad = { number: 2, method: 'add', args: [[{ id: 'not an id' }]] };
    const [claimed, refused] = database.answer([claim, bad]).replies;
    expect([claimed.value.claims.map(({ input }) => input[0]), refused.failure.code]).toEqual([
      [0, 1, 2],
      'SKUA_STORE_FAILED',
    ]);
    const acks = claimed.value.claims.map(({ id, token }) => ({
      id,
      token,
      next: { to: 'finish', state: 'completed' },
    }));
    expect(database.answer([{ number: 3, method: 'ack', args: [acks] }, bad]).replies[0].value).toEqual([
      true,
      true,
      true,
    ]);
    expect(ask(database, 'summary').value.runs.map(({ count }) => count)).toEqual([197, 3]);
    database.close();
  });
});

describe('in a process that is started', () => {
  /** Opens a store with the built package and closes it. Gives what the process has printed by its end. */
  function outputWith(...flags) {
    const program = `import('skua/durable')
      .then(({ openDurable }) => openDurable({ store: process.argv[1] }))
      .then((app) => app.close())
      .then(() => console.log('closed'), ({ code, message }) => console.log(code, message))
      .then(() => process.exit())`;
    const options = { encoding: 'utf8', timeout: 50_000 };
    return spawnSync(process.execPath, [QUICK_WASM, ...flags, '-e', program, newFile()], options).stdout;
  }

  it('with a preload that keeps a timer in every thread, a store closes', () => {
    const agent = `${newFile()}.cjs`;
    fs.writeFileSync(agent, 'setInterval(() => {}, 1000);');
    expect(outputWith('--require', agent)).toBe('closed\n');
  });

  it('under the permission model, a refusal names what is forbidden', () => {
    const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
    const flags = [flag, '--allow-fs-read=*', '--allow-fs-write=*'];
    expect(outputWith(...flags)).toMatch(/^SKUA_STORE_FAILED .*permission model. It denies WorkerThreads/);
    flags.push('--allow-worker');
    // From Node 25, the lock's socket needs a permission too.
    if (process.allowedNodeEnvironmentFlags.has('--allow-net')) {
      expect(outputWith(...flags)).toMatch(/^SKUA_STORE_FAILED .*permission model. It denies Net/);
      flags.push('--allow-net');
    }
    // Node forbids fsync only in its later releases.
    const syncs =
      spawnSync(process.execPath, [...flags, '-e', 'fs.fsyncSync(fs.openSync(process.argv[1], "w"))', newFile()])
        .status === 0;
    expect(outputWith(...flags)).toMatch(syncs ? /^closed/ : /permission model. fsync/);
  });
});
