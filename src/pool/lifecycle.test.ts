import { describe, expect, test } from 'vitest';
import { createPool } from '../index.js';
import {
  fixture,
  Gate,
  isPending,
  next,
  occupy,
  record,
  rejection,
  startPool,
  until,
  upTo,
} from './fixtures/harness.js';

const codesOf = async (calls: Promise<unknown>[]) => (await Promise.all(calls.map(rejection))).map(({ code }) => code);

describe('close', () => {
  test('finishes accepted work, refuses new calls and delayed items, and then stops the threads', async () => {
    const pool = startPool();
    const [busy, exits] = [await occupy(pool), record(pool, 'workerExit')];
    const delayed = pool.run('echo', 0, { delayMs: 60_000, affinity: 'a' });
    const accepted = upTo(3).map((index) => pool.run('echo', index, { affinity: 'a' }));
    const closed = pool.close();
    const refused = [delayed, pool.run('echo'), pool.run('echo', {}, { key: 'k' }), pool.broadcast('echo')];
    expect(await codesOf(refused)).toEqual(upTo(4).map(() => 'SKUA_CLOSED'));
    expect(await isPending(closed)).toBe(true);
    busy.open();
    await Promise.all([closed, pool.close()]);
    expect([await Promise.all(accepted), pool.stats().workers]).toEqual([upTo(3), []]);
    expect(exits).toMatchObject([{ reason: 'closed', exitCode: 0, cause: undefined }]);
    await Promise.all([pool.close(), pool.destroy(), pool.idle()]);
  });

  test('finishes retries, also through a backoff and a crash', async () => {
    const pool = startPool({ retryOnError: true, backoff: { initialMs: 30, jitter: 'none' } });
    const result = pool.run('faulty', { faults: ['throw', 'exit'] });
    await next(pool, 'redelivery');
    await pool.close();
    expect(await result).toMatchObject({ attempt: 3 });
  });

  test('acts as destroy after timeoutMs', async () => {
    const pool = startPool();
    await occupy(pool);
    const waiting = codesOf([pool.run('echo')]);
    await pool.close({ timeoutMs: 10 });
    expect(await waiting).toEqual(['SKUA_CLOSED']);
  });

  test('is what `await using` calls', async () => {
    let result: Promise<unknown>;
    {
      await using pool = createPool(fixture('tasks.js'), { threads: 1 });
      result = pool.run('echo', 'finished');
    }
    expect([await isPending(result), await result]).toEqual([false, 'finished']);
  });
});

test('destroy rejects every item at once, wherever it is', async () => {
  const pool = startPool({ retryOnError: true, backoff: { initialMs: 30_000, jitter: 'none' } });
  const gate = new Gate();
  const calls = [pool.run('fail', 'backing off'), pool.run('hold', gate.id)];
  await Promise.all([next(pool, 'redelivery'), gate.reached()]);
  for (const options of [{ delayMs: 60_000 }, { affinity: 1 }, { affinity: 1 }, { key: 'k' }, { key: 'k' }]) {
    calls.push(pool.run('echo', {}, options));
  }
  calls.push(...upTo(10_000).map(() => pool.run('echo', 'in the ring and beyond it')));
  const destroyed = pool.destroy();
  expect(pool.stats()).toMatchObject({ queued: 0, running: 0, failed: calls.length - 1 });
  expect(new Set(await codesOf(calls))).toEqual(new Set(['SKUA_CLOSED']));
  await destroyed;
  expect(pool.stats()).toMatchObject({ workers: [], completed: 0, deadLettered: 0 });
});

test('started rejects if the pool is destroyed first', async () => {
  const pool = startPool();
  const started = codesOf([pool.started()]);
  await pool.destroy();
  expect(await started).toEqual(['SKUA_CLOSED']);
});

test('idle waits for everything that is unsettled, and not for anything else', async () => {
  const pool = startPool();
  expect(await isPending(pool.idle())).toBe(false);
  pool.run('echo', 1, { delayMs: 20 });
  pool.run('fail', 'no').catch(() => {});
  await pool.idle();
  expect(pool.stats()).toMatchObject({ completed: 1, failed: 1 });
});

describe('minThreads and idleTimeoutMs', () => {
  test('grow the pool on demand, and shrink it when idle', async () => {
    const pool = startPool({ threads: 3, minThreads: 1, idleTimeoutMs: 20 });
    const exits = record(pool, 'workerExit');
    for (const round of [1, 2]) {
      await pool.run('echo');
      expect(pool.stats().workers).toHaveLength(1);
      const gate = new Gate();
      const held = upTo(5).map(() => pool.run('hold', gate.id));
      await gate.reached(3);
      expect(pool.stats().workers).toHaveLength(3);
      gate.open();
      await Promise.all(held);
      await until(() => exits.length === 2 * round);
    }
    expect(exits.map(({ reason }) => reason)).toEqual(upTo(4).map(() => 'idle'));
  });

  test('of 0 lose no item that arrives as the last thread leaves, nor move an affinity', async () => {
    const pool = startPool({ threads: 2, minThreads: 0, idleTimeoutMs: 0 });
    await pool.started();
    expect(pool.stats().workers).toEqual([]);
    for (const options of [{ affinity: 1 }, undefined, { affinity: 1 }]) {
      expect(await pool.run('whoAmI', 0, options)).toMatchObject({ attempt: 1, ...(options && { workerId: 1 }) });
      await until(() => pool.stats().workers.every(({ state }) => state === 'stopping'));
    }
  });
});

describe('recycle', () => {
  test('replaces a worker after afterTasks, between tasks and charging nobody', async () => {
    const pool = startPool({ recycle: { afterTasks: 4 }, concurrency: 3, maxAttempts: 1 });
    const exits = record(pool, 'workerExit');
    const threadIds = (await Promise.all(upTo(10).map(() => pool.run('nap', 1)))).map(({ threadId }) => threadId);
    expect(threadIds.map((threadId) => threadIds.indexOf(threadId))).toEqual([0, 0, 0, 0, 4, 4, 4, 4, 8, 8]);
    expect(exits).toMatchObject(upTo(2).map(() => ({ reason: 'recycled', cause: undefined })));
  });

  test('replaces a worker whose heap has passed heapMb, before its next task', async () => {
    const pool = startPool({ recycle: { heapMb: 40 } });
    const calls = [...upTo(3000).map(() => pool.run('whoAmI')), pool.run('leak', 48), pool.run('whoAmI')];
    const threadIds = (await Promise.all(calls)).map(({ threadId }) => threadId);
    expect(threadIds.lastIndexOf(threadIds[0])).toBe(3000);
  });
});
