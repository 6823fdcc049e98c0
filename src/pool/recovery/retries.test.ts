import { describe, expect, test } from 'vitest';
import { Gate, isPending, record, recordWarnings, rejection, startPool, until, upTo } from '../fixtures/harness.js';

const AT_ONCE = { retryOnError: true, backoff: { initialMs: 0 } };
const throws = (times: number) => ({ faults: upTo(times).map(() => 'throw') });

describe('retryOnError', () => {
  test('tries again with the same item and key, and keeps each error', async () => {
    const pool = startPool(AT_ONCE);
    expect(await pool.run('faulty', throws(2), { key: 'k' })).toMatchObject({ attempt: 3, itemId: 1, key: 'k' });
    expect(await rejection(pool.run('faulty', throws(3)))).toMatchObject({
      code: 'SKUA_DEAD_LETTER',
      cause: { message: 'attempt 3 failed' },
      attempts: [1, 2, 3].map((attempt) => ({ reason: 'error', cause: { message: `attempt ${attempt} failed` } })),
    });
    expect((await rejection(pool.run('faulty', throws(1), { maxAttempts: 1 }))).code).toBe('SKUA_DEAD_LETTER');
    expect((await rejection(pool.run('faulty', throws(1), { retryOnError: false }))).code).toBe('EFLAKY');
  });

  test('as a function picks the errors, and is not asked about crashes', async () => {
    const asked: string[] = [];
    const pool = startPool({ ...AT_ONCE, maxAttempts: 5, retryOnError: ({ message }) => asked.push(message) < 2 });
    const error = await rejection(pool.run('faulty', { faults: ['throw', 'exit', 'throw'] }));
    expect([error.message, asked]).toEqual(['attempt 3 failed', ['attempt 1 failed', 'attempt 3 failed']]);
  });
});

describe('backoff', () => {
  test('grows by its factor up to maxMs, and is really waited', async () => {
    const pool = startPool({ retryOnError: true, backoff: { factor: 3, maxMs: 50, jitter: 'none' } });
    const redeliveries = record(pool, 'redelivery');
    await pool.started();
    const calledAt = performance.now();
    await pool.run('faulty', throws(4), { maxAttempts: 5, backoff: { initialMs: 10 } });
    expect(performance.now() - calledAt).toBeGreaterThanOrEqual(140);
    expect(redeliveries.map(({ delayMs }) => delayMs)).toEqual([10, 30, 50, 50]);
  });

  test('by default is a random share of 100 ms', async () => {
    const pool = startPool({ retryOnError: true, retryBudget: false });
    const redeliveries = record(pool, 'redelivery');
    await Promise.all(upTo(200).map(() => pool.run('faulty', throws(1))));
    const quarters = new Set(redeliveries.map(({ delayMs }) => Math.floor(delayMs / 25)));
    expect([...quarters].sort()).toEqual([0, 1, 2, 3]);
  });

  test('spares the first redelivery after a crash, and not the second', async () => {
    const pool = startPool({ backoff: { initialMs: 7, jitter: 'none' } });
    const redeliveries = record(pool, 'redelivery');
    await pool.run('faulty', { faults: ['exit', 'exit'] });
    expect(redeliveries.map(({ delayMs }) => delayMs)).toEqual([0, 7]);
  });

  test('spares the first crash of an item that has had an error too', async () => {
    const pool = startPool({ retryOnError: true, backoff: { initialMs: 7, jitter: 'none' } });
    const redeliveries = record(pool, 'redelivery');
    await pool.run('faulty', { faults: ['throw', 'exit'] });
    expect(redeliveries.map(({ delayMs }) => delayMs)).toEqual([7, 0]);
  });
});

describe('retryBudget', () => {
  test('lets a share of the traffic retry, and the rest wait for more traffic or for close', async () => {
    const pool = startPool({ ...AT_ONCE, retryBudget: { ratio: 0.1, minPerSecond: 0 } });
    await pool.started();
    const results = Promise.all(upTo(105).map(() => pool.run('faulty', throws(1))));
    await until(() => pool.stats().redelivered === 105 && pool.stats().completed > 0);
    await pool.run('echo', 0, { delayMs: 100 });
    const retried = () => pool.stats().tasks.faulty.completed;
    expect(retried()).toBeLessThanOrEqual(10);

    await Promise.all(upTo(300).map(() => pool.run('echo')));
    await until(() => retried() > 20);
    expect(retried()).toBeLessThanOrEqual(40);
    expect(await isPending(results)).toBe(true);
    await pool.close();
    expect(await results).toHaveLength(105);
  });

  test('allows minPerSecond without any traffic', async () => {
    const pool = startPool({ ...AT_ONCE, maxAttempts: Infinity, retryBudget: { ratio: 0, minPerSecond: 50 } });
    await pool.started();
    const calledAt = performance.now();
    await pool.run('faulty', throws(60));
    expect(performance.now() - calledAt).toBeGreaterThan(150);
  });

  test('does not hold back a redelivery after a crash', async () => {
    const pool = startPool({ retryBudget: { ratio: 0, minPerSecond: 0 } });
    expect(await pool.run('faulty', { faults: ['exit'] })).toMatchObject({ attempt: 2 });
  });
});

describe('a dead letter', () => {
  const DYING = { ...AT_ONCE, maxAttempts: 2, retryBudget: false as const };

  test('is announced, counted, and listed with its input and history', async () => {
    const pool = startPool(DYING);
    const announced = record(pool, 'deadLetter');
    const input = { ...throws(2), value: Buffer.from('kept') };
    const { attempts } = await rejection(pool.run('faulty', input));
    await rejection(pool.run('fail', 5));
    const letters = pool.deadLetters.list();
    expect(letters).toEqual(announced);
    expect(letters).toMatchObject([
      { id: 1, task: 'faulty', input, attempts },
      { id: 2, task: 'fail', input: 5 },
    ]);
    expect(pool.stats()).toMatchObject({ deadLettered: 2, failed: 2 });
  });

  test('is replayed once, as the same item with fresh attempts, where it ran before', async () => {
    const pool = startPool({ ...DYING, groups: { io: {} }, context: { capture: () => 'trace' } });
    await rejection(pool.run('faulty', { ...throws(5), value: 'v' }, { key: 'k', group: 'io', affinity: 'a' }));
    expect((await rejection(pool.deadLetters.replay(1))).attempts).toHaveLength(2);
    const [replay, again] = [pool.deadLetters.replay(1), rejection(pool.deadLetters.replay(1))];
    expect(await replay).toMatchObject({ value: 'v', itemId: 1, attempt: 6, key: 'k', context: 'trace', workerId: 1 });
    expect([(await again).code, pool.deadLetters.list()]).toEqual(['SKUA_NOT_FOUND', []]);
  });

  test('stays listed if its replay is refused, until it is discarded', async () => {
    const pool = startPool({ ...DYING, maxQueue: 0 });
    await rejection(pool.run('fail', 'x'));
    const gate = new Gate();
    const held = pool.run('hold', gate.id);
    expect((await rejection(pool.deadLetters.replay(1))).code).toBe('SKUA_QUEUE_FULL');
    gate.open();
    await Promise.all([held, pool.close()]);
    expect((await rejection(pool.deadLetters.replay(1))).code).toBe('SKUA_CLOSED');
    expect([pool.deadLetters.discard(1), pool.deadLetters.discard(1)]).toEqual([true, false]);
  });

  test('past maxDeadLetters pushes out the oldest, with an event or else one warning', async () => {
    const pool = startPool({ ...DYING, maxDeadLetters: 2 });
    const warnings = recordWarnings();
    for (const index of upTo(4)) await rejection(pool.run('fail', index));
    const dropped = record(pool, 'deadLetterDropped');
    await rejection(pool.run('fail', 4));
    expect(pool.deadLetters.list().map(({ input }) => input)).toEqual([3, 4]);
    expect(dropped).toMatchObject([{ input: 2 }]);
    expect(warnings).toMatchObject([{ message: expect.stringContaining('maxDeadLetters (2)') }]);
    expect(pool.stats()).toMatchObject({ deadLettered: 5, deadLettersDropped: 3 });
  });
});
