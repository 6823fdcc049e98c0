import type { Pool } from 'skua';
import type * as skuaTasks from '../tasks/skua-only.js';
import { BATCH, type Case, checkEach, listOf, type Scenario } from './scenario.js';

function callCase(
  name: string,
  call: (pool: Pool<typeof skuaTasks>, index: number) => Promise<unknown>,
  expected: (index: number) => unknown = () => undefined,
): Case {
  return {
    name,
    async measure(session) {
      const pool = await session.skua<typeof skuaTasks>({ module: 'bench/tasks/skua-only.js' });
      const indices = listOf(BATCH, (index) => index);
      const rate = await session.rate(BATCH, {
        work: () => Promise.all(indices.map((index) => call(pool, index))),
        check: (results) => checkEach(results, BATCH, expected),
      });
      return { rate };
    },
  };
}

export const taskFunctions: Scenario = {
  name: 'functions',
  title: 'Tasks as functions',
  method:
    'Calls a second through `run`, `pool.tasks` and `pool.with`. Up to one number or two small integers fit in a slot; other arguments are encoded as an array.',
  contenders: ['skua'],
  maxRounds: 3,
  cases: [
    callCase('run', (pool) => pool.run('noop')),
    callCase('tasks, no argument', (pool) => pool.tasks.noop()),
    callCase(
      'tasks, two integers',
      (pool, index) => pool.tasks.add(index, 2),
      (index) => index + 2,
    ),
    callCase(
      'tasks, two fractions',
      (pool, index) => pool.tasks.add(index + 0.5, 0.5),
      (index) => index + 1,
    ),
    callCase('run with an option', (pool) => pool.run('noop', undefined, { maxAttempts: 2 })),
    callCase('with an option', (pool) => pool.with({ maxAttempts: 2 }).noop()),
  ],
};
