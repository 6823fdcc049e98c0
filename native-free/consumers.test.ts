import { copyFile, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { packCompanion } from './piscina/pack/companion.js';
import { install, JOB, lend, NODES, REPOSITORY, run, scratchFolder, withVersions } from './project.js';

const root = scratchFolder();
const nodes = withVersions(NODES);
const at = (name) => join(root, name);
const tool = (name) => join(REPOSITORY, 'node_modules', '.bin', name);
const report = async (folder, node, ...args) => JSON.parse(await run(folder, node, '--no-addons', ...args));

const TYPED_JOB = { area: 12, thrownAt: 'tasks.ts:36' };
const tarball = inject('tarball');
let companion = '';

beforeAll(async () => {
  const projects = [
    ...['esm', 'commonjs', 'typescript', 'bundled', 'launch', 'released'].map((name) => [name, name]),
    ['typescript', 'stripped'],
  ];
  await Promise.all(projects.map(([name, folder]) => install(name, at(folder), '--ignore-scripts', tarball)));
  companion = at(await packCompanion(root));
  await install('aliased', at('aliased'), `piscina@file:${companion}`);
  await lend(at('aliased'), '@types/node');
  await run(at('aliased'), tool('tsc'));
  await lend(at('typescript'), 'tsx', 'vitest', '@types/node');
  await lend(at('bundled'), 'esbuild', 'webpack', 'vite');
  await run(at('typescript'), tool('tsc'));
});

afterAll(() => rm(root, { recursive: true, force: true }));

describe('the package', () => {
  test('installs no native addon, and none of its optional peers', async () => {
    const files = await readdir(at('esm/node_modules'), { recursive: true });
    expect(files.filter((file) => /\.node$|binding\.gyp$/.test(file))).toEqual([]);
    const packages = (await readdir(at('esm/node_modules'))).filter((name) => !name.startsWith('.'));
    expect(packages).toEqual([
      'ansi-regex',
      'croner',
      'get-east-asian-width',
      'node-sqlite3-wasm',
      'skua',
      'string-width',
      'strip-ansi',
    ]);
  });

  test('has a core entry that needs only Node', async () => {
    const core = await readFile(at('esm/node_modules/skua/dist/index.js'), 'utf8');
    const loads = /(?:\bfrom |^import |\b(?:require|getBuiltinModule)\()"([^"]+)"[;)]/gm;
    const imported = [...core.matchAll(loads)].map(([, specifier]) => specifier);
    expect(imported).toContain('node:worker_threads');
    expect(imported.filter((specifier) => !specifier.startsWith('node:'))).toEqual([]);
  });

  test("keeps the store's contract out of its declarations", async () => {
    const dist = at('esm/node_modules/skua/dist');
    const files = (await readdir(dist)).filter((file) => /\.d\.c?ts$/.test(file));
    const declared = (await Promise.all(files.map((file) => readFile(join(dist, file), 'utf8')))).join('\n');
    expect(declared).toContain('interface StoreSource ');
    expect(declared.match(/\binterface (?:Store|Run|NewRun|Claim|Ack|Summary)\b/g)).toBeNull();
  });

  test('passes publint, as does skua-piscina', async () => {
    for (const packed of [tarball, companion]) {
      expect(await run(root, tool('publint'), 'run', '--strict', packed)).toContain('All good');
    }
  });

  test('passes arethetypeswrong, as does skua-piscina', async () => {
    for (const packed of [tarball, companion]) {
      expect(await run(root, tool('attw'), packed)).toContain('No problems found');
    }
  });

  test('has types for every released name and call, as an ES module and as CommonJS', async () => {
    await lend(at('released'), '@types/node');
    for (const name of ['names', 'calls']) await copyFile(at(`released/${name}.ts`), at(`released/${name}-cjs.cts`));
    expect(await run(at('released'), tool('tsc'))).toBe('');
  });

  test('has a command', async () => {
    expect(await run(at('esm'), at('esm/node_modules/.bin/skua'), '--help')).toContain('bench');
  });
});

describe.each(nodes)('on Node $version', ({ node, version }) => {
  test.each(['esm', 'commonjs'])('the %s project runs its job without addons', async (name) => {
    expect(await report(at(name), node, 'main.js')).toEqual(JOB);
  });

  test.each(['main.mjs', 'main.cjs'])('%s, written for piscina, runs on skua-piscina under that name', async (file) => {
    expect(await report(at('aliased'), node, `out/${file}`)).toEqual({ bytes: [7, 7, 7], installed: 'skua-piscina' });
  });

  test('TypeScript compiled by tsc points at its source', async () => {
    expect(await report(at('typescript'), node, '--enable-source-maps', 'out/main.js')).toEqual(TYPED_JOB);
  });

  test('TypeScript runs under tsx', async () => {
    expect(await report(at('typescript'), node, 'node_modules/tsx/dist/cli.mjs', 'main.ts')).toEqual(TYPED_JOB);
    expect(await report(at('typescript'), node, '--import', 'tsx', 'main.ts')).toEqual(TYPED_JOB);
  });

  test('TypeScript runs under vitest', async () => {
    const output = await run(
      at('typescript'),
      node,
      'node_modules/vitest/vitest.mjs',
      'run',
      '--reporter=json',
      'pool.spec.ts',
    );
    expect(JSON.parse(output)).toMatchObject({ numPassedTests: 1, success: true });
  });

  if (version.startsWith('20.')) {
    test('TypeScript without tsx says what to install', async () => {
      const script =
        "require('skua').createPool('./tasks.ts').run('name').catch((error) => console.log(error.message))";
      expect(await run(at('stripped'), node, '-e', script)).toContain('npm install --save-dev tsx');
    });
  } else {
    test("TypeScript runs with Node's own type stripping", async () => {
      expect(await report(at('stripped'), node, 'main.ts')).toEqual(TYPED_JOB);
    });
  }

  test.each([
    ['by -e', ['-e', "import('./job.js').then(({ job }) => job()).then(console.log)"]],
    [
      'by --input-type=module',
      ['--input-type=module', '-e', "import { job } from './job.js'; console.log(await job())"],
    ],
    [
      'by --input-type=commonjs',
      ['--input-type=commonjs', '-e', "import('./job.js').then(({ job }) => job()).then(console.log)"],
    ],
    ['with --expose-gc', ['--expose-gc', 'two-copies.js']],
    ['without code generation', ['--disallow-code-generation-from-strings', 'two-copies.js']],
    ['inside a worker thread', ['in-worker.js']],
    ['in a cluster child', ['in-cluster.js']],
    ['beside another pool and another copy', ['two-copies.js']],
  ])('a pool starts %s', async (_, args) => {
    expect(await report(at('launch'), node, ...args)).toBe(42);
  });

  test('a pool starts under node --test', async () => {
    expect(await run(at('launch'), node, '--test', '--test-reporter=tap', 'under-test.js')).toContain('# pass 1');
  });
});

describe.each(['esbuild', 'webpack', 'vite'])('bundled by %s', (bundler) => {
  test.each([
    ['esm', 'mjs'],
    ['cjs', 'cjs'],
  ])('as %s, it runs with no node_modules', async (format, extension) => {
    const folder = at(`${bundler}-${format}`);
    await run(at('bundled'), process.execPath, 'build.js', bundler, format, folder);
    expect((await readdir(folder)).sort()).toEqual([`main.${extension}`, `tasks.${extension}`]);
    for (const { node } of nodes) {
      expect(await report(folder, node, `main.${extension}`)).toEqual({ squares: [1, 4, 9], piscina: 10 });
    }
  });
});
