import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { quantile } from '../../src/toolkit/figures.js';
import { type Driver, runAll } from '../contenders/driver.js';
import { POOLS } from '../contenders/index.js';
import { startCpuMeter, startLagMeter } from '../measured/meters.js';
import type { Session } from '../measured/session.js';
import { compute } from '../tasks/common.js';
import { checkEqual, type Figures, listOf, type Scenario } from './scenario.js';

const percentiles = (samples: number[]): Figures => ({ p50: quantile(samples, 0.5), p99: quantile(samples, 0.99) });

export const roundTrip: Scenario = {
  name: 'latency',
  title: 'Round trip',
  method: 'The time to echo a number, one call after another.',
  contenders: POOLS,
  cases: [
    {
      name: 'back to back',
      async measure(session) {
        const driver = await session.driver();
        let sent = 0;
        const { p50, p99 } = await session.time({
          work: () => driver.run('echo', ++sent),
          check: (result) => checkEqual(result, sent),
        });
        return { p50, p99 };
      },
    },
  ],
};

const QUIET_INTERVAL_MS = 10;
/** Rare events need longer than a rate does. */
const LONG_WINDOWS = 5;

async function measureQuiet(session: Session, threads: number): Promise<Figures> {
  const driver = await session.driver({ threads });
  const latencies: number[] = [];
  const call = async (): Promise<void> => {
    const start = performance.now();
    checkEqual(await driver.run('echo', start), start);
    latencies.push(performance.now() - start);
  };
  await session.warmUp(call);
  // Lets the compiler's background threads finish, which would otherwise count as the pool's.
  await sleep(5 * QUIET_INTERVAL_MS);
  latencies.length = 0;

  const readCpu = startCpuMeter();
  while (latencies.length * QUIET_INTERVAL_MS < session.plan.windowMs * LONG_WINDOWS) {
    await Promise.all([call(), sleep(QUIET_INTERVAL_MS)]);
  }
  const { cpuMs, wallMs } = readCpu();
  return { ...percentiles(latencies), cpu: cpuMs / wallMs };
}

export const quiet: Scenario = {
  name: 'quiet',
  title: 'A quiet server',
  method: 'A call every 10 ms, so that each finds the threads asleep; then no calls at all. CPU is the whole process.',
  contenders: POOLS,
  maxRounds: 3,
  cases: [
    { name: '100 a second', measure: (session) => measureQuiet(session, session.plan.threads) },
    {
      name: 'the same, 2 threads a core',
      fullOnly: true,
      contenders: ['skua', 'piscina'],
      measure: (session) => measureQuiet(session, session.plan.cores * 2),
    },
    {
      name: 'idle',
      contenders: ['skua', 'piscina'],
      async measure(session) {
        checkEqual(await (await session.driver()).run('echo', 1), 1);
        await sleep(session.plan.windowMs * 2);
        const readCpu = startCpuMeter();
        await sleep(session.plan.windowMs * LONG_WINDOWS);
        const { cpuMs, wallMs } = readCpu();
        return { cpu: cpuMs / wallMs };
      },
    },
  ],
};

const CALLERS = 1000;
/** Only one caller in this many reads the clock, which costs a good part of a no-op task. */
const TIMED_EVERY = 20;

/** Each caller makes its next call as soon as it has a result. */
async function flood(driver: Driver, steps: number, durationMs: number): Promise<Figures> {
  const expected = compute(steps);
  const latencies: number[] = [];
  const start = performance.now();
  let completed = 0;
  let running = true;
  const caller = async (index: number): Promise<void> => {
    const timed = index % TIMED_EVERY === 0;
    while (running) {
      const calledAt = timed ? performance.now() : 0;
      checkEqual(await driver.run('compute', steps), expected);
      completed++;
      if (!timed) continue;
      latencies.push(performance.now() - calledAt);
      running &&= calledAt - start < durationMs;
    }
  };
  await Promise.all(listOf(CALLERS, caller));
  return { rate: (completed * 1000) / (performance.now() - start), ...percentiles(latencies) };
}

/** The control: as many busy threads, and nothing for the main thread to do. */
async function keepThreadsBusy(driver: Driver, { plan }: Session, durationMs: number): Promise<Figures> {
  await runAll(
    driver,
    'compute',
    listOf(plan.threads * Math.ceil(durationMs), () => plan.stepsPerMs),
  );
  return {};
}

export const fullLoad: Scenario = {
  name: 'load',
  title: 'Full load',
  method:
    '1,000 callers, each of which calls again as soon as it has its result. Loop lag is how late a 1 ms timer fires ' +
    'meanwhile; `bare-threads` is the control, with as many busy threads and no results.',
  contenders: [...POOLS, 'bare-threads'],
  maxRounds: 3,
  cases: [
    { name: 'no-op tasks', taskMs: 0 },
    { name: '10 µs tasks', taskMs: 0.01, fullOnly: true, contenders: ['skua', 'piscina', 'bare-threads'] },
  ].map(({ taskMs, ...described }) => ({
    ...described,
    async measure(session) {
      const { stepsPerMs, windowMs } = session.plan;
      const driver = await session.driver();
      const load = (durationMs: number): Promise<Figures> =>
        session.contender.kind === 'limit'
          ? keepThreadsBusy(driver, session, durationMs)
          : flood(driver, Math.round(stepsPerMs * taskMs), durationMs);
      await session.warmUp(() => load(windowMs / 2));
      const readLag = startLagMeter();
      const figures = await load(windowMs * LONG_WINDOWS);
      // The timer must fire once more for the last delay to be recorded.
      await sleep(2);
      return { ...figures, lag: readLag() };
    },
  })),
};

export const coldStart: Scenario = {
  name: 'start',
  title: 'Start and exit',
  method:
    'In a new process: from before the package is imported to the first result, and from there until nothing keeps the process alive.',
  contenders: [...POOLS, 'bare-threads'],
  fresh: true,
  cases: [
    {
      name: 'first result',
      async measure(session) {
        const start = performance.now();
        const driver = await session.driver();
        checkEqual(await driver.run('echo', 1), 1);
        return { time: performance.now() - start };
      },
    },
    {
      name: 'exit without closing',
      fullOnly: true,
      contenders: ['skua', 'piscina'],
      maxRounds: 1,
      async measure(session) {
        checkEqual(await (await session.driver()).run('echo', 1), 1);
        const start = performance.now();
        process.channel?.unref();
        await once(process, 'beforeExit');
        process.channel?.ref();
        return { time: performance.now() - start };
      },
    },
  ],
};
