import { readdirSync, readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { assert } from '../src/platform/assert.js';
import { runScript } from '../src/pool/fixtures/harness.js';
import { finishBundle, inOneFunction } from './bundle-output.js';
import { stripAssertionsPlugin } from './strip-assertions.js';

/** Node prints the line on which an uncaught error was made, and a line of carets as long. */
const LONGEST_LINE = 1000;

const bundles = readdirSync('dist')
  .filter((file) => /\.c?js$/.test(file))
  .map((file) => ({ file, text: readFileSync(`dist/${file}`, 'utf8') }));

test.each([
  ['import { a, b as c } from "node:os";', 'const { a, b: c } = process.getBuiltinModule("node:os");'],
  ['import * as fs from "node:fs/promises";', 'const fs = process.getBuiltinModule("node:fs/promises");'],
  [
    'import os, {\n  a\n} from "node:os";',
    'const os = process.getBuiltinModule("node:os"), {\n  a\n} = process.getBuiltinModule("node:os");',
  ],
  ['import { Cron } from "croner";', 'import { Cron } from "croner";'],
  ['var A = class _A { b = [_A, _Ab, c_A]; };', 'var A = class A { b = [A, _Ab, c_A]; };'],
])('%j is printed as %j', (printed, finished) => {
  expect(finishBundle(printed)).toBe(finished);
});

test('a bundle in one function exports the same values, and keeps its lines', async () => {
  const printed = '// a.ts\nvar a = 1;\nfunction b() {\n  return a;\n}\nexport {\n  a,\n  b\n};\n';
  const wrapped = inOneFunction(printed);
  const { a, b } = await import(`data:text/javascript;base64,${btoa(wrapped)}`);
  expect([a, b()]).toEqual([1, 1]);
  expect(wrapped.split('\n').slice(1, 5)).toEqual(printed.split('\n').slice(1, 5));
  expect(() => inOneFunction('export {\n  a2 as a\n};')).toThrow('list of names');
});

describe('assertions', () => {
  test('throw in tests', () => {
    assert(1, 'holds');
    expect(() => assert(0, 'the slot is free')).toThrow('An invariant of skua is broken: the slot is free');
  });

  test('are dropped from a build with their arguments, and nothing around them is', async () => {
    const entryPoints = ['scripts/fixtures/asserting.ts'];
    const { outputFiles } = await build({ entryPoints, bundle: true, write: false, plugins: [stripAssertionsPlugin] });
    expect(outputFiles[0].text).not.toMatch(/assert\(|invariant|dropped/);
    expect(outputFiles[0].text.match(/kept\w+/g)).toEqual(['keptElse', 'keptAfter']);
  });
});

describe.each(bundles)('dist/$file', ({ text }) => {
  test('holds no assertion', () => {
    expect(text.match(/.*(\bassert\d*\(|An invariant of skua|ASSERTION:).*/g)).toBeNull();
  });

  test('has no long line', () => {
    const long = text.split('\n').filter((line) => line.length > LONGEST_LINE);
    expect(long.map((line) => line.slice(0, 100))).toEqual([]);
  });
});

describe('an error that nobody catches prints its message and a short stack with real names', () => {
  test.concurrent.each([
    [
      'thrown by a task',
      `await createPool(tasks, { threads: 1 }).run('fail', 'card declined')`,
      /card declined[\s\S]*at [A-Z]\w{3,}\.\w{3,} \(skua\/worker\/main\.js:\d+:\d+\)/,
    ],
    [
      'from an option check',
      `createPool(tasks, { threads: -1 })`,
      /SkuaError: .*threads[\s\S]*at createPool \(.*dist.index\.js:\d+/,
    ],
    [
      'through require',
      `process.getBuiltinModule('node:module').createRequire(tasks)('skua').createPool(tasks, { threads: -1 })`,
      /SkuaError: .*threads[\s\S]*at new Pool \(.*dist.index\.cjs:\d+/,
    ],
    [
      'from the durable entry',
      `(await import('skua/durable')).nextRuns('61 * * * *')`,
      /SkuaError: .*minute[\s\S]*at [a-z]+Cron \(.*dist.durable\.js:\d+/,
    ],
  ])('%s', async (_, script, expected) => {
    const { stderr } = await runScript(script).catch((failure) => failure);
    expect(stderr).toMatch(expected);
    expect(stderr.length).toBeLessThan(3000);
  });
});
