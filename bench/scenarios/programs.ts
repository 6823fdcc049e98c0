import type { AnyTasks, Pool } from 'skua';
import { blankPicture } from '../../examples/mandelbrot/picture.js';
import { paintRows } from '../../examples/mandelbrot/tasks.js';
import { mergeSort, sharedNumbers } from '../../examples/merge-sort/sort.js';
import { countSerially, emptyBoard } from '../../examples/n-queens/board.js';
import { addCounts } from '../../examples/word-count/counts.js';
import { samplePassage } from '../../examples/word-count/sample.js';
import { countWords } from '../../examples/word-count/tasks.js';
import { formatCount } from '../../src/toolkit/figures.js';
import type { Plan } from '../plan.js';
import { plainFib } from '../tasks/skua-only.js';
import { type Case, checkEqual, fullOnly, type Scenario } from './scenario.js';

/** One computation, written both ways. The two must give equal results. */
interface Program<Tasks> {
  serial(): unknown;
  parallel(pool: Pool<Tasks>): Promise<unknown>;
}

/** The cases of a program: the plain code, and skua on one thread and on the plan's. */
function programCases<Tasks = AnyTasks>(plan: Plan, name: string, module: string, make: () => Program<Tasks>): Case[] {
  const caseFor = (label: string, threads?: number): Case => ({
    name: `${name}, ${label}`,
    contenders: [threads ? 'skua' : 'serial'],
    async measure(session) {
      const { program, expected } = await session.keep(async () => {
        const program = make();
        return { program, expected: await program.serial() };
      });
      const pool = threads ? await session.skua<Tasks>({ module, threads }) : undefined;
      const { mean } = await session.time({
        work: () => (pool ? program.parallel(pool) : program.serial()),
        check: (result) => checkEqual(result, expected),
      });
      return { time: mean };
    },
  });
  const threadCounts = [...new Set([1, plan.threads])];
  return [caseFor('plain'), ...threadCounts.map((threads) => caseFor(formatCount(threads, 'thread'), threads))];
}

export function forkJoin(plan: Plan): Scenario {
  return {
    name: 'fork',
    title: 'Fork and join',
    method: '`fib` forks one child and calls the other at every level, with no cut-off. The queens are the example.',
    contenders: ['skua', 'serial'],
    cases: [
      ...programCases(plan, 'fib(32)', 'bench/tasks/skua-only.js', () => ({
        serial: () => plainFib(32),
        parallel: (pool) => pool.run('fib', 32),
      })),
      ...programCases(plan, '14 queens', 'examples/n-queens/tasks.js', () => ({
        serial: () => countSerially(emptyBoard(14)),
        parallel: (pool) => pool.run('queens', emptyBoard(14)),
      })),
    ],
  };
}

function sorting(): Program<typeof import('../../examples/merge-sort/tasks.js')> {
  const numbers = sharedNumbers(1_000_000);
  for (let index = 0; index < numbers.length; index++) numbers[index] = Math.random();
  return { serial: () => numbers.slice().sort(), parallel: (pool) => mergeSort(pool, numbers) };
}

function painting(): Program<typeof import('../../examples/mandelbrot/tasks.js')> {
  const paint = async (painter: (range: Parameters<typeof paintRows>[0]) => unknown): Promise<Uint8Array> => {
    const picture = blankPicture(500);
    await painter({ start: 0, end: picture.height, input: picture });
    return picture.pixels;
  };
  return { serial: () => paint(paintRows), parallel: (pool) => paint((range) => pool.forRange('paintRows', range)) };
}

function counting(): Program<typeof import('../../examples/word-count/tasks.js')> {
  const lines = samplePassage(640_000).split('\n');
  return {
    serial: () => countWords(lines),
    parallel: (pool) => pool.reduce<'countWords'>('countWords', lines, addCounts),
  };
}

export function examples(plan: Plan): Scenario {
  const cases = [
    ...programCases(plan, 'sort 1M numbers', 'examples/merge-sort/tasks.js', sorting),
    ...programCases(plan, 'Mandelbrot', 'examples/mandelbrot/tasks.js', painting),
    ...programCases(plan, 'count 640k words', 'examples/word-count/tasks.js', counting),
  ];
  return {
    name: 'examples',
    title: 'The examples',
    method: 'The programs in `examples/`. The plain sort is `Float64Array.prototype.sort`.',
    contenders: ['skua', 'serial'],
    maxRounds: 3,
    cases: cases.map(fullOnly),
  };
}
