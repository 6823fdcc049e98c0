import { describe, expect, test } from 'vitest';
import type { Pool } from '../../index.js';
import { Gate, next, occupy, record, rejection, startPool, until, upTo } from '../fixtures/harness.js';

const always = (fault: string) => ({ faults: upTo(10).map(() => fault) });

/** A worker with three harmless items in flight, and room for one more. */
async function crowd(options = {}, itemOptions = {}) {
  const pool = startPool({ concurrency: 4, maxAttempts: 2, backoff: { initialMs: 0 }, ...options });
  const gate = new Gate();
  const redeliveries = record(pool, 'redelivery');
  const neighbours = Promise.allSettled(upTo(3).map(() => pool.run('holdAsync', gate.id, itemOptions)));
  await gate.reached(3);
  const charged = () => redeliveries.filter((event) => event.charged).map(({ task }) => task);
  return { pool, gate, neighbours, charged };
}

const RAN_AGAIN = upTo(3).map(() => ({ status: 'fulfilled', value: { attempt: 2 } }));

describe('with several items in flight', () => {
  test.each(['exit', 'uncaught'])(
    'a death by %s charges nobody until the poison item has died alone',
    async (fault) => {
      const { pool, gate, neighbours, charged } = await crowd();
      const poison = rejection(pool.run('faulty', always(fault)));
      await next(pool, 'workerExit');
      gate.open();
      expect((await poison).attempts).toHaveLength(2);
      expect(await neighbours).toMatchObject(RAN_AGAIN);
      expect([charged(), pool.deadLetters.list().map(({ task }) => task)]).toEqual([['faulty'], ['faulty']]);
    },
  );

  test('an uncharged rerun takes ctx.attempt past maxAttempts', async () => {
    const { pool, gate } = await crowd();
    const result = pool.run('faulty', { faults: ['exit', 'exit'] });
    await next(pool, 'workerExit');
    gate.open();
    expect(await result).toMatchObject({ attempt: 3 });
  });

  test('a task that blocks the thread past their leases is the only one charged', async () => {
    const { pool, gate, neighbours, charged } = await crowd({ leaseMs: 400, graceMs: 0 });
    const poison = rejection(pool.run('faulty', always('block')));
    await next(pool, 'workerExit');
    gate.open();
    expect((await poison).attempts).toMatchObject([{ reason: 'lease' }, { reason: 'lease' }]);
    expect([await neighbours, charged()]).toMatchObject([RAN_AGAIN, ['faulty']]);
  });

  test('those whose leases are still running when their blocked thread is terminated are suspects too', async () => {
    const [pool, gate] = [startPool({ concurrency: 4, graceMs: 0 }), new Gate()];
    const calls = [300, 60_000, 60_000].map((leaseMs) => pool.run('countCompany', gate.id, { leaseMs }));
    await gate.reached(3);
    await pool.run('faulty', { faults: ['block'] }, { leaseMs: 60_000 });
    // Bystanders would have run again together.
    expect(await Promise.all(calls)).toEqual([0, 0, 0]);
  });

  test('a thread that is terminated for one aborted item charges no other', async () => {
    const { pool, gate, neighbours, charged } = await crowd({ graceMs: 0 });
    const [stubborn, controller] = [new Gate(), new AbortController()];
    const aborted = rejection(pool.run('hold', stubborn.id, { signal: controller.signal }));
    await stubborn.reached();
    controller.abort();
    await Promise.all([aborted, gate.reached(6)]);
    gate.open();
    expect([await neighbours, charged()]).toMatchObject([RAN_AGAIN, []]);
  });

  test('nor does it suspect them for a block that has passed', async () => {
    const { pool, gate, neighbours } = await crowd({ concurrency: 8, graceMs: Infinity });
    const [stubborn, controller] = [new Gate(), new AbortController()];
    const aborted = rejection(pool.run('holdAsync', stubborn.id, { signal: controller.signal, graceMs: 0 }));
    await stubborn.reached();
    await rejection(pool.run('holdUntilAborted', new Gate().id, { leaseMs: 400, maxAttempts: 1 }));
    await pool.run('nap', 20);
    controller.abort();
    // Suspects would run one at a time.
    await Promise.all([aborted, gate.reached(6)]);
    gate.open();
    expect(await neighbours).toMatchObject(RAN_AGAIN);
  });

  test('an at-most-once bystander is dead-lettered, not run again', async () => {
    const { pool, gate, neighbours } = await crowd({}, { maxAttempts: 1 });
    await pool.run('faulty', { faults: ['exit'] });
    expect(await neighbours).toMatchObject(upTo(3).map(() => ({ reason: { code: 'SKUA_DEAD_LETTER' } })));
    expect(gate.arrivals).toBe(3);
  });

  test('a suspect gets a worker to itself, although other items keep coming', async () => {
    const pool = startPool({ concurrency: 4 });
    let traffic = true;
    const producers = upTo(8).map(async () => {
      while (traffic) await pool.run('nap', 2);
    });
    const result = await pool.run('faulty', { faults: ['uncaught', 'throw'] }, { retryOnError: true });
    traffic = false;
    await Promise.all(producers);
    expect(result).toMatchObject({ attempt: 3 });
  });
});

describe('with many items in flight', () => {
  const CROWD = 32;
  const options = { concurrency: 2 * CROWD, maxAttempts: 2, backoff: { initialMs: 0 } };

  test.each([
    ['calls', (pool: Pool, gate: Gate) => Promise.all(upTo(CROWD).map(() => pool.run('holdAsync', gate.id)))],
    ['loops', (pool: Pool, gate: Gate) => Promise.all(upTo(CROWD).map(() => pool.map('holdAsync', [gate.id])))],
  ])('half of the %s that a kill took run again at once, and new work runs beside them', async (_, fill) => {
    const [pool, gate] = [startPool(options), new Gate()];
    const results = fill(pool, gate);
    await gate.reached(CROWD);
    pool.killWorker();
    await gate.reached(1.5 * CROWD);
    expect([await pool.run('echo', 'new'), gate.arrivals]).toEqual(['new', 1.5 * CROWD]);
    gate.open();
    expect((await results).flat()).toMatchObject(upTo(CROWD).map(() => ({ attempt: 2 })));
  });

  test('so do half of those whose leases a blocked thread has let expire', async () => {
    const [pool, gate] = [startPool({ ...options, graceMs: 1e6 }), new Gate()];
    const redeliveries = record(pool, 'redelivery');
    const results = Promise.all(upTo(CROWD - 1).map(() => pool.run('holdAsync', gate.id, { leaseMs: 500 })));
    await occupy(pool, { maxAttempts: 1 });
    await until(() => redeliveries.length === CROWD - 1);
    pool.killWorker();
    await gate.reached(CROWD - 1 + CROWD / 2);
    gate.open();
    await results;
    expect(redeliveries.filter(({ charged }) => charged)).toEqual([]);
  });

  test('a poison item is found in a logarithmic number of crashes, while the traffic around it goes on', async () => {
    const pool = startPool(options);
    const [exits, redeliveries] = [record(pool, 'workerExit'), record(pool, 'redelivery')];
    let traffic = true;
    const producers = upTo(CROWD).map(async () => {
      while (traffic) await pool.run('nap', 5);
    });
    const { attempts } = await rejection(pool.run('faulty', { faults: upTo(50).map(() => 'uncaught') }));
    traffic = false;
    await Promise.all(producers);
    expect(attempts).toHaveLength(2);
    expect(exits.length).toBeLessThanOrEqual(Math.log2(CROWD) + 2);
    expect(redeliveries.filter(({ charged }) => charged)).toMatchObject([{ task: 'faulty' }]);
  });

  test('suspects that are cancelled pass their turns on', async () => {
    const [pool, gate, controller] = [startPool(options), new Gate(), new AbortController()];
    const { signal } = controller;
    const aborted = upTo(CROWD - 1).map(() => rejection(pool.run('holdAsync', gate.id, { signal })));
    const last = pool.run('holdAsync', gate.id);
    await gate.reached(CROWD);
    pool.killWorker();
    await next(pool, 'workerExit');
    controller.abort();
    gate.open();
    await Promise.all(aborted);
    expect(await last).toMatchObject({ attempt: 2 });
  });
});
