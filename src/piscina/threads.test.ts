import { once } from 'node:events';
import { setImmediate as turn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Gate, rejection, until, upTo } from '../pool/fixtures/harness.js';
import { fixturePath, startPiscina } from './fixtures/start.js';
import { FixedQueue } from './index.js';

describe.each([
  ['in shared memory', () => ({})],
  ['on the main thread', () => ({ taskQueue: new FixedQueue() })],
])('with tasks waiting %s', (_, queue) => {
  test('a crash fails the running task once, and no waiting one', async () => {
    const pool = startPiscina(queue());
    const gate = new Gate();
    const calls = [pool.run(0), rejection(pool.run(gate.id, { name: 'exitTheFirstTime' })), pool.run(2)];
    expect(await Promise.all(calls)).toEqual([0, new Error('worker exited with code: 1'), 2]);
    expect(gate.arrivals).toBe(1);
  });

  test('maxAttempts runs a crashed task again', async () => {
    const pool = startPiscina({ ...queue(), maxAttempts: 2, name: 'exitTheFirstTime' });
    expect(await Promise.all([pool.run(new Gate().id), pool.run(new Gate().id)])).toEqual([2, 2]);
    expect((await rejection(pool.run('always', { name: 'throwUncaught' }))).message).toBe('always');
  });

  test('a file that does not load fails every call with its own error', async () => {
    const pool = startPiscina({ ...queue(), filename: fixturePath('broken.cjs'), minThreads: 0, maxThreads: 2 });
    for (const _round of upTo(2)) {
      const errors = await Promise.all(upTo(5).map(() => rejection(pool.run(0))));
      expect(errors.map((error) => error.code)).toEqual(upTo(5).map(() => 'BROKEN'));
      expect(pool.threads).toEqual([]);
    }
  });

  test('surplus threads stop, and start again on demand', async () => {
    const pool = startPiscina({ ...queue(), minThreads: 0, maxThreads: 2 });
    for (const _round of upTo(2)) {
      const gate = new Gate();
      const calls = upTo(2).map(() => pool.run({ gateId: gate.id }, { name: 'hold' }));
      await gate.reached(2);
      gate.open();
      await Promise.all(calls);
      await until(() => pool.threads.length === 0);
    }
  });

  test('close finishes the waiting tasks even if the last thread dies', async () => {
    const pool = startPiscina(queue());
    const calls = [rejection(pool.run(3, { name: 'exit' })), pool.run('waited')];
    await pool.close();
    expect(await Promise.all(calls)).toEqual([new Error('worker exited with code: 3'), 'waited']);
  });

  test('a forced close rejects the waiting task, and lets the running one finish', async () => {
    const pool = startPiscina({ ...queue(), name: 'hold' });
    const gate = new Gate();
    const calls = [pool.run({ gateId: gate.id }), rejection(pool.run({ gateId: gate.id }))];
    await gate.reached();
    const closed = pool.close({ force: true });
    expect((await calls[1]).cause).toBe('pool is closed');
    await turn();
    gate.open();
    expect(await calls[0]).toBe(gate.id);
    await closed;
  });

  test('a pool that was destroyed with tasks waiting can be used and closed', async () => {
    const pool = startPiscina(queue());
    const calls = upTo(3).map(() => rejection(pool.run(0)));
    await Promise.all([pool.destroy(), ...calls]);
    const call = pool.run('again');
    await pool.close();
    expect(await call).toBe('again');
  });

  test('a thread that is stopped while it loads is announced as created, then as destroyed', async () => {
    const pool = startPiscina({ ...queue(), minThreads: 0 });
    const events = [];
    for (const event of ['workerCreate', 'workerDestroy']) pool.on(event, ({ id }) => events.push([event, id]));
    const call = rejection(pool.run(0));
    const [{ threadId }] = pool.threads;
    await Promise.all([pool.destroy(), call]);
    expect(events).toEqual([
      ['workerCreate', threadId],
      ['workerDestroy', threadId],
    ]);
  });

  test('a pool works again after destroy', async () => {
    const pool = startPiscina(queue());
    const first = await pool.run(null, { name: 'whichThread' });
    await pool.destroy();
    expect(await pool.run(null, { name: 'whichThread' })).toBeGreaterThan(first);
  });
});

test('a file that does not load is an error event when no call can be told', async () => {
  const [error] = await once(startPiscina({ filename: fixturePath('broken.cjs') }), 'error');
  expect(error.code).toBe('BROKEN');
});

test('an error in an idle thread is an error event, and the thread is replaced', async () => {
  const pool = startPiscina();
  const gate = new Gate();
  await pool.run(gate.id, { name: 'throwWhenIdle' });
  gate.open();
  expect((await once(pool, 'error'))[0].message).toBe('thrown while idle');
  expect(pool.threads).toHaveLength(1);
});

test('more aborts at once than there are spare places leave a working pool', async () => {
  const pool = startPiscina({ concurrentTasksPerWorker: 2, minThreads: 6, maxThreads: 6 });
  const controller = new AbortController();
  const calls = upTo(6).map(() => rejection(pool.run(0, { signal: controller.signal })));
  controller.abort();
  await Promise.all(calls);
  expect(await pool.run('after')).toBe('after');
  await until(() => pool.threads.length === 6);
});

test('sizes beyond the limits of the runtime are accepted', async () => {
  const pool = startPiscina({ maxThreads: Infinity, concurrentTasksPerWorker: Infinity, idleTimeout: 2 ** 40 });
  expect(await pool.run(1)).toBe(1);
});
