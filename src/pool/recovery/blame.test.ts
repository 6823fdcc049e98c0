import { describe, expect, test } from 'vitest';
import { Gate, next, record, rejection, startPool, upTo } from '../fixtures/harness.js';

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
