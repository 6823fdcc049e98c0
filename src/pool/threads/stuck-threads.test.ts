import { execFileSync } from 'node:child_process';
import { closeSync, existsSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import type { Pool, RunOptions } from '../../index.js';
import {
  folderWith,
  Gate,
  next,
  record,
  recordWarnings,
  rejection,
  startPool,
  until,
  upTo,
} from '../fixtures/harness.js';

/** Resolves once a worker is inside a native call, which lasts until `free` or the end of the test. */
async function stick(pool: Pool, options?: RunOptions) {
  const file = join(folderWith({}), 'stuck');
  const outcome = pool.run('stick', file, options).catch((error) => error);
  await until(() => existsSync(file));
  return { outcome, free: () => rmSync(file) };
}

const states = (pool: Pool) => pool.stats().workers.map(({ state }) => state);

describe.skipIf(process.platform === 'win32')('a thread that cannot be terminated', () => {
  let warnings: Error[];
  beforeEach(() => {
    warnings = recordWarnings();
  });

  test('has its item, and those of its affinity, moved to a replacement, and is reaped when it can be', async () => {
    const pool = startPool();
    const { outcome, free } = await stick(pool, { affinity: 'a' });
    const behind = pool.run('echo', 'behind', { affinity: 'a' });
    pool.killWorker();
    expect([await outcome, await behind]).toMatchObject([{ attempt: 2, workerId: 0 }, 'behind']);
    expect(states(pool)).toEqual(['stuck', 'idle']);
    free();
    await next(pool, 'workerExit');
    expect([await pool.run('echo', 1), states(pool)]).toEqual([1, ['idle']]);
    expect(pool.stats()).toMatchObject({ completed: 3, redelivered: 1 });
  });

  test.each([
    ['exit', { code: 'SKUA_WORKER_EXIT' }],
    ['uncaught', { message: 'thrown from a timer' }],
    ['heap', { code: 'SKUA_WORKER_EXIT' }],
  ])('since it died by %s with a request pending has its item delivered again', async (fault, cause) => {
    const pipe = join(folderWith({}), 'pipe');
    execFileSync('mkfifo', [pipe]);
    const pool = startPool({ resourceLimits: { maxOldGenerationSizeMb: 24 } });
    const redeliveries = record(pool, 'redelivery');
    const free = () => closeSync(openSync(pipe, 'r+'));
    onTestFinished(free);
    await pool.run('startOpening', pipe);
    expect(await pool.run('faulty', { faults: [fault] })).toMatchObject({ attempt: 2 });
    expect([redeliveries, states(pool)]).toMatchObject([
      [{ reason: 'crash', cause, charged: true }],
      ['stuck', 'idle'],
    ]);
    free();
    expect((await next(pool, 'workerExit')).reason).toBe('crash');
  });

  test('after an abort costs the pool no capacity', async () => {
    const pool = startPool({ graceMs: 0, maxQueue: 0 });
    const controller = new AbortController();
    await stick(pool, { signal: controller.signal });
    controller.abort();
    await until(() => states(pool).join() === 'stuck,idle');
    await pool.ready();
    expect(await pool.run('echo', 1)).toBe(1);
  });

  test('is replaced from a bounded set of spares, and past that once one of them has ended', async () => {
    const pool = startPool();
    const stuck = [];
    for (const _ of upTo(5)) {
      stuck.push(await stick(pool, { maxAttempts: 1 }));
      pool.killWorker();
    }
    expect((await stuck[4].outcome).code).toBe('SKUA_DEAD_LETTER');
    const waiting = pool.run('echo', 'at last');
    expect(states(pool)).toEqual(upTo(5).map(() => 'stuck'));
    stuck[2].free();
    expect(await waiting).toBe('at last');
  });

  test('does not hold up close, which says what is stuck', async () => {
    const pool = startPool();
    const { outcome } = await stick(pool);
    await pool.close({ timeoutMs: 0 });
    await until(() => warnings.length > 0);
    expect((await outcome).code).toBe('SKUA_CLOSED');
    expect(warnings[0].message).toMatch(/worker 0 \(thread \d+\) is stuck in a native call of task "stick"/);
  });
});

test('a thread is not taken for stuck because the main thread was too busy to see it exit', async () => {
  const pool = startPool();
  const [gate, warnings] = [new Gate(), recordWarnings()];
  const held = rejection(pool.run('hold', gate.id));
  await gate.reached();
  await new Promise(setImmediate);
  const destroyed = pool.destroy();
  gate.block(1500);
  await Promise.all([held, destroyed]);
  expect([states(pool), warnings]).toEqual([[], []]);
});
