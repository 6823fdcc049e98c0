import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { fixturePath, startPiscina } from './fixtures/start.js';
import { preloadsIn } from './preloads.js';

test('--import is found in both spellings, and in NODE_OPTIONS first', () => {
  const nodeOptions = '--no-warnings  --import "./a \\"b\\".js" --import="./c d.js"';
  const found = preloadsIn(nodeOptions, ['--import', 'tsx', '--require', './e.js', '--import=./f.js']);
  expect(found).toEqual(['./a "b".js', './c d.js', 'tsx', './f.js']);
});

test('a thread runs the modules that --import names, packages included', async () => {
  const execArgv = ['--import', 'croner', '--import', pathToFileURL(fixturePath('preload.js')).href];
  expect(await startPiscina({ execArgv }).run('PRELOADED', { name: 'readEnv' })).toBe('yes');
});
