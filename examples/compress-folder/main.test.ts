import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { runProgram } from '../../src/toolkit/fixtures/run-program.js';
import { audit } from './audit.js';

const folder = mkdtempSync(join(tmpdir(), 'skua föl der '));
afterAll(() => rmSync(folder, { recursive: true }));

// Without `prebuild:job`, which would rebuild the package under the other tests.
const start = (path) => runProgram('npm', ['start', '--ignore-scripts', '--', path]);

test('the main job kills workers, and still gets every result of the serial run once', async () => {
  mkdirSync(join(folder, 'deep/er'), { recursive: true });
  for (let index = 0; index < 100; index++) writeFileSync(join(folder, `deep/er/é ${index}`), randomBytes(50_000));
  writeFileSync(join(folder, 'large'), Buffer.alloc(2_500_000, 'skua'));
  writeFileSync(join(folder, 'empty'), '');
  symlinkSync(folder, join(folder, 'loop'));

  const { status, stdout, stderr } = await start(folder);
  expect(status, stdout + stderr).toBe(0);
  expect(stdout.match(/^> skua@.*/gm)).toHaveLength(1);
  expect(stdout).toContain('102 files, 7.5 MB\nLinks and special files left out: 1');
  expect(stdout).toMatch(/kills +[1-4]\nredeliveries +\d+\nlost +0\ndouble-acked +0\nwrong results +0\n/);
});

test('a missing folder is named', async () => {
  const { status, stderr } = await start(join(folder, 'missing'));
  expect(stderr).toContain('missing: there is no such folder');
  expect(status).toBe(2);
});

test('the audit sees a loss, a second ack and a wrong result, although the counts add up', () => {
  const parts = ['a', 'b', 'c'].map((path) => ({ path, start: 0, length: 1 }));
  const expected = parts.map(({ path }) => ({ bytes: 1, sha256: path }));
  const results = [{ itemId: 1, outcome: expected[0] }, undefined, { itemId: 3, outcome: expected[1] }];
  const acks = new Map([
    [1, 2],
    [3, 1],
  ]);
  expect(audit(parts, expected, results, acks)).toEqual({ lost: 1, doubleAcked: 1, different: [parts[2]] });
});
