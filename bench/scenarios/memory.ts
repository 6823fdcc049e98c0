import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool, RunOptions } from 'skua';
import { formatNumber } from '../../src/toolkit/figures.js';
import { type Driver, runAll } from '../contenders/driver.js';
import { POOLS } from '../contenders/index.js';
import { MB, settledMemory } from '../measured/meters.js';
import type { Session } from '../measured/session.js';
import type * as skuaTasks from '../tasks/skua-only.js';
import { GATE } from '../tasks/skua-only.js';
import { BATCH, type Case, checkEach, checkEqual, type Figures, fullOnly, listOf, type Scenario } from './scenario.js';

/** Time for the threads to start, or for a pool to give back what it no longer needs. */
const SETTLE_MS = 250;

async function echoNumbers(driver: Driver, count: number): Promise<void> {
  const inputs = listOf(Math.min(count, BATCH), (index) => index);
  for (let done = 0; done < count; done += inputs.length) {
    checkEach(await runAll(driver, 'echo', inputs), inputs.length, (index) => index);
  }
}

const residentMb = (): number => settledMemory().rss / MB;
const heapMb = (): number => settledMemory().heapUsed / MB;
const peakMb = (): number => process.resourceUsage().maxRSS / 1024;

export const memory: Scenario = {
  name: 'memory',
  title: 'Memory',
  method: 'Resident memory of the process: once each thread has run a task, and its peak over 10,000 more.',
  contenders: [...POOLS, 'bare-threads'],
  fresh: true,
  maxRounds: 1,
  cases: [
    {
      name: 'resident',
      fullOnly: true,
      async measure(session) {
        const driver = await session.driver();
        await echoNumbers(driver, session.plan.threads);
        await sleep(SETTLE_MS);
        const restingMb = residentMb();
        await echoNumbers(driver, 10_000);
        return { restingMb, peakMb: peakMb() };
      },
    },
  ],
};

function* countTo(end: number): Generator<number> {
  for (let index = 0; index < end; index++) yield index;
}

function streamCase(elements: number, measure: string, readMb: () => number): Case {
  return {
    name: `stream, ${formatNumber(elements)} elements, ${measure}`,
    async measure(session) {
      const pool = await session.skua();
      const figures: Figures = {};
      let index = 0;
      for await (const result of pool.stream('double', countTo(elements))) {
        checkEqual(result, 2 * index++);
        if (index === elements / 10) figures.earlyMb = readMb();
        if (index === elements) figures.finalMb = readMb();
      }
      checkEqual(index, elements, 'the number of results');
      return figures;
    },
  };
}

const SOAK_TASKS = 20_000_000;
/** A tenth of these fills the trace. */
const TRACED_TASKS = 1_200_000;

const soakCases: Case[] = [
  {
    name: `run, ${formatNumber(SOAK_TASKS)} tasks, resident`,
    async measure(session) {
      const driver = await session.driver();
      await echoNumbers(driver, SOAK_TASKS * 0.1);
      const earlyMb = residentMb();
      await echoNumbers(driver, SOAK_TASKS * 0.9);
      return { earlyMb, finalMb: residentMb() };
    },
  },
  streamCase(10_000_000, 'heap', heapMb),
  streamCase(10_000_000, 'peak', peakMb),
  streamCase(100_000_000, 'peak', peakMb),
  {
    name: `recordTrace, ${formatNumber(TRACED_TASKS)} tasks, heap`,
    async measure(session) {
      const { recordTrace } = await import('skua/observe');
      const recording = recordTrace(await session.skua());
      const driver = await session.driver();
      await echoNumbers(driver, TRACED_TASKS * 0.1);
      const earlyMb = heapMb();
      await echoNumbers(driver, TRACED_TASKS * 0.9);
      const finalMb = heapMb();
      const { traceEvents } = await recording.stop();
      checkEqual(traceEvents.map(({ name }) => name).includes('echo'), true, 'the trace');
      return { earlyMb, finalMb };
    },
  },
];

export const longRuns: Scenario = {
  name: 'soak',
  title: 'Memory over a long run',
  method:
    "`resident` is the process's memory and `heap` the main thread's, each after a collection. `peak` is the most that " +
    'has been resident so far, which rises while V8 grows its young generation to full size.',
  contenders: ['skua'],
  fresh: true,
  maxRounds: 1,
  cases: soakCases.map(fullOnly),
};

type SkuaPool = Pool<typeof skuaTasks>;

/** Blocks every thread, so that what is submitted has to wait. Returns the function that frees them. */
async function blockThreads(pool: SkuaPool, threads: number): Promise<() => Promise<unknown>> {
  const gate = new Int32Array(new SharedArrayBuffer(GATE.words * Int32Array.BYTES_PER_ELEMENT));
  const blockers = listOf(threads, () => pool.run('waitAtGate', gate));
  while (Atomics.load(gate, GATE.arrived) < threads) await sleep(1);
  return () => {
    Atomics.store(gate, GATE.open, 1);
    Atomics.notify(gate, GATE.open);
    return Promise.all(blockers);
  };
}

function heldBytes(): number {
  const { heapUsed, arrayBuffers } = settledMemory();
  return heapUsed + arrayBuffers;
}

export interface Backlog {
  name: string;
  items: number;
  options(id: number, signal: AbortSignal): RunOptions | undefined;
  cancelled?: boolean;
}

/** Piles up `count` items behind blocked threads, and then runs or cancels them. Collections are not timed. */
async function pileUp(session: Session, pool: SkuaPool, backlog: Backlog, count: number): Promise<Figures> {
  const unblock = await blockThreads(pool, session.plan.threads);
  const controller = new AbortController();
  const before = heldBytes();

  let start = performance.now();
  const calls = listOf(count, (id) => pool.run('echo', id, backlog.options(id, controller.signal)));
  const submitMs = performance.now() - start;
  const itemBytes = (heldBytes() - before) / count;

  start = performance.now();
  if (backlog.cancelled) controller.abort();
  else await unblock();
  const results = await Promise.all(calls.map((call) => call.catch((error: Error) => error.name)));
  const itemTime = (submitMs + performance.now() - start) / count;

  await unblock();
  checkEach(results, count, (id) => (backlog.cancelled ? 'AbortError' : id));
  return { itemTime, itemBytes };
}

export function backlogs(): Backlog[] {
  const items = 1_000_000;
  let keys = 0;
  return [
    { name: 'cancelled', items: 100_000, options: (_, signal) => ({ signal }), cancelled: true },
    { name: 'waiting', items, options: () => undefined },
    { name: 'delayed', items, options: (id) => ({ delayMs: 1 + (id % 50) }) },
    { name: 'distinct keys', items, options: () => ({ key: `key-${keys++}` }) },
    { name: 'distinct affinities', items, options: (id) => ({ affinity: `user-${id}` }) },
  ];
}

/** The two sizes at which a backlog is measured, and the names of their cases. */
export function backlogSizes({ name, items }: Backlog): { name: string; count: number }[] {
  return [items / 5, items].map((count) => ({ name: `${formatNumber(count)} ${name}`, count }));
}

export function growth(): Scenario {
  const casesOf = (backlog: Backlog): Case[] =>
    backlogSizes(backlog).map(({ name, count }) => ({
      name,
      fullOnly: true,
      async measure(session) {
        const settings = { dedupWindowMs: SETTLE_MS / 5 };
        const pool = await session.skua<typeof skuaTasks>({ module: 'bench/tasks/skua-only.js', settings });
        await pileUp(session, pool, backlog, 10_000);
        const before = heldBytes();
        const figures = await pileUp(session, pool, backlog, count);
        await sleep(SETTLE_MS);
        return { ...figures, leftMb: (heldBytes() - before) / MB };
      },
    }));
  return {
    name: 'growth',
    title: 'Large backlogs',
    method:
      'Items pile up behind blocked threads, and then run or are cancelled. Growth is linear if an item costs the ' +
      'same at both sizes. Memory is heap and buffers, promises included. Keys are remembered for 50 ms here.',
    contenders: ['skua'],
    fresh: true,
    maxRounds: 1,
    cases: backlogs().flatMap(casesOf),
  };
}
