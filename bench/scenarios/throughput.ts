import type { RunOptions } from 'skua';
import { formatCount, formatDuration } from '../../src/toolkit/figures.js';
import { defaultThreadCounts } from '../../src/toolkit/thread-counts.js';
import { runAll } from '../contenders/driver.js';
import { POOLS, TUNED_PEERS } from '../contenders/index.js';
import { startCpuMeter } from '../measured/meters.js';
import type { Session } from '../measured/session.js';
import type { Plan } from '../plan.js';
import { compute } from '../tasks/common.js';
import { echoCase } from './payload.js';
import { BATCH, type Case, checkEach, type Figures, listOf, type Scenario } from './scenario.js';

/** Long tasks come in batches that give each thread about this much work. */
const BATCH_MS = 40;

export const noopCase: Case = {
  name: 'no-op',
  async measure(session) {
    const driver = await session.driver();
    const inputs = listOf(BATCH, () => undefined);
    const rate = await session.rate(BATCH, {
      work: () => runAll(driver, 'noop', inputs),
      check: (results) => checkEach(results, BATCH, () => undefined),
      windows: 2,
    });
    return { rate };
  },
};

export const noop: Scenario = {
  name: 'noop',
  title: 'No-op tasks',
  method: 'Tasks a second, with a promise for each, in batches of 2,000: the cost of the pool and nothing else.',
  contenders: POOLS,
  cases: [noopCase],
};

/** `prepare` makes, for each batch and outside the timing, a function that gives the options for the nth call of a batch. */
function optionCase(name: string, prepare: () => (index: number) => RunOptions): Case {
  return {
    name,
    async measure(session) {
      const pool = await session.skua();
      let optionsFor = prepare();
      const indices = listOf(BATCH, (index) => index);
      const rate = await session.rate(BATCH, {
        work: () => Promise.all(indices.map((index) => pool.run('echo', index, optionsFor(index)))),
        check(results) {
          checkEach(results, BATCH, (index) => index);
          optionsFor = prepare();
        },
      });
      return { rate };
    },
  };
}

let keysMade = 0;

export const runOptions: Scenario = {
  name: 'options',
  title: 'Run options',
  method:
    'Tasks a second that echo a number, each with one option. There are 64 affinity values, and no key or signal of its own repeats.',
  contenders: ['skua'],
  maxRounds: 3,
  cases: [
    { ...echoCase('none', 8, (index) => index), contenders: ['skua', ...TUNED_PEERS] },
    optionCase('one signal for all', () => {
      const { signal } = new AbortController();
      return () => ({ signal });
    }),
    optionCase('a signal each', () => {
      const signals = listOf(BATCH, () => new AbortController().signal);
      return (index) => ({ signal: signals[index] });
    }),
    optionCase('priority', () => {
      const priorities = ['high', 'normal', 'low'] as const;
      return (index) => ({ priority: priorities[index % priorities.length] });
    }),
    optionCase('affinity', () => (index) => ({ affinity: index % 64 })),
    optionCase('key', () => () => ({ key: `key-${keysMade++}` })),
  ],
};

/** Tasks a second, and processor time for each, when a task is `taskMs` of arithmetic. */
async function measureCompute(session: Session, taskMs: number, threads = session.plan.threads): Promise<Figures> {
  const driver = await session.driver({ threads });
  const steps = Math.round(session.plan.stepsPerMs * taskMs);
  const expected = compute(steps);
  const busyCores = Math.min(threads, session.plan.cores);
  const count = threads * Math.ceil(Math.min(BATCH, (BATCH_MS * busyCores) / taskMs) / threads);
  const inputs = listOf(count, () => steps);
  const work = (): Promise<unknown[]> => runAll(driver, 'compute', inputs);

  await session.warmUp(work);
  let tasks = 0;
  const readCpu = startCpuMeter();
  const rate = await session.rate(count, {
    work,
    check(results) {
      checkEach(results, count, () => expected);
      tasks += count;
    },
  });
  return { rate, cpuPerTask: readCpu().cpuMs / tasks };
}

export function computeCase(taskMs: number): Case {
  return {
    name: formatDuration(taskMs),
    measure: async (session) => ({ rate: (await measureCompute(session, taskMs)).rate }),
  };
}

export const taskLength: Scenario = {
  name: 'length',
  title: 'Task length',
  method: 'Tasks a second, when each is a fixed amount of arithmetic. A pool pays once it passes `serial`.',
  contenders: [...POOLS, 'serial', 'bare-threads'],
  cases: [0, 0.001, 0.01, 0.1, 1, 10].map((taskMs) => ({
    ...computeCase(taskMs),
    fullOnly: taskMs < 0.01 || taskMs > 1,
    // The two lengths that are held against bare threads need the finer figure.
    maxRounds: taskMs === 0.01 || taskMs === 0.1 ? undefined : 3,
  })),
};

export function threadSweep({ cores, full }: Plan): Scenario {
  return {
    name: 'threads',
    title: 'Threads',
    method: 'Tasks of 100 µs, from one thread to twice the cores. Speed-up is over `serial`; efficiency is per thread.',
    contenders: [...(full ? POOLS : ['skua', 'piscina', ...TUNED_PEERS]), 'serial', 'bare-threads'],
    maxRounds: full ? 7 : 2,
    cases: defaultThreadCounts(cores).map((threads) => ({
      name: formatCount(threads, 'thread'),
      fullOnly: threads > cores,
      measure: (session) => measureCompute(session, 0.1, threads),
    })),
  };
}
