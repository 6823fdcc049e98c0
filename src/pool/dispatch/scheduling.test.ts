import { describe, expect, test } from 'vitest';
import { Gate, isPending, occupy, rejection, startPool, until, upTo } from '../fixtures/harness.js';

describe('priority', () => {
  test('puts high before normal before low, and each in the order of its calls', async () => {
    const pool = startPool();
    const [busy, gate] = [await occupy(pool), new Gate()];
    const priorities = ['low', 'normal', 'high', 'low', undefined, 'high'] as const;
    const places = priorities.map((priority) => pool.run('arrive', gate.id, { priority }));
    busy.open();
    expect(await Promise.all(places)).toEqual([5, 3, 1, 6, 4, 2]);
  });

  test('still gives the lower ones a share', async () => {
    const pool = startPool();
    const [busy, gate] = [await occupy(pool), new Gate()];
    const places = (priority: 'high' | 'normal' | 'low', count: number) =>
      Promise.all(upTo(count).map(() => pool.run('arrive', gate.id, { priority })));
    const all = Promise.all([places('high', 1000), places('normal', 10), places('low', 10)]);
    busy.open();
    const [, normal, low] = await all;
    expect(normal[9]).toBeLessThan(200);
    expect(low[9]).toBeLessThan(400);
  });
});

describe('one slow item', () => {
  test('delays nothing, not even what its worker had reserved, and with the main thread blocked', async () => {
    const pool = startPool({ threads: 2 });
    const [first, slow, quick] = [new Gate(), new Gate(), new Gate()];
    await pool.started();
    // While the other worker is held, this one learns that tasks are short, and reserves many at once.
    const other = await occupy(pool);
    for (const _ of upTo(5000)) pool.run('arrive', first.id);
    pool.run('hold', slow.id);
    for (const _ of upTo(200)) pool.run('arrive', quick.id);
    slow.blockUntilReached();
    other.open();
    quick.blockUntilReached(200);
    slow.open();
    await pool.idle();
    const { stolen, workers, completed } = pool.stats();
    expect([stolen, completed]).toEqual([workers[0].stolen + workers[1].stolen, 5202]);
  });

  test('on each worker starts before run() is awaited', async () => {
    const pool = startPool({ threads: 4 });
    const gate = new Gate();
    await pool.started();
    const results = upTo(4).map(() => pool.run('hold', gate.id));
    gate.blockUntilReached(4);
    gate.open();
    expect((await Promise.all(results)).map(({ workerId }) => workerId).sort()).toEqual(upTo(4));
  });
});

test.each([1, 3])('a concurrency of %i bounds the async tasks in flight on each worker', async (concurrency) => {
  const pool = startPool({ threads: 2, concurrency });
  const gate = new Gate();
  const results = upTo(20).map(() => pool.run('holdAsync', gate.id));
  await gate.reached(2 * concurrency);
  await rejection(pool.run('echo', 0, { deadlineMs: 50, priority: 'high' }));
  expect(gate.arrivals).toBe(2 * concurrency);
  expect(pool.stats().workers.map(({ running }) => running)).toEqual([concurrency, concurrency]);
  gate.open();
  await Promise.all(results);
});

describe('affinity', () => {
  test('keeps a value on one worker and in order, whatever the priority, and spreads values', async () => {
    const pool = startPool({ threads: 3, concurrency: 4 });
    const values = ['a', 'b', 'c', 'user:17', 0, 1, 2, -1.5];
    const lines = values.map((affinity) => {
      const gate = new Gate();
      const calls = upTo(50).map((index) =>
        pool.run('arrive', gate.id, { affinity, priority: index ? 'high' : 'low' }),
      );
      return Promise.all([Promise.all(calls), Promise.all(upTo(20).map(() => pool.run('whoAmI', 0, { affinity })))]);
    });
    const homes = new Set();
    for (const [places, whos] of await Promise.all(lines)) {
      expect(places).toEqual(upTo(51).slice(1));
      expect(new Set(whos.map(({ workerId }) => workerId)).size).toBe(1);
      homes.add(whos[0].workerId);
    }
    expect(homes.size).toBe(3);
  });

  test('runs one item of a value at a time, and a hot value holds up no other', async () => {
    const pool = startPool({ concurrency: 4 });
    const gate = new Gate();
    const hot = upTo(5000).map(() => pool.run('holdAsync', gate.id, { affinity: 'hot' }));
    await gate.reached();
    await Promise.all([pool.run('echo', 0, { affinity: 'cold' }), pool.run('echo')]);
    expect(gate.arrivals).toBe(1);
    await Promise.all([pool.destroy(), Promise.allSettled(hot)]);
  });

  test('keeps the place of an item that crashes or is retried, and its worker index', async () => {
    const pool = startPool({ threads: 2, retryOnError: true, backoff: { initialMs: 20 } });
    const gate = new Gate();
    const options = { affinity: 'a' };
    const before = pool.run('whoAmI', 0, options);
    const troubled = pool.run('faulty', { faults: ['exit', 'throw'], gate: gate.id }, options);
    expect(await pool.run('arrive', gate.id, options)).toBe(4);
    expect(await troubled).toMatchObject({ attempt: 3, workerId: (await before).workerId });
  });

  test('makes a value wait for an expired attempt to end', async () => {
    const pool = startPool({ concurrency: 4, graceMs: Infinity });
    const gate = new Gate();
    await rejection(pool.run('holdAsync', gate.id, { affinity: 'a', timeoutMs: 10 }));
    const behind = pool.run('echo', 'behind', { affinity: 'a' });
    expect(await isPending(behind)).toBe(true);
    expect(pool.stats()).toMatchObject({ queued: 1, staleAcks: 0 });
    gate.open();
    expect([await behind, pool.stats().staleAcks]).toEqual(['behind', 1]);
  });
});

describe('groups', () => {
  test('have their own threads, data and limits, and take the rest from the pool', async () => {
    const resourceLimits = { maxOldGenerationSizeMb: 70 };
    const groups = { gpu: { threads: 2, workerData: 'gpu' }, small: { resourceLimits } };
    const pool = startPool({ workerData: 'main', resourceLimits: { maxOldGenerationSizeMb: 90 }, groups });
    expect(await pool.broadcast('surroundings')).toMatchObject([
      { workerId: 0, workerData: 'main' },
      { workerId: 1, workerData: 'gpu', resourceLimits: { maxOldGenerationSizeMb: 90 } },
      { workerId: 2, workerData: 'gpu' },
      { workerId: 3, workerData: 'main', resourceLimits },
    ]);
    expect(pool.stats().workers.map(({ group }) => group)).toEqual([undefined, 'gpu', 'gpu', 'small']);
    expect(await pool.run('faulty', { faults: ['exit'] }, { group: 'small' })).toMatchObject({ workerId: 3 });
    expect((await rejection(pool.run('echo', 0, { group: 'cpu' }))).message).toContain('the pool has gpu, small');
  });

  test('that are full delay no other', async () => {
    const pool = startPool({ groups: { slow: {} } });
    const busy = await occupy(pool, { group: 'slow' });
    const waiting = upTo(20_000).map(() => pool.run('echo', 'text', { group: 'slow' }));
    expect(await pool.run('whoAmI')).toMatchObject({ workerId: 0 });
    expect(pool.stats().completed).toBe(1);
    busy.open();
    await Promise.all(waiting);
  });
});

test('broadcast waits for a busy worker, and reaches the replacement of one that dies', async () => {
  const pool = startPool({ threads: 2 });
  const [busy, gate] = [await occupy(pool), new Gate()];
  const all = pool.broadcast('faulty', { faults: ['exit'], gate: gate.id });
  await until(() => pool.stats().completed === 1);
  expect([gate.arrivals, await isPending(all)]).toEqual([2, true]);
  busy.open();
  expect(await all).toMatchObject([0, 1].map((workerId) => ({ workerId, attempt: 2 })));
});

describe('an event loop keeps turning', () => {
  test('on a worker that never runs out of synchronous tasks', async () => {
    const pool = startPool();
    const turned = await Promise.all(upTo(40).map(() => pool.run('hasTurned')));
    expect(turned.at(-1)).toBe(true);
  });

  test('on the main thread, however many results are ready', async () => {
    const pool = startPool();
    const gate = new Gate();
    await pool.started();
    let settled = 0;
    const results = upTo(8000).map(async () => {
      await pool.run('arrive', gate.id);
      if (++settled % 100 === 0) gate.block(1);
    });
    gate.blockUntilReached(8000);
    let mostInOneTurn = 0;
    for (let before = 0; before < 8000; before = settled) {
      await new Promise(setImmediate);
      mostInOneTurn = Math.max(mostInOneTurn, settled - before);
    }
    await Promise.all(results);
    expect(mostInOneTurn).toBeLessThan(2000);
  });
});
