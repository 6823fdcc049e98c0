import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startProgram } from '../../fixtures/processes.js';
import { scratchFiles } from '../../fixtures/scratch.js';
import { Database } from './database.js';
import { addJobs, ask, DRIVERS, ownDriver, storedIds } from './fixtures/files.js';

const newFile = scratchFiles();
const CLI = new URL('../../../../dist/cli.js', import.meta.url);

it.each([
  ['at its first write', (event) => event === 'change'],
  ['as soon as the copy has its name', (_, name, copy) => name === basename(copy)],
])('a backup that is killed %s is whole or absent, and the store is unharmed', async (_, isTime) => {
  const [path, copy] = [newFile(), newFile()];
  const database = new Database({ path, create: true, wasmDriver: ownDriver }, true);
  const accepted = addJobs(database, 200, 100_000).value;
  database.close();
  const seen = new Promise((resolve) => {
    const watcher = fs.watch(dirname(copy), (event, name) => isTime(event, name, copy) && resolve(backup.kill()));
    onTestFinished(() => watcher.close());
  });
  const backup = startProgram(CLI, ['backup', path, copy]);
  await seen;
  for (const store of [path, copy].filter(fs.existsSync)) expect(storedIds(store, ownDriver)).toEqual(accepted);
  expect(fs.existsSync(path)).toBe(true);
});

describe.each(DRIVERS)('a backup with the %s driver', (_, wasmDriver) => {
  const open = (path) => new Database({ path, create: true, wasmDriver }, true);

  it('is one private file with all that was accepted, whose claimed work runs again', () => {
    const [database, copy] = [open(newFile()), newFile()];
    const accepted = addJobs(database, 50, 2000).value;
    const request = { queue: 'task', names: ['é'], limit: 1, maxBytes: 1 };
    ask(database, 'claim', request);
    expect(ask(database, 'backup', copy).failure).toBeUndefined();
    expect(addJobs(database, 1).value).toHaveLength(1);
    database.close();
    expect([fs.readdirSync(dirname(copy)), fs.statSync(copy).mode & 0o777]).toEqual([['jobs.db'], 0o600]);
    expect(storedIds(copy, wasmDriver)).toEqual(accepted);
    const restored = open(copy);
    expect(ask(restored, 'claim', request).value.claims).toMatchObject([{ id: accepted[0], lost: 1 }]);
    restored.close();
  });

  it('is refused where it would replace anything, or be taken for a part of a store', () => {
    const [path, other] = [newFile(), newFile()];
    const database = open(path);
    const accepted = addJobs(database, 5).value;
    const beside = (name) => join(dirname(other), name);
    fs.writeFileSync(other, 'mine');
    fs.symlinkSync(dirname(path), beside('linked'));
    fs.symlinkSync(beside('nowhere'), beside('dangling'));
    fs.writeFileSync(beside('restored.db-wal'), 'the log of a store that was here');
    const before = fs.readdirSync(dirname(other));
    for (const [target, reason] of [
      [path, /the store itself/],
      [beside('linked/jobs.db'), /the store itself/],
      [`${path}-wal`, /own files/],
      [`${path}-skua-draft`, /own files/],
      [`${path}-journal/copy.db`, /own files/],
      [other, /exists already/],
      [dirname(other), /exists already/],
      [beside('dangling'), /exists already/],
      [beside('restored.db'), /log/],
      [beside('missing/copy.db'), /does not exist/],
      [join(other, 'copy.db'), /does not exist/],
    ]) {
      const failure = { code: 'SKUA_INVALID_OPTION', message: expect.stringMatching(reason) };
      expect([target, ask(database, 'backup', target).failure]).toEqual([target, failure]);
    }
    database.close();
    expect([fs.readFileSync(other, 'utf8'), fs.readdirSync(dirname(other))]).toEqual(['mine', before]);
    expect(storedIds(path, wasmDriver)).toEqual(accepted);
  });
});
