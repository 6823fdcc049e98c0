import { copyFileSync, existsSync, watch } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { it } from 'vitest';
import { scratchFiles } from '../src/durable/fixtures/scratch.js';
import { Database } from '../src/durable/store/sqlite/database.js';
import type { StoreUnderTest } from './durable/lives.js';
import { expectSurvival, kills } from './durable/survival.js';

const wasmDriver = createRequire(import.meta.url).resolve('node-sqlite3-wasm');
const newFile = scratchFiles();

function newStore(): StoreUnderTest {
  const [store, path] = [newFile(), newFile()];
  return {
    location: store,
    args: [store],
    whenOpening: (callback, signal) => watch(dirname(store), { signal }).once('change', callback),

    /** Opening the file would recover it, so this reads a copy. */
    async read() {
      if (!existsSync(store)) return [];
      for (const suffix of ['', '-wal']) if (existsSync(store + suffix)) copyFileSync(store + suffix, path + suffix);
      const database = new Database({ path, create: false, wasmDriver }, true);
      const ask = (method, ...args) => database.answer([{ number: 1, method, args }]).replies[0].value;
      const runs = ask('list', { kinds: ['job', 'workflow'], order: 'oldest', limit: 10_000 }).map((run) => ({
        ...run,
        events: ask('events', run.id, 0, 10_000),
      }));
      database.close();
      return runs;
    },
  };
}

it('survives SIGKILL at random points: nothing accepted is lost, no result changes, no recorded step runs again', async () => {
  await expectSurvival({ newStore, newFile, kills });
}, 0);
