/** Builds the pool's source, on the simulated platform, into one script that plays scenarios. */
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { compileFunction } from 'node:vm';
import { build, type Plugin } from 'esbuild';
import type { Verdict } from '../checks/record.js';
import type { Scenario } from '../scenario.js';
import { rewrite } from './rewrite.js';

const HOME = fileURLToPath(new URL('..', import.meta.url));
export const ROOT = resolve(HOME, '../..');

/** The modules that the pool gets a stand-in for. Each stand-in passes on whatever it does not replace. */
const STAND_INS: Record<string, string> = {
  'src/platform/clock.js': 'node/clock.ts',
  'src/platform/cores.js': 'node/cores.ts',
  'src/platform/threads.js': 'node/threads.ts',
  'src/protocol/memory/layout.js': 'node/small-memory.ts',
};

/** Constants that are made small. A run then fills these tables too, and does not have to clear megabytes for them. */
const SMALL_SIZES: Record<string, [name: string, size: number]> = {
  'src/protocol/queue/pipe.ts': ['CAPACITY', 2048],
  'src/protocol/memory/task-names.ts': ['NAME_TABLE_UNITS', 1024],
  'src/codec/shape-table.ts': ['SHAPE_TABLE_BYTES', 2048],
};

/** The codec keeps the value that it is working on in module variables, which all simulated threads share. */
const PLAIN = /^(src\/(codec(?!\/channel\.ts)|options)|properties\/simulator\/(machine|checks))\//;

/** Gives the text to build in place of a file's own. The path is from the root, with forward slashes. */
export type Edit = (file: string, source: string) => string;

export type Play = (scenario: Scenario) => Verdict;

/** Each call gives a fresh copy of the pool's modules, since a run that fails may leave their state broken. */
export type Simulator = () => Play;

const fromRoot = (path: string): string => relative(ROOT, path).replaceAll(sep, '/');

export function editing(edit: Edit): Plugin {
  return {
    name: 'edit',
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
        contents: edit(fromRoot(path), await readFile(path, 'utf8')),
        loader: 'ts',
      })),
  };
}

function withSmallSizes(file: string, source: string): string {
  if (!(file in SMALL_SIZES)) return source;
  const [name, size] = SMALL_SIZES[file];
  const declaration = new RegExp(`const ${name} = .*;`);
  if (!declaration.test(source)) throw new Error(`The simulator needs the constant ${name} in ${file}`);
  return source.replace(declaration, `const ${name} = ${size};`);
}

const standIns: Plugin = {
  name: 'stand-ins',
  setup(bundler) {
    bundler.onResolve({ filter: /\/coroutines\.js$/ }, () => ({ path: 'coroutines', external: true }));
    bundler.onResolve({ filter: /\/(clock|cores|threads|layout)\.js$/ }, ({ path, resolveDir }) => {
      const standIn = STAND_INS[fromRoot(resolve(resolveDir, path))];
      return standIn && fromRoot(resolveDir).startsWith('src/') ? { path: join(HOME, standIn) } : undefined;
    });
    bundler.onResolve({ filter: /^node:async_hooks$/ }, () => ({ path: join(HOME, 'node/async-hooks.ts') }));
    // A simulated thread calls `runWorker` itself, and has no use for the script.
    bundler.onResolve({ filter: /^thread:/ }, ({ path }) => ({ path, namespace: 'thread' }));
    bundler.onLoad({ filter: /./, namespace: 'thread' }, () => ({ contents: '', loader: 'text' }));
  },
};

export async function buildSimulator(edit: Edit = (_, source) => source): Promise<Simulator> {
  const common = { absWorkingDir: ROOT, bundle: true, write: false, platform: 'node', logLevel: 'silent' } as const;
  const [coroutines, pool] = await Promise.all([
    build({ ...common, entryPoints: [join(HOME, 'machine/coroutines.ts')], format: 'iife', globalName: '$coroutines' }),
    build({
      ...common,
      entryPoints: [join(HOME, 'program/play.ts')],
      inject: [join(HOME, 'node/globals.ts')],
      supported: { 'async-await': false, 'async-generator': false, 'for-await': false, 'optional-chain': false },
      plugins: [standIns, editing((file, source) => withSmallSizes(file, edit(file, source)))],
    }),
  ]);
  // esbuild injects nothing into its own helpers, which are what drives an async function.
  const bundle = pool.outputFiles[0].text.replace(/\bPromise(?=[.(])/g, 'SimulatedPromise');
  const script = `const $coroutines = (() => { ${coroutines.outputFiles[0].text} return { ...$coroutines }; })();
    const require = (name) => (name === 'coroutines' ? $coroutines : requireBuiltIn(name));
    (() => { ${rewrite(bundle, (file) => PLAIN.test(file))} })();`;
  const load = compileFunction(script, ['module', 'requireBuiltIn'], { filename: 'simulator' });
  return () => {
    const module = { exports: {} as { play: Play } };
    load(module, createRequire(import.meta.url));
    return module.exports.play;
  };
}
