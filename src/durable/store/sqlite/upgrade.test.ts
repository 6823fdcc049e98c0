import * as fs from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { filePool, testApp } from '../../fixtures/harness.js';
import { scratchFiles } from '../../fixtures/scratch.js';
import { attach } from '../../index.js';
import { Database } from './database.js';
import { ownDriver } from './fixtures/files.js';
import { tryLock } from './lock.js';
import { SCHEMA_VERSION } from './schema.js';
import { frameOf, MAX_CALL_BYTES } from './wire.js';

const newFile = scratchFiles();
const pool = filePool({ threads: 1 });
const versionInHeader = (path) => fs.readFileSync(path).readUInt32BE(60);

/** The first release wrote these files, and was killed while two jobs and a step ran. They are never made again. */
function killedStore() {
  const path = newFile();
  for (const suffix of ['', '-wal']) {
    const packed = fs.readFileSync(new URL(`./fixtures/killed-version-1.db${suffix}.gz`, import.meta.url));
    fs.writeFileSync(path + suffix, gunzipSync(packed));
  }
  fs.mkdirSync(`${path}.lock`);
  return path;
}

describe('a store of the first release', () => {
  it('goes on with the work that was running when its app was killed', async () => {
    // The recorded first step was `double` of 21.
    const flow = async (_, wf) => [await wf.step('first', 'double', 0), await wf.step('second', 'identify')];
    const app = await testApp({
      pool,
      store: killedStore(),
      workflows: { flow },
      retentionMs: Number.POSITIVE_INFINITY,
    });
    const ids = Object.fromEntries((await app.list()).map(({ key, id }) => [key, id]));
    expect(await app.enqueue('double', 5, { key: 'done' })).toEqual({ id: ids.done, duplicate: true });
    expect(await app.result(ids.running)).toMatchObject({ key: 'running' });
    expect(await app.result(ids.instance)).toMatchObject([42, { key: `${ids.instance}/1:second` }]);
    await expect(app.result(ids.once)).rejects.toMatchObject({ code: 'SKUA_DEAD_LETTER' });
    expect(await app.stats()).toMatchObject({ queued: 0, running: 0, deadLetters: 1 });
  });

  // That release reads the header and refuses a newer version before it opens the file or touches anything beside it.
  it('has the new version in its header from the moment that it is open', () => {
    const path = killedStore();
    expect(versionInHeader(path)).toBe(1);
    const database = new Database({ path, create: false, wasmDriver: ownDriver }, true);
    expect(versionInHeader(path)).toBe(SCHEMA_VERSION);
    database.close();
  });

  it('is left as it is while an app of that release has it', async () => {
    const path = killedStore();
    const greet = (socket) => socket.write(frameOf('skua store protocol 1', MAX_CALL_BYTES));
    const { lock } = await tryLock(path, 'app', greet);
    onTestFinished(() => lock.release());
    await expect(attach(path)).rejects.toMatchObject({ code: 'SKUA_STORE_VERSION' });
    await expect(testApp({ store: path })).rejects.toMatchObject({
      code: 'SKUA_STORE_LOCKED',
      message: expect.stringContaining('attach()'),
    });
    expect(versionInHeader(path)).toBe(1);
  });
});
