import { expect, test } from 'vitest';
import { createPool } from '../index.js';
import { preloadsIn } from './preloads.js';

test('--import is found in both spellings, and in NODE_OPTIONS first', () => {
  const nodeOptions = '--no-warnings  --import "./a \\"b\\".js" --import="./c d.js"';
  const found = preloadsIn(nodeOptions, ['--import', 'tsx', '--require', './e.js', '--import=./f.js']);
  expect(found).toEqual(['./a "b".js', './c d.js', 'tsx', './f.js']);
});

test('a worker runs the modules that --import names, before the task module', async () => {
  const execArgv = ['--import', 'data:text/javascript,globalThis.preloaded=1'];
  const module = 'data:text/javascript,const { preloaded } = globalThis; export const read = () => preloaded';
  await using pool = createPool(module, { threads: 1, execArgv });
  expect(await pool.run('read')).toBe(1);
});
