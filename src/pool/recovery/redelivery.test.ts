import { describe, expect, test } from 'vitest';
import { EXTENSION } from '../extension.js';
import { Gate, next, record, rejection, startPool, until, upTo } from '../fixtures/harness.js';

const SMALL_HEAP = { resourceLimits: { maxOldGenerationSizeMb: 24 } };

describe('a worker that dies', () => {
  test.each([
    ['exit', { code: 'SKUA_WORKER_EXIT', message: 'Worker 0 exited with code 7' }],
    ['uncaught', { message: 'thrown from a timer' }],
    ['unhandled', { message: 'rejected with no handler' }],
    ['heap', { code: 'ERR_WORKER_OUT_OF_MEMORY' }],
  ])('by %s has its item delivered again at once, on a new thread', async (fault, cause) => {
    const pool = startPool(SMALL_HEAP);
    const [redeliveries, exits] = [record(pool, 'redelivery'), record(pool, 'workerExit')];
    const result = await pool.run('faulty', { faults: [fault], value: { kept: [1, 2] } });

    expect(result).toMatchObject({ value: { kept: [1, 2] }, attempt: 2, workerId: 0 });
    expect(redeliveries).toMatchObject([
      { id: result.itemId, task: 'faulty', attempt: 1, reason: 'crash', cause, charged: true, delayMs: 0 },
    ]);
    expect(exits).toMatchObject([{ workerId: 0, reason: 'crash', cause }]);
    expect(exits[0].threadId).not.toBe(result.threadId);
    expect(pool.stats()).toMatchObject({ completed: 1, failed: 0, redelivered: 1, workers: [{ workerId: 0 }] });
  });

  test('costs the items that it had reserved nothing', async () => {
    const pool = startPool();
    const results = await Promise.all(
      upTo(3000).map((value) => pool.run('faulty', { faults: value % 1000 === 500 ? ['exit'] : [], value })),
    );
    expect(results.map(({ value }) => value)).toEqual(upTo(3000));
    expect(results.filter(({ attempt }) => attempt > 1).map(({ value }) => value)).toEqual([500, 1500, 2500]);
  });

  test('keeps the results that it had acked, even if the main thread had not read them', async () => {
    const pool = startPool();
    const gate = new Gate();
    await pool.started();
    const counted = upTo(100).map(() => pool.run('arrive', gate.id));
    const crashed = pool.run('faulty', { faults: ['exit'], gate: gate.id });
    gate.blockUntilReached(101);
    expect(await Promise.all(counted)).toEqual(upTo(100).map((index) => index + 1));
    await crashed;
    expect(gate.arrivals).toBe(102);
  });

  test('every time ends in a dead letter with each cause, and its neighbours are unharmed', async () => {
    const pool = startPool({ ...SMALL_HEAP, backoff: { initialMs: 1 } });
    const poison = rejection(pool.run('faulty', { faults: ['exit', 'uncaught', 'heap'] }));
    const neighbours = await Promise.all(upTo(50).map(() => pool.run('whoAmI')));

    expect(await poison).toMatchObject({
      code: 'SKUA_DEAD_LETTER',
      message: expect.stringContaining('"faulty" failed all 3 attempts'),
      attempts: [
        { reason: 'crash', cause: { code: 'SKUA_WORKER_EXIT' } },
        { reason: 'crash', cause: { message: 'thrown from a timer' } },
        { reason: 'crash', cause: { code: 'ERR_WORKER_OUT_OF_MEMORY' } },
      ],
    });
    expect(neighbours.filter(({ attempt }) => attempt !== 1)).toEqual([]);
    expect(await pool.run('echo', 'still serving')).toBe('still serving');
  });

  test('under maxAttempts: 1 has its item dead-lettered, not started again', async () => {
    const pool = startPool();
    const gate = new Gate();
    const error = await rejection(pool.run('faulty', { faults: ['exit'], gate: gate.id }, { maxAttempts: 1 }));
    await pool.run('echo');
    expect(error).toMatchObject({ code: 'SKUA_DEAD_LETTER', attempts: [{ reason: 'crash' }] });
    expect(gate.arrivals).toBe(1);
  });

  test('leaves its item to an idle worker, which does not wait for the replacement or the main thread', async () => {
    const pool = startPool({ threads: 2 });
    const gate = new Gate();
    await pool.started();
    const threadIds = pool.stats().workers.map(({ threadId }) => threadId);
    pool.once('redelivery', () => gate.blockUntilReached(2));
    const { threadId } = await pool.run('faulty', { faults: ['exit'], gate: gate.id });
    expect(threadIds).toContain(threadId);
  });
});

describe('killWorker', () => {
  test('picks a busy worker, and the pool regains its size', async () => {
    const pool = startPool({ threads: 3 });
    const gate = new Gate();
    const held = pool.run('hold', gate.id);
    await gate.reached();
    const busy = pool.stats().workers.find(({ state }) => state === 'busy');
    pool.killWorker();
    expect(await next(pool, 'workerExit')).toMatchObject({ threadId: busy?.threadId, reason: 'killed' });
    gate.open();
    expect(await held).toMatchObject({ attempt: 2 });
    expect((await pool.broadcast('whoAmI')).map(({ workerId }) => workerId)).toEqual([0, 1, 2]);
  });

  test('takes an index, also of a worker that is still loading', async () => {
    const pool = startPool({ threads: 2 });
    pool.killWorker(1);
    expect(await next(pool, 'workerExit')).toMatchObject({ workerId: 1, reason: 'killed' });
    expect(await pool.broadcast('echo', 'up')).toEqual(['up', 'up']);
  });

  test.each([-1, 1, 0.5, Number.NaN, '0'])('refuses the index %j', (index) => {
    expect(() => startPool().killWorker(index as number)).toThrow(/killWorker needs a worker's index, from 0 to 0/);
  });
});

describe('a lease', () => {
  test('that expires has the item delivered again, and the late result dropped', async () => {
    const pool = startPool({ threads: 2, graceMs: Infinity });
    const acks: unknown[] = [];
    pool[EXTENSION].observe({ acked: (_, attempt, accepted) => acks.push({ attempt, accepted }) });
    const redeliveries = record(pool, 'redelivery');
    const gate = new Gate();
    await pool.started();
    const result = await pool.run('faulty', { faults: ['block'], gate: gate.id }, { leaseMs: 300 });
    expect(result).toMatchObject({ attempt: 2 });
    expect(redeliveries).toMatchObject([{ reason: 'lease', cause: { code: 'SKUA_LEASE_EXPIRED' }, charged: true }]);

    gate.open();
    await until(() => pool.stats().staleAcks === 1);
    expect(acks).toEqual([
      { attempt: 2, accepted: true },
      { attempt: 1, accepted: false },
    ]);
    expect(pool.stats().completed).toBe(1);
  });

  test.each(['spin', 'hang'])('frees the only thread from a %s after graceMs', async (fault) => {
    const pool = startPool({ leaseMs: 300, graceMs: 10 });
    const exit = next(pool, 'workerExit');
    expect(await pool.run('faulty', { faults: [fault] })).toMatchObject({ attempt: 2 });
    expect(await exit).toMatchObject({ reason: 'terminated' });
  });

  test('that expires every time ends in a dead letter', async () => {
    const pool = startPool({ leaseMs: 10, maxAttempts: 2, graceMs: Infinity });
    expect(await rejection(pool.run('faulty', { faults: ['stall', 'stall'] }))).toMatchObject({
      code: 'SKUA_DEAD_LETTER',
      attempts: [{ reason: 'lease' }, { reason: 'lease' }],
    });
  });
});
