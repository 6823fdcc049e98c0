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
import { writeDocs, writeStoreDocs } from './report/docs.js';
import { describeRepeats } from './report/figures.js';
import { record } from './report/record.js';
import { readSetting } from './report/setting.js';
import { Results, summarize } from './results.js';
import { finalistsOf, roundOrder } from './rounds.js';
import { echoCase } from './scenarios/payload.js';
import { RECORDED } from './selections.js';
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
    { measured: '0.475×', against: 'bare-threads' },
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

test('the fastest peers, and the lightest on the main thread, go on after the first round', () => {
  const cells = Object.entries({
    skua: { rate: 9, mainCpu: 1 },
    piscina: { rate: 1, mainCpu: 2 },
    tinypool: { rate: 3, mainCpu: 5 },
    poolifier: { rate: 2, mainCpu: 5 },
    workerpool: { rate: 4, mainCpu: 5 },
  }).map(([contender, figures]) => ({ scenario: 'real', case: 'a', contender, metrics: summarize([figures]) }));
  expect(finalistsOf(cells, 2)).toEqual(['workerpool', 'tinypool', 'piscina']);
});

test('a run of several passes says how far its ratios repeat', () => {
  const twice = (scenario, name, contender, first, second) => ({
    ...cell(scenario, name, contender, 0),
    metrics: summarize([{ rate: first }], [{ rate: second }]),
  });
  const cells = [
    twice('noop', 'no-op', 'skua', 300, 630),
    twice('noop', 'no-op', 'piscina', 10, 20),
    twice('echo', 'small object', 'skua', 100, 125),
    twice('echo', 'small object', 'piscina', 10, 10),
  ];
  expect(describeRepeats(new Results(cells))).toEqual([
    'Of 2 other ratios, 1 repeated within 10% between passes. The median gap was 15%, and the widest 25% ("Small objects a second").',
  ]);
  expect(describeRepeats(new Results(noopCells(1)))).toEqual([]);
});

test('a recording and a comparison find every case that they name', () => {
  const casesOf = (args) =>
    Object.fromEntries(parseOptions(args).scenarios.map(({ name, cases }) => [name, cases.map((it) => it.name)]));
  const recorded = casesOf(['--record']);
  for (const [name, { cases }] of Object.entries(RECORDED)) expect(recorded[name]).toEqual(cases ?? expect.any(Array));
  expect(Object.values(casesOf(['--compare', '.'])).flat()).toHaveLength(6);
});

function projectCopy(name, paths) {
  const root = join(folder, name);
  mkdirSync(join(root, 'docs'), { recursive: true });
  for (const path of paths) cpSync(path, join(root, path), { recursive: true });
  return root;
}

test('recording replaces the scenarios that were measured, for that version of Node only', () => {
  const root = projectCopy('fresh', ['README.md']);
  const recordOn = (node, cells) =>
    record(join(root, 'bench/recorded'), { ...readSetting(plan, ['skua']), node }, cells);
  recordOn('20.0.0', [
    ...noopCells(1100),
    cell('echo', 'small object', 'skua', 777),
    cell('echo', 'small object', 'piscina', 7),
  ]);
  recordOn('20.0.0', noopCells(4400));
  recordOn('24.0.0', noopCells(2200));
  recordOn('24.0.0', realCells(3000));
  writeDocs(root);

  const text = readFileSync(join(root, 'docs/figures.md'), 'utf8');
  expect(text).toContain('| No-op calls a second | 4.4k | 100 | 44× | 2.2k | 100 | 22× |');
  expect(text).toContain('| Small objects a second | 777 | 7 | 111× |  |  |  |');
  const realRow = '| Validate an order (zod) | 500 µs | 3× | 1.5× | 2× | 10 µs | 40 µs |';
  expect(text).toContain(realRow);
  expect(readFileSync(join(root, 'README.md'), 'utf8')).toContain(realRow);
  expect(existsSync(join(root, 'docs/charts/throughput.svg'))).toBe(true);
});

test("a store's figures replace its earlier ones, and outlast every other recording", () => {
  const root = projectCopy('stores', ['README.md', 'bench/recorded']);
  const figures = (rate) => ({
    setting: 'On two cores.',
    tables: [
      {
        table: {
          rows: [
            ['Measured', 'Figure'],
            ['Jobs', rate],
          ],
          textColumns: 1,
        },
      },
    ],
  });
  writeStoreDocs(root, 'durable', figures('1/s'));
  writeStoreDocs(root, 'durable', figures('2/s'));
  writeStoreDocs(root, 'postgres', figures('3/s'));
  writeDocs(root);

  const text = readFileSync(join(root, 'docs/figures.md'), 'utf8');
  expect(text.match(/^(## Durable .*|\| Jobs \|.*)$/gm)).toEqual([
    '## Durable work on SQLite',
    '| Jobs | 2/s |',
    '## Durable work on PostgreSQL',
    '| Jobs | 3/s |',
  ]);
});

test('the figures in the docs are the recorded ones', () => {
  const root = projectCopy('current', ['README.md', 'bench/recorded']);
  writeDocs(root);
  for (const page of ['README.md', 'docs/figures.md'])
    expect(readFileSync(page, 'utf8')).toBe(readFileSync(join(root, page), 'utf8'));
});

test.each([
  [['--only', 'nop'], '--only has no "nop"'],
  [['--other-build', 'docs'], 'docs has no package.json'],
  [['--case', 'no such case'], 'no case matches'],
  [['--record', '--contenders', 'skua'], 'only figures of one run compare'],
])('%j is refused', (args, message) => {
  expect(() => parseOptions(args)).toThrow(message);
});
