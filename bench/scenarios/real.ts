// The real-work scenario: well-known libraries on ordinary inputs, in each pool, in a plain loop and on bare threads.
import { pathToFileURL } from 'node:url';
import { compiledPath, runAll, type TaskTable } from '../contenders/driver.js';
import type { Session } from '../measured/session.js';
import { type Call, Load } from '../real/load.js';
import { WORKLOADS, type Workload } from '../real/workloads.js';
import type { Stint } from '../tasks/real-bare.js';
import { type Figures, listOf, type Scenario } from './scenario.js';

const CALLS_PER_THREAD = 32;
const WARM_UP_ROUNDS = 2;

let isFirstCase = true;

/** Runs a workload for a time. */
type Runner = (ms: number) => Promise<Figures>;

async function runnerFor(workload: Workload, session: Session): Promise<Runner> {
  const { contender, plan } = session;
  const tasks: TaskTable = await import(pathToFileURL(compiledPath('bench/tasks/real.js')).href);
  if (contender.name === 'serial') {
    const load = new Load(workload, tasks, 1);
    return (ms) => load.run((task, input) => tasks[task](input), ms);
  }
  const driver = await session.driver({ suite: 'real' });
  if (contender.name === 'bare-threads') {
    return async (ms) => {
      const stints = listOf(plan.threads, (): Stint => ({ workload: WORKLOADS.indexOf(workload), ms }));
      const rates = (await runAll(driver, workload.task, stints)) as number[];
      return { rate: rates.reduce((sum, rate) => sum + rate) };
    };
  }
  const load = new Load(workload, tasks, plan.threads * (workload.callsPerThread ?? CALLS_PER_THREAD));
  const call = (workload.moves ? driver.move : driver.run) as Call;
  return (ms) => load.run(call, ms);
}

export const realWork: Scenario = {
  name: 'real',
  title: 'Real work',
  method:
    `Calls a second with ${CALLS_PER_THREAD} in flight for each thread, and the main thread's CPU for a call. ` +
    '`bare-threads` runs the serial program on each thread, and sends nothing.',
  // workerpool and the untuned peers give a thread one call at a time, which leaves it idle between calls.
  contenders: ['skua', 'piscina-tuned', 'tinypool-tuned', 'poolifier-tuned', 'serial', 'bare-threads'],
  maxRounds: 5,
  cases: WORKLOADS.map((workload) => ({
    name: workload.name,
    fullOnly: true,
    async measure(session) {
      const roundMs = session.plan.windowMs * session.plan.realWindows;
      const run = await session.keep(async () => {
        const runner = await runnerFor(workload, session);
        // The first calls may wait for threads to start, which warms nothing.
        await runner(0);
        // In a process's first case, V8 has the pool's own code to compile too.
        await runner(roundMs * WARM_UP_ROUNDS * (isFirstCase ? 3 : 1));
        isFirstCase = false;
        return runner;
      });
      return run(roundMs);
    },
  })),
};
