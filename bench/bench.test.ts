import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { runProgram } from '../src/toolkit/fixtures/run-program.js';
import { CONTENDERS } from './contenders/index.js';
import { Session } from './measured/session.js';
import { parseOptions } from './options.js';
import { Load } from './real/load.js';
import { WORKLOADS } from './real/workloads.js';
import { writeDocs } from './report/docs.js';
import { readSetting } from './report/setting.js';
import { Results, summarize } from './results.js';
import { roundOrder } from './rounds.js';
import { echoCase } from './scenarios/payload.js';
import { judge } from './targets.js';
import * as realTasks from './tasks/real.js';

const folder = mkdtempSync(join(tmpdir(), 'skua-bench-'));
afterAll(() => rmSync(folder, { recursive: true }));

const { plan } = parseOptions(['--window', '1']);
const cell = (scenario, name, contender, rate) => ({ scenario, case: name, contender, metrics: summarize([{ rate }]) });
const noopCells = (skuaRate) => [
  cell('noop', 'no-op', 'skua', skuaRate),
  cell('noop', 'no-op', 'piscina', 10),
  cell('noop', 'no-op', 'tinypool-tuned', 100),
];
const realCells = (skuaRate) =>
  WORKLOADS.flatMap(({ name }) =>
    Object.entries({
      skua: { rate: skuaRate, mainCpu: 0.01 },
      'piscina-tuned': { rate: 1000, mainCpu: 0.05 },
      'tinypool-tuned': { rate: 900, mainCpu: 0.04 },
      serial: { rate: 2000 },
      'bare-threads': { rate: 4000 },
    }).map(([contender, figures]) => ({ scenario: 'real', case: name, contender, metrics: summarize([figures]) })),
  );

test('a filtered run measures, judges and draws', async () => {
  const filters = ['--only', 'noop', '--contenders', 'skua,tinypool-tuned', '--rounds', '1', '--window', '1'];
  filters.push('--other-build', '.');
  const { status, stdout, stderr } = await runProgram('node_modules/.bin/tsx', [
    'bench/main.ts',
    ...filters,
    '--out',
    folder,
  ]);
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(/no-op tasks\/s +tinypool-tuned +≥ 30× +[\d.]+× +(met|MISSED)/);
  expect(stdout).toMatch(/speed, noop: no-op +other-build +≥ 0.95× +[\d.]+× +(met|MISSED)/);
  const { cells } = JSON.parse(readFileSync(join(folder, 'results.json'), 'utf8'));
  expect(cells.map(({ contender, metrics }) => [contender, metrics.rate.median > 0])).toEqual([
    ['skua', true],
    ['other-build', true],
    ['tinypool-tuned', true],
  ]);
  expect(readFileSync(join(folder, 'throughput.svg'), 'utf8')).toContain('tinypool');
});

test('a pool that mixes up its results gets no figure', async () => {
  const start = async () => ({ run: async (_, input) => input ^ 1, close: async () => {} });
  const session = new Session({ ...CONTENDERS[0], start }, plan);
  await expect(echoCase('number', 8, (index) => index).measure(session)).rejects.toThrow('the result is wrong');
});

test.each(WORKLOADS)('"$name" passes its task\'s own results, and fails another caller\'s', async (workload) => {
  const tasks = { ...realTasks };
  const call = (task, input) => tasks[task](input);
  const load = new Load(workload, tasks, 1);
  expect((await load.run(call, 0)).rate).toBeGreaterThan(0);
  const other = workload.caller(7, tasks);
  await expect(load.run((task) => call(task, other.input()), 0)).rejects.toThrow('the result is wrong');
});

test('the means over real tasks are judged only when every task was measured', () => {
  const means = (cells) => judge(new Results(cells), plan).filter(({ figure }) => figure.includes('geometric mean'));
  expect(means(realCells(1900))).toMatchObject([
    { measured: '1.9×', met: false },
    { measured: '0.25×', met: true },
  ]);
  expect(means(realCells(1900).slice(5))).toEqual([]);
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
  cpSync('README.md', join(folder, 'README.md'));
  const on = (node) => ({ ...readSetting(plan, ['skua']), node });
  const echoCells = [cell('echo', 'small object', 'skua', 777), cell('echo', 'small object', 'piscina', 7)];

  writeDocs(folder, on('20.0.0'), [...noopCells(1100), ...echoCells]);
  writeDocs(folder, on('20.0.0'), noopCells(4400));
  writeDocs(folder, on('24.0.0'), noopCells(2200));
  writeDocs(folder, on('24.0.0'), realCells(3000));

  const text = readFileSync(page, 'utf8');
  expect(text).toContain('| no-op tasks/s | tinypool-tuned | ≥ 30× | 44×, met | 22×, **missed** |');
  expect(text).toContain('| small object echoed | piscina | ≥ 10× | 111×, met |  |');
  expect(text).toContain('| skua | 4.4k |');
  const realRow = '| Validate an order (zod) | 500 µs | 3× | 1.5× | 2× | 10 µs | 40 µs |';
  expect(text).toContain(realRow);
  expect(readFileSync(join(folder, 'README.md'), 'utf8')).toContain(realRow);
  expect(text).toContain('## When skua does not help');
  expect(existsSync(join(folder, 'docs/charts/throughput.svg'))).toBe(true);
});

test.each([
  [['--only', 'nop'], '--only has no "nop"'],
  [['--other-build', 'docs'], 'docs has no package.json'],
  [['--case', 'no such case'], 'no case matches'],
  [['--write-docs', '--contenders', 'skua'], 'only figures of one run compare'],
])('%j is refused', (args, message) => {
  expect(() => parseOptions(args)).toThrow(message);
});
