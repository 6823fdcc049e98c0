import { describe, expect, test } from 'vitest';
import { Gate, isPending, next, occupy, record, rejection, startPool, upTo } from '../fixtures/harness.js';

describe('maxQueue', () => {
  test.each([
    ['plain items', undefined],
    ['items with a signal', { signal: new AbortController().signal }],
    ['delayed items', { delayMs: 1 }],
    ['items with an affinity', { affinity: 'a' }],
  ])('holds for %s, and does not count the running one', async (_, options) => {
    const pool = startPool({ maxQueue: 3 });
    const busy = await occupy(pool);
    const accepted = upTo(3).map((index) => pool.run('echo', index, options));
    for (const input of [3, { n: 4 }]) {
      expect(await rejection(pool.run('echo', input, options))).toMatchObject({
        code: 'SKUA_QUEUE_FULL',
        message: expect.stringContaining('maxQueue of 3'),
      });
    }
    expect(pool.stats()).toMatchObject({ queued: 3, running: 1 });
    busy.open();
    expect(await Promise.all(accepted)).toEqual(upTo(3));
    expect(await pool.run('echo', 5, options)).toBe(5);
  });

  test('of 0 accepts only what can run at once', async () => {
    const pool = startPool({ maxQueue: 0, threads: 2, concurrency: 2 });
    const outcomes = await Promise.allSettled(upTo(6).map((index) => pool.run('echo', index)));
    expect(outcomes.map(({ status }) => status).lastIndexOf('fulfilled')).toBe(3);
  });

  test('does not refuse a redelivery', async () => {
    const pool = startPool({ maxQueue: 1 });
    const results = [pool.run('faulty', { faults: ['exit'] }), pool.run('echo', 1)];
    expect(await Promise.all(results)).toMatchObject([{ attempt: 2 }, 1]);
  });
});

describe('maxQueueBytes', () => {
  test('counts waiting inputs, transferred ones too, and frees what settles', async () => {
    const pool = startPool({ maxQueueBytes: 25_000 });
    const busy = await occupy(pool);
    const moved = new ArrayBuffer(10_000);
    const accepted = [pool.run('echo', Buffer.alloc(10_000)), pool.run('echo', moved, { transfer: [moved] })];
    expect(await rejection(pool.run('echo', Buffer.alloc(10_000)))).toMatchObject({
      code: 'SKUA_QUEUE_FULL',
      message: expect.stringContaining('maxQueueBytes of 25000'),
    });
    accepted.push(pool.run('echo', 'small'));
    busy.open();
    await Promise.all(accepted);
    expect(await pool.run('echo', Buffer.alloc(24_000))).toHaveLength(24_000);
  });

  test.each(['copied', 'transferred'])('does not count a running input that was %s', async (how) => {
    const pool = startPool({ maxQueueBytes: 15_000 });
    const [gate, value] = [new Gate(), new ArrayBuffer(10_000)];
    const transfer = how === 'copied' ? [] : [value];
    const running = pool.run('faulty', { faults: ['block'], gate: gate.id, value }, { transfer });
    await gate.reached();
    const waiting = pool.run('echo', Buffer.alloc(10_000));
    gate.open();
    expect(await Promise.all([running, waiting])).toHaveLength(2);
  });
});

describe('highWaterMark', () => {
  test('once passed gives one backpressure event and makes ready() wait, until one drain', async () => {
    const pool = startPool({ highWaterMark: 2 });
    const [pressures, drains] = [record(pool, 'backpressure'), record(pool, 'drain')];
    const busy = await occupy(pool);
    for (const _ of upTo(2)) pool.run('echo');
    expect([await isPending(pool.ready()), pressures]).toEqual([false, []]);
    for (const _ of upTo(5)) pool.run('echo');
    const ready = pool.ready();
    expect([await isPending(ready), pressures, drains.length]).toEqual([true, [{ queued: 3 }], 0]);
    busy.open();
    await Promise.all([ready, pool.idle()]);
    expect([pressures.length, drains.length]).toEqual([1, 1]);
  });

  test.each([
    [{ highWaterMark: 100 }, 102],
    [{ maxQueue: 10 }, 11],
    [{ maxQueue: 0 }, 1],
    [{ maxQueueBytes: 10_000 }, 100],
  ])('bounds a producer that awaits ready(), which is never refused, with %j', async (options, bound) => {
    const pool = startPool(options);
    let unsettled = 0;
    let most = 0;
    for (const _ of upTo(1000)) {
      await pool.ready();
      most = Math.max(most, ++unsettled);
      pool.run('echo', 'x'.repeat(100)).then(() => unsettled--);
    }
    await pool.idle();
    expect(most).toBeLessThanOrEqual(bound);
    expect(pool.stats().completed).toBe(1000);
  });

  test('wakes a producer when cancelling makes the room', async () => {
    const pool = startPool({ highWaterMark: 0 });
    await occupy(pool);
    const controller = new AbortController();
    const waits = [rejection(pool.run('echo', 1, { signal: controller.signal })), pool.ready(), next(pool, 'drain')];
    controller.abort();
    expect(await Promise.all(waits)).toHaveLength(3);
  });

  test.each(['close', 'destroy'] as const)('wakes a producer with SKUA_CLOSED on %s', async (end) => {
    const pool = startPool({ highWaterMark: 0 });
    await occupy(pool);
    pool.run('echo').catch(() => {});
    const ready = rejection(pool.ready());
    pool[end]();
    expect([(await ready).code, (await rejection(pool.ready())).code]).toEqual(['SKUA_CLOSED', 'SKUA_CLOSED']);
  });
});
