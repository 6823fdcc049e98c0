import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Gate, isPending, occupy, record, recordWarnings, rejection, startPool, upTo } from '../fixtures/harness.js';

describe('leaseMs', () => {
  test('is renewed by heartbeats, also from a synchronous loop', async () => {
    const pool = startPool({ leaseMs: 750 });
    const gate = new Gate();
    const result = pool.run('holdWithHeartbeats', gate.id);
    await gate.reached(200);
    gate.open();
    expect(await result).toBe(1);
  });

  test('runs from the claim, not from the call', async () => {
    const pool = startPool();
    const busy = await occupy(pool);
    const waiting = pool.run('whoAmI', undefined, { leaseMs: 400, timeoutMs: 400 });
    await rejection(pool.run('echo', 0, { deadlineMs: 500 }));
    busy.open();
    expect(await waiting).toMatchObject({ attempt: 1 });
  });

  test('expires nothing that finished, or waited for its input, while the main thread was blocked', async () => {
    const pool = startPool({ leaseMs: 400, timeoutMs: 400 });
    const gate = new Gate();
    await pool.started();
    const results = [...upTo(20).map(() => pool.run('arrive', gate.id)), pool.run('echo', new SharedArrayBuffer(1))];
    gate.blockUntilReached(20);
    gate.block(500);
    await Promise.all(results);
    expect(pool.stats()).toMatchObject({ redelivered: 0, staleAcks: 0 });
  });

  test("of a call overrides the pool's", async () => {
    const pool = startPool({ leaseMs: 1 });
    const gate = new Gate();
    const result = pool.run('holdWithHeartbeats', gate.id, { leaseMs: Infinity });
    await gate.reached(10);
    gate.open();
    expect(await result).toBe(1);
  });
});

describe('timeoutMs', () => {
  test('ends an attempt whatever its heartbeats, with no retry', async () => {
    const pool = startPool({ timeoutMs: 30, graceMs: 0 });
    expect(await rejection(pool.run('holdWithHeartbeats', new Gate().id))).toMatchObject({
      code: 'SKUA_TIMEOUT',
      message: 'Task "holdWithHeartbeats" ran for more than its timeoutMs of 30',
    });
    expect(await pool.run('echo', 1, { timeoutMs: Infinity })).toBe(1);
    expect(pool.stats()).toMatchObject({ redelivered: 0, deadLettered: 0 });
  });

  test('is retried if retryOnError accepts it', async () => {
    const pool = startPool({ timeoutMs: 10, retryOnError: ({ code }) => code === 'SKUA_TIMEOUT', maxAttempts: 2 });
    expect(await rejection(pool.run('faulty', { faults: ['stall', 'stall'] }))).toMatchObject({
      code: 'SKUA_DEAD_LETTER',
      attempts: upTo(2).map(() => ({ reason: 'timeout', cause: { code: 'SKUA_TIMEOUT' } })),
    });
  });
});

test('deadlineMs counts waiting, delays, running and retries, and is never retried itself', async () => {
  const pool = startPool({ retryOnError: true, maxAttempts: Infinity });
  await pool.started();
  const errors = [await rejection(pool.run('fail', 'again', { deadlineMs: 50 }))];
  const calls = [
    pool.run('holdUntilAborted', new Gate().id, { deadlineMs: 50 }),
    pool.run('echo', 1, { deadlineMs: 10 }),
    pool.run('echo', 1, { deadlineMs: 10, delayMs: 60_000 }),
    pool.run('echo', 1, { deadlineMs: 0 }),
  ];
  errors.push(...(await Promise.all(calls.map(rejection))));
  expect(errors.map(({ code }) => code)).toEqual(upTo(5).map(() => 'SKUA_DEADLINE'));
});

describe('delayMs', () => {
  test('holds items back, never too briefly, and starts them in the order that they fall due', async () => {
    const pool = startPool();
    const gate = new Gate();
    await pool.started();
    const calledAt = performance.now();
    const calls = [600, 300, 0].map(async (delayMs) => {
      const place = await pool.run('arrive', gate.id, { delayMs });
      return { place, early: performance.now() - calledAt < delayMs };
    });
    expect(await Promise.all(calls)).toEqual([3, 2, 1].map((place) => ({ place, early: false })));
  });

  test('and every other time may be longer than setTimeout can hold', async () => {
    const long = 2 ** 31 + 5;
    const warnings = recordWarnings();
    const pool = startPool({ leaseMs: long, timeoutMs: long, dedupWindowMs: long, staleAfterMs: { echo: long } });
    const stale = record(pool, 'stale');
    const delayed = rejection(pool.run('echo', 1, { delayMs: long }));
    expect(await pool.run('echo', 2, { deadlineMs: long, delayMs: 20, key: 'k' })).toBe(2);
    expect([await isPending(delayed), stale, warnings]).toEqual([true, [], []]);
  });
});

test("an application's fake timers do not stop the pool", async () => {
  vi.useFakeTimers();
  try {
    const pool = startPool({ retryOnError: true, backoff: { initialMs: 1 } });
    expect(await pool.run('faulty', { faults: ['throw', 'exit'] }, { delayMs: 1 })).toMatchObject({ attempt: 3 });
    await pool.close();
  } finally {
    vi.useRealTimers();
  }
});

test('a pool that was used under fake timers keeps its times once they are removed', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const pool = startPool({ retryOnError: true, backoff: { initialMs: 1 } });
  expect(await pool.run('echo', 1)).toBe(1);
  const delayed = pool.run('echo', 2, { delayMs: 20 });
  vi.useRealTimers();
  expect(await delayed).toBe(2);
  expect(await pool.run('faulty', { faults: ['throw', 'exit'] }, { delayMs: 1 })).toMatchObject({ attempt: 3 });
  const overdue = pool.run('hold', new Gate().id, { timeoutMs: 1, graceMs: 0, retryOnError: false });
  expect(await rejection(overdue)).toMatchObject({ code: 'SKUA_TIMEOUT' });
  await pool.close();
});
