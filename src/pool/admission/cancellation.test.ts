import { getEventListeners } from 'node:events';
import { describe, expect, test } from 'vitest';
import { Gate, next, occupy, record, recordWarnings, rejection, startPool, until, upTo } from '../fixtures/harness.js';

describe('an abort', () => {
  test('before the call rejects with its reason as the cause, and runs nothing', async () => {
    const pool = startPool();
    const gate = new Gate();
    const error = await rejection(pool.run('arrive', gate.id, { signal: AbortSignal.abort('why') }));
    expect(error).toMatchObject({ name: 'AbortError', code: 'ABORT_ERR', cause: 'why' });
    expect(await pool.run('arrive', gate.id)).toBe(1);
  });

  test.each([{}, { priority: 'low' as const }, { affinity: 'a' }, { delayMs: 60_000 }, { key: 'k' }])(
    'of a waiting item with %j rejects at once, and the item never starts',
    async (options) => {
      const pool = startPool();
      const [busy, gate, controller] = [await occupy(pool), new Gate(), new AbortController()];
      const aborted = rejection(pool.run('arrive', gate.id, { ...options, signal: controller.signal }));
      const behind = pool.run('arrive', gate.id, { ...options, delayMs: 0 });
      controller.abort();
      expect(await aborted).toMatchObject({ name: 'AbortError', cause: controller.signal.reason });
      busy.open();
      await pool.idle();
      expect([await behind, gate.arrivals]).toEqual([1, 1]);
    },
  );

  test('is seen inside a synchronous loop, and a task that stops keeps its thread', async () => {
    const pool = startPool({ graceMs: 30_000 });
    const [gate, controller] = [new Gate(), new AbortController()];
    const { threadId } = await pool.run('whoAmI');
    const aborted = rejection(pool.run('holdUntilAborted', gate.id, { signal: controller.signal }));
    await gate.reached();
    controller.abort();
    expect((await aborted).name).toBe('AbortError');
    expect(await pool.run('whoAmI')).toMatchObject({ threadId });
    expect(pool.stats()).toMatchObject({ completed: 2, failed: 1, staleAcks: 1, redelivered: 0 });
  });

  test('that a task ignores ends its thread after graceMs, and strands nobody', async () => {
    const pool = startPool({ graceMs: 5, maxAttempts: 1 });
    const [gate, controller] = [new Gate(), new AbortController()];
    const aborted = rejection(pool.run('hold', gate.id, { signal: controller.signal }));
    const behind = upTo(100).map((index) => pool.run('echo', index));
    await gate.reached();
    controller.abort();
    expect(await next(pool, 'workerExit')).toMatchObject({ reason: 'terminated' });
    expect([(await aborted).name, await Promise.all(behind), gate.arrivals]).toEqual(['AbortError', upTo(100), 1]);
  });

  test('wins over a result that has not settled yet', async () => {
    const pool = startPool({ graceMs: 0 });
    const exits = record(pool, 'workerExit');
    const [gate, controller] = [new Gate(), new AbortController()];
    await pool.started();
    const aborted = rejection(pool.run('arrive', gate.id, { signal: controller.signal }));
    const second = pool.run('arrive', gate.id);
    gate.blockUntilReached(2);
    controller.abort();
    expect([(await aborted).name, await second]).toEqual(['AbortError', 2]);
    await pool.close();
    expect(exits).toMatchObject([{ reason: 'closed' }]);
  });

  test('during a backoff ends the retries', async () => {
    const pool = startPool({ retryOnError: true, backoff: { initialMs: 30_000, jitter: 'none' } });
    const controller = new AbortController();
    const aborted = rejection(pool.run('fail', 'once', { signal: controller.signal }));
    await next(pool, 'redelivery');
    controller.abort();
    expect((await aborted).name).toBe('AbortError');
    expect(pool.stats()).toMatchObject({ queued: 0, deadLettered: 0 });
  });

  test('while the input is on its way by port starts nothing', async () => {
    const pool = startPool({ graceMs: 30_000 });
    const [gate, controller] = [new Gate(), new AbortController()];
    await pool.started();
    const input = { faults: [], gate: gate.id, value: new Blob(['only a port carries this']) };
    const aborted = rejection(pool.run('faulty', input, { signal: controller.signal }));
    while (pool.stats().running === 0) gate.block(1);
    controller.abort();
    await aborted;
    expect(await pool.run('arrive', gate.id)).toBe(1);
  });
});

test.each([
  ['an abort', 'ABORT_ERR', () => ({ signal: AbortSignal.timeout(500) })],
  ['a deadline', 'SKUA_DEADLINE', () => ({ deadlineMs: 500 })],
  ['a timeout', 'SKUA_TIMEOUT', () => ({ timeoutMs: 500 })],
  ['a lost lease', 'SKUA_LEASE_EXPIRED', () => ({ leaseMs: 500, maxAttempts: 1 })],
])('ctx.signal fires on %s, and says so', async (_, expected, options) => {
  const pool = startPool({ graceMs: 30_000 });
  const gate = new Gate();
  await pool.run('echo');
  await rejection(pool.run('awaitSignal', { gate: gate.id, expected }, options()));
  await pool.run('echo');
  expect(gate.arrivals).toBe(2);
});

describe('one signal for 100,000 items', () => {
  test.each(['aborts', 'never aborts'])('that %s has one listener, and none afterwards', async (fate) => {
    const pool = startPool();
    const [busy, warnings, controller] = [await occupy(pool), recordWarnings(), new AbortController()];
    const { signal } = controller;
    const outcomes = Promise.allSettled(upTo(100_000).map((index) => pool.run('echo', index, { signal })));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    if (fate === 'aborts') controller.abort();
    busy.open();
    const statuses = new Set((await outcomes).map(({ status }) => status));
    expect([...statuses]).toEqual([fate === 'aborts' ? 'rejected' : 'fulfilled']);
    expect([getEventListeners(signal, 'abort'), warnings]).toEqual([[], []]);
    expect(await pool.run('echo', 'after')).toBe('after');
  });
});

test('cancelled items leave no trace in a ring, however many pass through it behind a busy worker', async () => {
  const pool = startPool();
  const busy = await occupy(pool);
  const kept = [];
  for (const round of upTo(5)) {
    const controller = new AbortController();
    for (const _ of upTo(8000)) pool.run('echo', 0, { signal: controller.signal }).catch(() => {});
    kept.push(pool.run('echo', round));
    controller.abort();
  }
  busy.open();
  expect(await Promise.all(kept)).toEqual(upTo(5));
  await until(() => pool.stats().completed === 6);
});
