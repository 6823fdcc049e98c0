import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { PoolOptions } from '../../index.js';
import {
  fixture,
  folderWith,
  Gate,
  next,
  occupy,
  recordWarnings,
  rejection,
  startPool,
  until,
} from '../fixtures/harness.js';

/** A pool whose worker `n` fails its next `failures[n]` setups. */
function flakyPool(options: PoolOptions, ...initial: number[]) {
  const failures = new Int32Array(new SharedArrayBuffer(16));
  failures.set(initial);
  const text = `
    import { workerData as failures } from 'node:worker_threads';
    export * from '${fixture('tasks.js')}';
    export function setup({ workerId }) {
      if (Atomics.sub(failures, workerId, 1) > 0) throw new Error('no database');
    }`;
  const warnings = recordWarnings();
  const pool = startPool({ ...options, workerData: failures }, join(folderWith({ 't.mjs': text }), 't.mjs'));
  return { pool, failures, warnings };
}

const LOAD_FAILED = { code: 'SKUA_LOAD_FAILED', cause: { message: 'no database' } };

describe('a passing fault in one thread costs no call, and one warning,', () => {
  const WARNED = [{ message: expect.stringMatching(/^Worker \d did not start, and will be tried again: no database/) }];

  test('among the first threads', async () => {
    const { pool, warnings } = flakyPool({ threads: 2 }, 2, 0);
    expect(await Promise.all([pool.broadcast('echo', 1), pool.started()])).toEqual([[1, 1], undefined]);
    expect(warnings).toMatchObject(WARNED);
  });

  test('as the pool grows', async () => {
    const { pool, warnings } = flakyPool({ threads: 2, minThreads: 1 }, 0, 2);
    await occupy(pool);
    expect(await pool.run('whoAmI')).toMatchObject({ workerId: 1, attempt: 1 });
    expect(warnings).toMatchObject(WARNED);
  });

  test('as its only thread is recycled', async () => {
    const { pool, failures, warnings } = flakyPool({ recycle: { afterTasks: 1 } });
    await pool.started();
    failures[0] = 2;
    expect(await Promise.all([pool.run('echo', 1), pool.run('echo', 2)])).toEqual([1, 2]);
    expect(warnings).toMatchObject(WARNED);
  });
});

test('a worker that is down fails only the calls that no other may run', async () => {
  const { pool, warnings } = flakyPool({ threads: 2 }, 0, 1e6);
  const gate = await occupy(pool);
  const [shared, pinned] = [pool.run('echo', 'served'), [1, 2, 3].map(() => pool.run('echo', 0, { affinity: 1 }))];
  const errors = await Promise.all([...pinned, pool.started()].map(rejection));
  expect(errors).toMatchObject(errors.map(() => LOAD_FAILED));
  gate.open();
  expect([await shared, await pool.broadcast('echo', 1), warnings.length]).toEqual(['served', [1], 1]);
  await pool.close();
});

test('with no thread left, calls and loops fail, and the pool recovers once the cause has gone', async () => {
  const { pool, failures } = flakyPool({});
  await pool.started();
  failures[0] = 1e6;
  pool.killWorker();
  await next(pool, 'workerExit');
  const errors = await Promise.all([pool.run('echo'), pool.map('echo', [1, 2]), pool.broadcast('echo')].map(rejection));
  expect(errors).toMatchObject(errors.map(() => LOAD_FAILED));
  failures[0] = 0;
  expect(await pool.run('echo', 1)).toBe(1);
  await pool.started();
  expect(pool.stats().workers).toMatchObject([{ restarts: 6, lastExit: { reason: 'crash', message: 'no database' } }]);
});

describe('a crash', () => {
  test('is one warning for each cause, unless somebody listens to workerExit', async () => {
    const warnings = recordWarnings();
    const pool = startPool({ maxAttempts: 5, backoff: { initialMs: 0 } });
    await pool.run('faulty', { faults: ['unhandled', 'unhandled', 'exit'] });
    pool.on('workerExit', () => {});
    await pool.run('faulty', { faults: ['uncaught'] });
    await until(() => warnings.length > 1);
    expect(warnings).toMatchObject([
      { message: expect.stringContaining('workerExit: rejected with no handler'), cause: expect.any(Error) },
      { message: expect.stringContaining('exited with code 7') },
    ]);
  });
});

test('stats() counts the queued items of each task', async () => {
  const pool = startPool();
  const queued = () => ['hold', 'echo'].map((task) => pool.stats().tasks[task].queued);
  await occupy(pool);
  const calls = [pool.run('hold', new Gate().id)];
  await until(() => pool.stats().tasks.echo);
  expect(queued()).toEqual([1, 0]);
  calls.push(pool.run('echo'), pool.run('echo', 0, { delayMs: 1e6 }));
  expect(queued()).toEqual([1, 2]);
  await Promise.allSettled([...calls, pool.destroy()]);
  expect(queued()).toEqual([0, 0]);
});
