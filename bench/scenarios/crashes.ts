import { setTimeout as sleep } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import { POOLS } from '../contenders/index.js';
import { startCpuMeter } from '../measured/meters.js';
import type { Session } from '../measured/session.js';
import type { Doom } from '../tasks/common.js';
import type * as skuaTasks from '../tasks/skua-only.js';
import { checkEqual, type Figures, listOf, type Scenario } from './scenario.js';

export const CRASH_TASKS = 500;
const CRASH_EVERY = 100;
/** Tasks hang if none settles for this long, in a process that does next to nothing. */
const SILENCE_MS = 2000;
/** Above this share of a core, a silent pool may still be starting a thread on a busy machine. */
const IDLE_CPU = 0.002;

async function countOutcomes(session: Session, by: Doom['by'], fatalAttempts: number): Promise<Figures> {
  const driver = await session.driver();
  // skua warns of a crash that nothing listens to.
  driver.skua?.on('workerExit', () => {});
  await Promise.all(listOf(session.plan.threads * 4, () => driver.run('noop')));

  const results = new Map<number, unknown>();
  let rejected = 0;
  let uncaught = 0;
  process.on('uncaughtException', () => uncaught++);
  const submit = async (id: number): Promise<void> => {
    const fatal = id % CRASH_EVERY === CRASH_EVERY / 2;
    try {
      results.set(id, await driver.run('crash', { id, by, fatalAttempts: fatal ? fatalAttempts : 0 }));
    } catch {
      rejected++;
    }
  };
  const allSettled = Promise.all(listOf(CRASH_TASKS, submit));

  const unsettled = (): number => CRASH_TASKS - results.size - rejected;
  for (let hung = false; unsettled() > 0 && !hung; ) {
    const before = unsettled();
    const readCpu = startCpuMeter();
    await Promise.race([allSettled, sleep(SILENCE_MS)]);
    hung = unsettled() === before && readCpu().cpuMs < SILENCE_MS * IDLE_CPU;
  }
  for (const [id, result] of results) checkEqual(result, id);
  return { completed: results.size, rejected, hanging: unsettled(), uncaught };
}

export const crashes: Scenario = {
  name: 'crashes',
  title: 'Crashes',
  method:
    `${CRASH_TASKS} tasks, of which 1% end their thread, by \`process.exit\` or by throwing from a callback. ` +
    `A task hangs if it is unsettled after ${SILENCE_MS / 1000} s in which the pool did nothing. ` +
    'An uncaught error is one on the main thread, which would have ended the process. The peers make one attempt.',
  contenders: POOLS,
  fresh: true,
  untimed: true,
  maxRounds: 1,
  cases: [
    { name: '1% exit once', measure: (session) => countOutcomes(session, 'exit', 1) },
    { name: '1% throw once', fullOnly: true, measure: (session) => countOutcomes(session, 'uncaught error', 1) },
    {
      name: '1% always exit',
      contenders: ['skua'],
      measure: (session) => countOutcomes(session, 'exit', Number.MAX_SAFE_INTEGER),
    },
  ],
};

export const restart: Scenario = {
  name: 'restart',
  title: 'Restart after a crash',
  method: "From the dead thread's `exit` event to the start of the next attempt, with another worker idle.",
  contenders: ['skua'],
  fresh: true,
  cases: [
    {
      name: 'exit to next attempt',
      async measure(session) {
        let exitedAt = 0n;
        process.on('worker', (worker: Worker) => {
          worker.prependListener('exit', () => {
            exitedAt = process.hrtime.bigint();
          });
        });
        const threads = Math.max(2, session.plan.threads);
        const pool = await session.skua<typeof skuaTasks>({ module: 'bench/tasks/skua-only.js', threads });
        pool.on('workerExit', () => {});
        await pool.broadcast('echo', 0);
        const startedAt = await pool.run('restartedAt');
        checkEqual(exitedAt > 0n, true, 'the time of the exit');
        return { time: Number(startedAt - exitedAt) / 1e6 };
      },
    },
  ],
};
