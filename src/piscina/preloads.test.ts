import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { fixturePath, startPiscina } from './fixtures/start.js';

test('a thread runs the modules that --import names, packages included', async () => {
  const execArgv = ['--import', 'croner', '--import', pathToFileURL(fixturePath('preload.js')).href];
  expect(await startPiscina({ execArgv }).run('PRELOADED', { name: 'readEnv' })).toBe('yes');
});
