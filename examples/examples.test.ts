import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decode } from 'fast-png';
import { afterAll, expect, test } from 'vitest';
import { runProgram } from '../src/toolkit/fixtures/run-program.js';

const folder = mkdtempSync(join(tmpdir(), 'skua-examples-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** Runs an example as a user would, on the built package. */
async function runExample(name, args) {
  const { status, stdout, stderr } = await runProgram('node_modules/.bin/tsx', [`examples/${name}/main.ts`, ...args]);
  expect(status, stderr).toBe(0);
  return stdout;
}

test('the merge sort agrees with the built-in sort, also when a worker is killed', async () => {
  expect(await runExample('merge-sort', ['400001'])).toContain('Sorted 400001 numbers correctly');
});

test('12 queens have the known number of solutions', async () => {
  expect(await runExample('n-queens', ['12'])).toContain('12 queens have 14200 solutions');
});

test('the Mandelbrot picture is a PNG, black inside the set, with every row painted', async () => {
  const file = join(folder, 'set.png');
  await runExample('mandelbrot', ['200', file]);
  const { width, height, data } = decode(readFileSync(file));
  const blueAt = (column, row) => data[(row * width + column) * 3 + 2];
  expect([width, height, blueAt(130, 75)]).toEqual([200, 150, 0]);
  for (let row = 0; row < height; row++) expect(blueAt(0, row)).toBeGreaterThan(0);
});

test('the word count splits no word and no character between two reads', async () => {
  const file = join(folder, 'words.txt');
  writeFileSync(file, `\ufeff${'Þrír skúmar, þrír.\r\n'.repeat(150_000)}end`);
  const output = await runExample('word-count', [file]);
  expect(output).toMatch(/300000 {2}þrír\n +150000 {2}skúmar\n +1 {2}end\n450001 words, 3 of them different/);
});

test('the HTTP server sheds load with 503, and cancels the work of clients that leave', async () => {
  const output = await runExample('http-server', []);
  expect(output).toContain('2 requests running and 4 waiting: 503');
  expect(output).toContain('gone away: 200 {"limit":100,"primes":25}');
});

test('a rendered page sends its shell before its data has come', async () => {
  expect(await runExample('streaming-render', [])).toBe(
    'First came the shell: <h1>tea</h1>\n' +
      'Then the reviews: <ul><li>The best tea in town</li><li>Goes well with milk &amp; honey</li></ul>\n',
  );
});

test('a build step resolves imports through the host, and reports one that is missing', async () => {
  expect((await runExample('import-graph', [])).trim().split('\n')).toEqual([
    '/index.js -> [/lib/greet.js, /lib/shout.js]',
    '/lib/greet.js -> [/lib/shout.js]',
    '/lib/shout.js -> []',
    '/broken.js imports ~/missing, which no plugin can find',
  ]);
});
