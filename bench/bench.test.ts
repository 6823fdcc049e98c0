import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { runProgram } from '../src/toolkit/fixtures/run-program.js';
import { CONTENDERS } from './contenders/index.js';
import { Session } from './measured/session.js';
import { parseOptions } from './options.js';
import { writeDocs } from './report/docs.js';
import { readSetting } from './report/setting.js';
import { Results, summarize } from './results.js';
import { roundOrder } from './rounds.js';
import { echoCase } from './scenarios/payload.js';
import { judge } from './targets.js';

const folder = mkdtempSync(join(tmpdir(), 'skua-bench-'));
afterAll(() => rmSync(folder, { recursive: true }));

const { plan } = parseOptions(['--window', '1']);
const cell = (scenario, name, contender, rate) => ({ scenario, case: name, contender, metrics: summarize([{ rate }]) });
const noopCells = (skuaRate) => [
  cell('noop', 'no-op', 'skua', skuaRate),
  cell('noop', 'no-op', 'piscina', 10),
  cell('noop', 'no-op', 'tinypool-tuned', 100),
];

test('a filtered run measures, judges and draws', async () => {
  const filters = ['--only', 'noop', '--contenders', 'skua,tinypool-tuned', '--rounds', '1', '--window', '1'];
  const { status, stdout, stderr } = await runProgram('node_modules/.bin/tsx', [
    'bench/main.ts',
    ...filters,
    '--out',
    folder,
  ]);
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(/no-op tasks\/s +tinypool-tuned +≥ 30× +[\d.]+× +(met|MISSED)/);
  const { cells } = JSON.parse(readFileSync(join(folder, 'results.json'), 'utf8'));
  expect(cells.map(({ contender, metrics }) => [contender, metrics.rate.median > 0])).toEqual([
    ['skua', true],
    ['tinypool-tuned', true],
  ]);
  expect(readFileSync(join(folder, 'throughput.svg'), 'utf8')).toContain('tinypool');
});

test('a pool that mixes up its results gets no figure', async () => {
  const start = async () => ({ run: async (_, input) => input ^ 1, close: async () => {} });
  const session = new Session({ ...CONTENDERS[0], start }, plan);
  await expect(echoCase('number', 8, (index) => index).measure(session)).rejects.toThrow('the result is wrong');
});

test('a target is held against the best peer, and is left out if it was not measured', () => {
  expect(judge(new Results(noopCells(3000)), plan)).toMatchObject([{ against: 'tinypool-tuned', met: true }]);
  expect(judge(new Results(noopCells(2999)), plan)).toMatchObject([{ value: 29.99, met: false }]);
  expect(judge(new Results(noopCells(3000).slice(0, 1)), plan)).toEqual([]);
});

test('a scenario that the quick run leaves out is measured when it is named', () => {
  const namesOf = (args) => parseOptions(args).scenarios.map(({ name }) => name);
  expect(namesOf([])).not.toContain('memory');
  expect(namesOf(['--only', 'memory'])).toEqual(['memory']);
});

test('rounds alternate', () => {
  expect([0, 1, 2, 3].map((round) => roundOrder([...'abc'], round).join(''))).toEqual(['abc', 'cba', 'bca', 'acb']);
});

test('writing the docs replaces the scenarios that were measured, for that version of Node only', () => {
  const page = join(folder, 'docs/performance.md');
  mkdirSync(join(folder, 'docs'));
  cpSync('docs/performance.md', page);
  const on = (node) => ({ ...readSetting(plan, ['skua']), node });
  const echoCells = [cell('echo', 'small object', 'skua', 777), cell('echo', 'small object', 'piscina', 7)];

  writeDocs(folder, on('20.0.0'), [...noopCells(1100), ...echoCells]);
  writeDocs(folder, on('20.0.0'), noopCells(4400));
  writeDocs(folder, on('24.0.0'), noopCells(2200));

  const text = readFileSync(page, 'utf8');
  expect(text).toContain('| no-op tasks/s | tinypool-tuned | ≥ 30× | 44×, met | 22×, **missed** |');
  expect(text).toContain('| small object echoed | piscina | ≥ 10× | 111×, met |  |');
  expect(text).toContain('| skua | 4.4k |');
  expect(text).toContain('## When skua does not help');
  expect(existsSync(join(folder, 'docs/charts/throughput.svg'))).toBe(true);
});

test.each([
  [['--only', 'nop'], '--only has no "nop"'],
  [['--case', 'no such case'], 'no case matches'],
  [['--write-docs', '--contenders', 'skua'], 'only figures of one run compare'],
])('%j is refused', (args, message) => {
  expect(() => parseOptions(args)).toThrow(message);
});
