import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createPool } from '../index.js';
import { folderWith } from '../pool/fixtures/harness.js';
import { preloadsIn } from './preloads.js';

test('--import is found in both spellings, and in NODE_OPTIONS first', () => {
  const nodeOptions = '--no-warnings  --import "./a \\"b\\".js" --import="./c d.js"';
  const found = preloadsIn(nodeOptions, ['--import', 'tsx', '--require', './e.js', '--import=./f.js']);
  expect(found).toEqual(['./a "b".js', './c d.js', 'tsx', './f.js']);
});

test.each([
  [{ nodeOptions: { import: './a.js' } }, ['./a.js']],
  [{ nodeOptions: { import: ['./a.js', './b.js'] } }, ['./a.js', './b.js']],
  [{ testRunner: {} }, []],
  [
    {
      configs: [
        { nodeVersion: 1, config: { nodeOptions: { import: './old.js' } } },
        { nodeVersion: Number.parseInt(process.versions.node, 10), config: { nodeOptions: { import: './a.js' } } },
      ],
    },
    ['./a.js'],
  ],
])('the configuration file %j names %j, unless NODE_OPTIONS is set', (config, named) => {
  const path = join(folderWith({ 'node.json': JSON.stringify(config) }), 'node.json');
  const execArgv = ['--import=./last.js', `--experimental-config-file=${path}`];
  expect(preloadsIn(undefined, execArgv)).toEqual([...named, './last.js']);
  expect(preloadsIn('--no-warnings', execArgv)).toEqual(['./last.js']);
});

test('a worker loads its tasks under a preload whose CommonJS compiler cannot import, as a compile cache has', async () => {
  const folder = folderWith({
    'cache.cjs': `const Module = require('node:module');
      Module.prototype._compile = function (source, filename) {
        return require('node:vm').runInThisContext(Module.wrap(source), { filename })(this.exports, require, this);
      };`,
  });
  const execArgv = ['--require', join(folder, 'cache.cjs')];
  await using pool = createPool('data:text/javascript,export const one = () => 1', { threads: 1, execArgv });
  expect(await pool.run('one')).toBe(1);
});

test('a worker runs the modules that --import names, before the task module', async () => {
  const execArgv = ['--import', 'data:text/javascript,globalThis.preloaded=1'];
  const module = 'data:text/javascript,const { preloaded } = globalThis; export const read = () => preloaded';
  await using pool = createPool(module, { threads: 1, execArgv });
  expect(await pool.run('read')).toBe(1);
});
