// This has a file of its own so that it runs beside the others: npm installs every tool, and builds the package again.
import { rm } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { afterAll, expect, test } from 'vitest';
import { install, JOB, REPOSITORY, run, scratchFolder } from './project.js';

const folder = scratchFolder();
afterAll(() => rm(folder, { recursive: true, force: true }));

test('the package installs from a git URL', async () => {
  await install('esm', folder, `git+${pathToFileURL(REPOSITORY).href}`);
  expect(JSON.parse(await run(folder, process.execPath, '--no-addons', 'main.js'))).toEqual(JOB);
});
