import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, test } from 'vitest';
import type { Pool, PoolEvents, RunOptions } from '../../index.js';
import { Gate, next, record, recordWarnings, rejection, startPool, until, upTo } from '../fixtures/harness.js';

const EVENTS = ['redelivery', 'deadLetter', 'workerExit', 'backpressure', 'drain'] as const;
const PLACES = [...EVENTS, 'retryOnError', 'onProgress'] as const;
type Place = (typeof PLACES)[number];

/** A workload that reaches every place where the pool calls its user. `act` runs the first time that one is reached. */
async function provoke(place: Place, act: (pool: Pool, controller: AbortController) => unknown) {
  const pool = startPool({ highWaterMark: 1, concurrency: 2, maxAttempts: 2, backoff: { initialMs: 0 } });
  const controller = new AbortController();
  let acted = false;
  const reach = (reached: Place) => {
    if (reached !== place || acted) return;
    acted = true;
    return act(pool, controller);
  };
  for (const name of EVENTS) pool.on(name as keyof PoolEvents, () => reach(name));
  const options: RunOptions = {
    signal: controller.signal,
    retryOnError: () => (reach('retryOnError') ?? true) as boolean,
    onProgress: () => reach('onProgress'),
  };
  const outcomes = await Promise.allSettled([
    pool.run('report', { values: [1, 2] }, options),
    pool.run('nap', 5, { ...options, affinity: 1 }),
    pool.run('faulty', { faults: ['exit'] }, options),
    pool.run('fail', 'always', { ...options, key: 'k' }),
    ...upTo(5).map((index) => pool.run('echo', { index }, { ...options, affinity: 1 })),
  ]);
  await pool.idle();
  expect(acted).toBe(true);
  expect(pool.stats()).toMatchObject({ queued: 0, running: 0 });
  const codes = outcomes.map((outcome) => (outcome.status === 'fulfilled' ? 'ok' : outcome.reason.code));
  return { pool, codes };
}

const UNDISTURBED = ['ok', 'ok', 'ok', 'SKUA_DEAD_LETTER', 'ok', 'ok', 'ok', 'ok', 'ok'];

describe.each(PLACES)('code in %s', (place) => {
  test('that throws is a warning, and stalls nothing', async () => {
    const warnings = recordWarnings();
    const { codes } = await provoke(place, () => {
      throw new Error('a bug');
    });
    // An error that retryOnError did not accept is the item's result.
    expect(codes).toEqual(place === 'retryOnError' ? UNDISTURBED.with(3, undefined as never) : UNDISTURBED);
    await until(() => warnings.length > 0);
    expect(warnings).toMatchObject([{ name: 'SkuaWarning', cause: { message: 'a bug' } }]);
  });

  test('may call run', async () => {
    let inner: Promise<unknown> | undefined;
    const { codes } = await provoke(place, (pool) => {
      inner = pool.run('echo', { from: place });
    });
    expect([codes, await inner]).toEqual([UNDISTURBED, { from: place }]);
  });

  test.each([
    ['abort', 'ABORT_ERR', (_: Pool, controller: AbortController) => controller.abort()],
    ['destroy', 'SKUA_CLOSED', (pool: Pool) => void pool.destroy()],
  ])('may %s, and each item still settles once', async (_, code, act) => {
    const { pool, codes } = await provoke(place, act);
    for (const [index, got] of codes.entries()) expect([UNDISTURBED[index], code]).toContain(got);
    await pool.close();
    const { completed, failed } = pool.stats();
    expect(completed).toBe(codes.filter((got) => got === 'ok').length);
    // Those that come after the first backpressure are refused, and so not counted.
    expect(completed + failed).toBe(place === 'backpressure' ? 4 : 9);
  });
});

test('a redelivery listener may kill the worker that has just died, and its replacement is unharmed', async () => {
  const pool = startPool();
  pool.once('redelivery', () => pool.killWorker(0));
  const gate = new Gate();
  const result = pool.run('faulty', { faults: ['exit', 'block'], gate: gate.id });
  await gate.reached(2);
  await rejection(pool.run('echo', 0, { deadlineMs: 600 }));
  gate.open();
  await result;
  expect(pool.stats()).toMatchObject({ redelivered: 1, workers: [{ workerId: 0 }] });
});

test('a listener that throws keeps no other from its event, and once and off work', async () => {
  recordWarnings();
  const pool = startPool({ retryOnError: true, backoff: { initialMs: 0 } });
  const heard: string[] = [];
  const removed = () => heard.push('off');
  pool.on('redelivery', () => JSON.parse('{'));
  pool.once('redelivery', () => heard.push('once'));
  pool.on('redelivery', () => heard.push('on'));
  pool.on('redelivery', removed).off('redelivery', removed);
  await rejection(pool.run('fail'));
  expect(heard).toEqual(['once', 'on', 'on']);
});

test('an async callback that rejects is a warning too', async () => {
  const warnings = recordWarnings();
  const pool = startPool();
  await pool.run('report', { values: [1] }, { onProgress: () => Promise.reject(new Error('a late bug')) });
  await until(() => warnings.length > 0);
  expect(warnings).toMatchObject([{ message: 'onProgress threw: a late bug' }]);
});

describe('onProgress', () => {
  test('gets every value, in order, before the result', async () => {
    const values = [...upTo(500), { bytes: Buffer.from('b') }, undefined];
    const heard: unknown[] = [];
    const pool = startPool();
    await pool.run('report', { values }, { onProgress: (value) => heard.push(value) });
    expect(heard).toEqual(values);
    expect(await pool.run('report', { values })).toBe('done');
  });

  test('hears from a task that has not yielded, and nothing once the call is over', async () => {
    const pool = startPool();
    const [controller, heard] = [new AbortController(), [] as unknown[]];
    const onProgress = (value: unknown) => heard.push(value) && controller.abort();
    const input = { values: [1, 2, 3], gate: new Gate().id };
    await rejection(pool.run('report', input, { onProgress, signal: controller.signal }));
    await pool.run('echo');
    expect(heard).toEqual([1]);
  });
});

describe('context', () => {
  test("takes AsyncLocalStorage to the task, on every attempt, and leaves each caller's store intact", async () => {
    const storage = new AsyncLocalStorage<{ requestId: number }>();
    const pool = startPool({ context: { capture: () => storage.getStore() } });
    const request = async (requestId: number) => {
      const seen = [(await pool.run('faulty', { faults: requestId === 2 ? ['exit'] : [] })).context];
      await pool.run('report', { values: [0] }, { onProgress: () => seen.push(storage.getStore()) });
      await rejection(pool.run('fail'));
      return [...seen, storage.getStore()];
    };
    const seen = await Promise.all(upTo(5).map((requestId) => storage.run({ requestId }, request, requestId)));
    expect(seen).toEqual(upTo(5).map((requestId) => upTo(3).map(() => ({ requestId }))));
    expect((await pool.run('whoAmI')).context).toBeUndefined();
  });

  test('rejects the call if capture throws, or returns what cannot be sent', async () => {
    const captures = [() => JSON.parse('{'), () => ({ log() {} }), () => 'fine'];
    const pool = startPool({ context: { capture: () => captures.shift()?.() } });
    expect(await rejection(pool.run('whoAmI'))).toBeInstanceOf(SyntaxError);
    expect(await rejection(pool.run('whoAmI'))).toMatchObject({
      code: 'SKUA_UNCLONEABLE',
      message: expect.stringContaining('context.capture()'),
    });
    expect(await pool.run('whoAmI')).toMatchObject({ context: 'fine' });
  });
});

describe('stale', () => {
  test('fires once for each stretch without a success, which a failure does not end', async () => {
    const pool = startPool({ staleAfterMs: { faulty: 20 } });
    const events = record(pool, 'stale');
    expect((await next(pool, 'stale')).stalenessMs).toBeGreaterThanOrEqual(20);
    await rejection(pool.run('faulty', { faults: ['throw'] }, { delayMs: 60 }));
    const before = pool.stats().tasks.faulty.stalenessMs;
    expect([events.length, before > 80]).toEqual([1, true]);

    const calledAt = performance.now();
    await pool.run('faulty', { faults: [] });
    expect(pool.stats().tasks.faulty.stalenessMs).toBeLessThanOrEqual(performance.now() - calledAt);
    await until(() => events.length === 2);
    expect(events[1].task).toBe('faulty');
  });

  test('warns of a misspelt task, however soon its limit passes', async () => {
    const warnings = recordWarnings();
    startPool({ staleAfterMs: { ecko: 1, fale: 3_600_000 } });
    await until(() => warnings.length === 2);
    expect(warnings[0].message).toContain('staleAfterMs names "ecko"');
  });
});

test('stats counts items by where they are, by worker and by task', async () => {
  const pool = startPool();
  expect(pool.stats().workers).toMatchObject([{ state: 'starting' }]);
  const gate = new Gate();
  const { threadId } = await pool.run('whoAmI');
  await rejection(pool.run('fail'));
  const calls = [pool.run('hold', gate.id), pool.run('echo'), pool.run('echo', 0, { delayMs: 20 })];
  await gate.reached();
  expect(pool.stats()).toMatchObject({ queued: 2, running: 1, workers: [{ state: 'busy', running: 1 }] });
  await rejection(pool.run('echo', 0, { deadlineMs: 20 }));
  gate.open();
  await Promise.all(calls);
  const stats = structuredClone(pool.stats());
  expect(stats).toMatchObject({
    ...{ queued: 0, running: 0, completed: 4, failed: 2, redelivered: 0, staleAcks: 0, stolen: 0, deadLettered: 0 },
    workers: [{ workerId: 0, threadId, state: 'idle', running: 0, completed: 5 }],
    tasks: { echo: { completed: 2, failed: 1 }, fail: { completed: 0, failed: 1 }, arrive: { completed: 0 } },
  });
  expect(stats.workers[0].busyMs).toBeGreaterThanOrEqual(20);
});
