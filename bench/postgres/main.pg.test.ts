import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';

const bench = (...flags: string[]) =>
  promisify(execFile)(process.execPath, ['--import', 'tsx', 'bench/postgres/main.ts', ...flags]);

it('measures every figure and judges every target', async () => {
  const { stdout } = await bench('--smoke');
  expect(stdout.match(/ (met|missed) *$/gm)).toHaveLength(5);
  expect(stdout).not.toMatch(/NaN|undefined/);
});

it('does not let a smoke run into the docs', async () => {
  await expect(bench('--smoke', '--write-docs')).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Usage'),
  });
});
