import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { fixturePath } from './fixtures/start.js';

const load = createRequire(import.meta.url);

test("the built entry has piscina's exports, and its class piscina's members", async () => {
  const names = (object) => new Set(Reflect.ownKeys(object));
  const [ours, theirs] = [load('skua/piscina'), load('piscina')];
  expect(names(ours)).toEqual(names(theirs));
  expect(names(ours.prototype)).toEqual(names(theirs.prototype));
  expect([ours.name, ours.version, ours.Piscina]).toEqual([theirs.name, theirs.version, ours]);
  expect(Object.keys(await import('skua/piscina')).sort()).toEqual(Object.keys(await import('piscina')).sort());
});

test.each([
  ['mjs', 'esm', "import Piscina from 'skua/piscina';"],
  ['cjs', 'cjs', "const Piscina = require('skua/piscina');"],
] as const)(
  'a minified .%s bundle runs a task, and exits without closing its pool',
  async (extension, format, head) => {
    const folder = await mkdtemp(join(tmpdir(), 'skua-piscina-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const outfile = join(folder, `main.${extension}`);
    const contents = `${head} new Piscina({ filename: process.argv[2], maxThreads: 1 }).run('done').then(console.log);`;
    const stdin = { contents, resolveDir: fixturePath('.') };
    await build({ stdin, outfile, format, bundle: true, minify: true, platform: 'node' });
    const { stdout } = await promisify(execFile)(process.execPath, [outfile, fixturePath('handlers.js')], {
      cwd: folder,
    });
    expect(stdout).toBe('done\n');
  },
);
