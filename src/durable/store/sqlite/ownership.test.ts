import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, it, onTestFinished } from 'vitest';
import { scratchFiles } from '../../fixtures/scratch.js';
import { Database } from './database.js';
import { connect } from './driver.js';
import { addJobs, ask, crashImage, DRIVERS, storedIds, WASM } from './fixtures/files.js';

const newFile = scratchFiles();
const LOCKED = { failure: { code: 'SKUA_STORE_LOCKED' } };
const READ = 'SELECT count(*) FROM runs';
/** More than the log holds before SQLite copies it into the file and starts it again. */
const CHECKPOINT_BYTES = 5 * 2 ** 20;

/** Another build of SQLite, which takes the system's file locks. */
const hasPython = spawnSync('python3', ['-c', 'import sqlite3']).status === 0;
const OUTSIDER = `
import json, sqlite3, sys
connections = []
for line in sys.stdin:
    try:
        if line == 'close\\n':
            while connections: connections.pop().close()
        else:
            connections.append(sqlite3.connect(sys.argv[1], timeout=0))
            for statement in line.split(';'): rows = connections[-1].execute(statement).fetchall()
        print(json.dumps('done'), flush=True)
    except sqlite3.Error as error:
        print(json.dumps(str(error)), flush=True)`;

/** Gives a function that runs statements on a new connection, which stays open until it is given `close`. */
function startOutsider(path) {
  const child = spawn('python3', ['-c', OUTSIDER, path], { stdio: ['pipe', 'pipe', 'inherit'] });
  const ended = once(child, 'close');
  onTestFinished(() => child.stdin.end() && ended);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return async (sql) => {
    child.stdin.write(`${sql}\n`);
    return JSON.parse((await lines.next()).value);
  };
}

describe.each(DRIVERS)('with the %s driver', (_, wasmDriver) => {
  const open = (path, holder) => new Database({ path, create: true, wasmDriver }, true, holder);
  const afterKill = (path) => storedIds(crashImage(path, newFile()), wasmDriver);
  const named = (name, foundDead = () => false) => ({ name, foundDead });

  describe('another SQLite program', () => {
    it.runIf(hasPython)('costs nothing, however it reads and however long it stays', async () => {
      const path = newFile();
      const [database, outsider] = [open(path), startOutsider(path)];
      const accepted = addJobs(database, 5).value;
      expect(afterKill(path)).toEqual(accepted);
      for (const sql of [READ, `PRAGMA locking_mode = EXCLUSIVE; ${READ}`, 'PRAGMA wal_checkpoint(TRUNCATE)']) {
        await outsider(sql);
        accepted.push(...addJobs(database, 1, CHECKPOINT_BYTES).value, ...addJobs(database, 50).value);
        expect(await outsider('close')).toBe('done');
        accepted.push(...addJobs(database, 1).value);
      }
      expect(afterKill(path)).toEqual(accepted);
      database.close();
      expect([fs.readdirSync(dirname(path)), await outsider(READ)]).toEqual([['jobs.db'], 'done']);
    });

    it.runIf(hasPython).each([READ, `PRAGMA locking_mode = EXCLUSIVE; ${READ}`])(
      'costs nothing if it had the store open first: %s',
      async (sql) => {
        const [source, path] = [newFile(), newFile()];
        const first = open(source);
        const accepted = addJobs(first, 50).value;
        // As a backup of the two files has it, or the first release leaves it when it is killed.
        for (const suffix of ['', '-wal']) fs.copyFileSync(source + suffix, path + suffix);
        first.close();
        const outsider = startOutsider(path);
        expect(await outsider(sql)).toBe('done');
        const database = open(path);
        accepted.push(...addJobs(database, 1, CHECKPOINT_BYTES).value, ...addJobs(database, 50).value);
        await outsider('close');
        expect(afterKill(path)).toEqual(accepted);
        database.close();
      },
    );

    it('is kept out if it is the wasm driver, also after a crash', () => {
      const path = newFile();
      const database = open(path);
      const accepted = addJobs(database, 5).value;
      const image = crashImage(path, newFile());
      for (const target of [path, image]) {
        const reader = connect(target, WASM);
        expect(() => reader.exec(`PRAGMA locking_mode = EXCLUSIVE; ${READ}`)).toThrow(/locked/);
        reader.close();
      }
      expect([afterKill(path), storedIds(image, wasmDriver)]).toEqual([accepted, accepted]);
      database.close();
    });
  });

  it('makes again the files that are deleted beside an open store, and keeps its claims', () => {
    const path = newFile();
    const database = open(path);
    const accepted = addJobs(database, 5).value;
    const { claims } = ask(database, 'claim', { queue: 'task', names: ['é'], limit: 1, maxBytes: 1 }).value;
    for (const suffix of ['-wal', '-shm', '-journal']) fs.rmSync(path + suffix, { recursive: true });
    database.answer([]);
    expect(afterKill(path)).toEqual(accepted);
    accepted.push(...addJobs(database, 5).value);
    expect([afterKill(path), ask(database, 'renew', claims).value]).toEqual([accepted, [true]]);
    database.close();
  });

  it('accepts nothing more once its file is deleted', () => {
    const path = newFile();
    const database = open(path);
    fs.rmSync(path);
    expect(addJobs(database, 1)).toMatchObject(LOCKED);
    database.close();
  });

  describe('a second owner', () => {
    it('gets all that the first accepted, and the first accepts and spoils nothing more', () => {
      const path = newFile();
      const first = open(path, named('first'));
      const accepted = addJobs(first, 50).value;
      const second = open(path, named('second'));
      accepted.push(...addJobs(second, 50).value);
      expect(addJobs(first, 1)).toMatchObject(LOCKED);
      first.close();
      accepted.push(...addJobs(second, 1).value);
      expect(afterKill(path)).toEqual(accepted);
      second.close();
      expect(fs.readdirSync(dirname(path))).toEqual(['jobs.db']);
    });

    it('loses nothing to a commit that the first was in the middle of', () => {
      const path = newFile();
      const first = open(path, named('first'));
      const accepted = addJobs(first, 50).value;
      let second: Database;
      const late = {
        id: `zzzzzzzzzz${first.identity.tag}`.padStart(21, '0'),
        kind: 'job',
        name: 'late',
        input: Buffer.alloc(CHECKPOINT_BYTES),
        get priority() {
          second = open(path, named('second'));
          accepted.push(...addJobs(second, 50).value);
          return 0;
        },
      };
      expect(ask(first, 'add', [late])).toMatchObject(LOCKED);
      expect([accepted.length, afterKill(path)]).toEqual([100, accepted]);
      second.close();
    });

    it('copies the file only if the first may be alive', () => {
      const path = newFile();
      const database = open(path);
      const isCopied = (pid, dead) => {
        const image = crashImage(path, newFile());
        fs.renameSync(`${image}-shm/unlocked-${process.pid}`, `${image}-shm/first-${pid}`);
        const { ino } = fs.statSync(image);
        open(
          image,
          named('second', (name) => dead && name === 'first'),
        ).close();
        return fs.statSync(image).ino !== ino;
      };
      const ended = 2 ** 30;
      expect([isCopied(ended, true), isCopied(process.pid, true)]).toEqual([false, false]);
      expect([isCopied(ended, false), isCopied(process.ppid, true)]).toEqual([true, true]);
      database.close();
    });

    it('is refused under a hard link', () => {
      const [path, link] = [newFile(), newFile()];
      const database = open(path);
      fs.linkSync(path, link);
      expect(() => open(link)).toThrow(/hard link/);
      expect(fs.readdirSync(dirname(link))).toEqual(['jobs.db']);
      database.close();
    });
  });
});
