import { setTimeout as sleep } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import { POOLS } from '../contenders/index.js';
import type { Session } from '../measured/session.js';
import type { Doom } from '../tasks/common.js';
import type * as skuaTasks from '../tasks/skua-only.js';
import { checkEqual, type Figures, listOf, type Scenario } from './scenario.js';

export const CRASH_TASKS = 500;
const CRASH_EVERY = 100;
/** What is still unsettled after this long without any task settling is taken to hang. */
const SILENCE_MS = 3000;

async function countOutcomes(session: Session, by: Doom['by'], fatalAttempts: number): Promise<Figures> {
  const driver = await session.driver();
  await Promise.all(listOf(session.plan.threads * 4, () => driver.run('noop')));

  const results = new Map<number, unknown>();
  let rejected = 0;
  let uncaught = 0;
  process.on('uncaughtException', () => uncaught++);
  let lastSettledAt = performance.now();
  const submit = async (id: number): Promise<void> => {
    const fatal = id % CRASH_EVERY === CRASH_EVERY / 2;
    try {
      results.set(id, await driver.run('crash', { id, by, fatalAttempts: fatal ? fatalAttempts : 0 }));
    } catch {
      rejected++;
    }
    lastSettledAt = performance.now();
  };
  listOf(CRASH_TASKS, submit);

  const unsettled = (): number => CRASH_TASKS - results.size - rejected;
  while (unsettled() > 0 && performance.now() - lastSettledAt < SILENCE_MS) await sleep(10);
  for (const [id, result] of results) checkEqual(result, id);
  return { completed: results.size, rejected, hanging: unsettled(), uncaught };
}

export const crashes: Scenario = {
  name: 'crashes',
  title: 'Crashes',
  method:
    `${CRASH_TASKS} tasks, of which 1% end their thread, by \`process.exit\` or by throwing from a callback. ` +
    `A task hangs if it is unsettled after ${SILENCE_MS / 1000} s of silence. An uncaught error is one on the main ` +
    'thread, which would have ended the process. The peers make one attempt.',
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
        await pool.broadcast('echo', 0);
        const startedAt = await pool.run('restartedAt');
        checkEqual(exitedAt > 0n, true, 'the time of the exit');
        return { time: Number(startedAt - exitedAt) / 1e6 };
      },
    },
  ],
};
