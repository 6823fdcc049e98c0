import { getEventListeners } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import { expect, test } from 'vitest';
import { Gate, rejection, upTo } from '../pool/fixtures/harness.js';
import { fixturePath, startPiscina } from './fixtures/start.js';
import { FixedQueue, move, queueOptionsSymbol } from './index.js';

test('one thread runs every burst in the order of its calls', async () => {
  const pool = startPiscina();
  for (let burst = 0; burst < 100; burst++) {
    const input = { gateId: new Gate().id };
    expect(await Promise.all(upTo(3).map(() => pool.run(input, { name: 'arrive' })))).toEqual([1, 2, 3]);
  }
});

test('waiting tasks run while the main thread is blocked', async () => {
  const pool = startPiscina();
  const gate = new Gate();
  const calls = upTo(100).map(() => pool.run({ gateId: gate.id }, { name: 'arrive' }));
  gate.blockUntilReached(100);
  expect(await Promise.all(calls)).toEqual(upTo(100).map((index) => index + 1));
});

test('a task with shared memory and a port starts while the main thread is blocked', async () => {
  const pool = startPiscina();
  const gate = new Gate();
  const { port1: port } = new MessageChannel();
  const input = { gateId: gate.id, shared: new SharedArrayBuffer(8), port };
  const call = pool.run(input, { name: 'arrive', transferList: [port] });
  gate.blockUntilReached();
  expect(await call).toBe(1);
});

test('a moved input reaches a thread that is still loading', async () => {
  expect(await startPiscina({ name: 'promised' }).run(move(new Uint8Array([1])))).toEqual([new Uint8Array([1])]);
});

test('the input of a call aborted before it started reaches no other call', async () => {
  const pool = startPiscina();
  const controller = new AbortController();
  const aborted = rejection(pool.run(move(new ArrayBuffer(1)), { signal: controller.signal }));
  controller.abort();
  expect((await pool.run(move(new ArrayBuffer(2)))).byteLength).toBe(2);
  expect((await aborted).name).toBe('AbortError');
  expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
});

test('an abort that races with the end of its task harms no other task', async () => {
  const pool = startPiscina();
  for (let round = 0; round < 40; round++) {
    const controller = new AbortController();
    const first = pool.run('first', { signal: controller.signal }).catch((error) => error.name);
    const others = upTo(20).map((index) => pool.run(index));
    for (const until = performance.now() + round * 0.01; performance.now() < until; );
    controller.abort();
    expect(await Promise.all([first, ...others])).toEqual(['AbortError', ...upTo(20)]);
  }
});

test("a task's messages come before its result", async () => {
  const pool = startPiscina();
  const messages = [];
  pool.on('message', (message) => messages.push(message));
  for (const index of upTo(100)) {
    await pool.run(index, { name: 'tell' });
    expect(messages.at(-1)).toBe(index);
  }
});

test('a value that cannot be cloned gives a DataCloneError with its path', async () => {
  const pool = startPiscina();
  const message = expect.stringContaining('input.save could not be cloned');
  expect(await rejection(pool.run({ save() {} }))).toMatchObject({ name: 'DataCloneError', message });
  expect((await rejection(pool.run(0, { name: 'returnFunction' }))).name).toBe('DataCloneError');
  expect(pool.idleThreads).toBe(1);
});

test("a task file may use piscina's own move, on a small Buffer too", async () => {
  const pool = startPiscina({ filename: fixturePath('moving.cjs'), name: 'moveBack' });
  expect(await pool.run(new Uint8Array([1, 2]))).toEqual(new Uint8Array([1, 2]));
  expect(await pool.run(null, { name: 'bytesLeft' })).toBe(0);
  expect(Buffer.from(await pool.run(Buffer.from('small'))).toString()).toBe('small');
});

test("a task's stack names its file, and not the layer's inlined module", async () => {
  const { stack } = await rejection(startPiscina().run('oops', { name: 'fail' }));
  expect(stack).toContain('handlers.js');
  expect(stack).not.toContain('data:');
});

test('handlers are still found once the table of task names is full', async () => {
  const pool = startPiscina();
  const misses = upTo(60).map((index) => rejection(pool.run(0, { name: 'x'.repeat(index * 1200) })));
  for (const { message } of await Promise.all(misses)) expect(message).toMatch(/^No handler function exported/);
  const filename = `${fixturePath('.')}${'./'.repeat(20_000)}handlers.js`;
  expect(await pool.run(5, { filename, name: 'promised' })).toEqual([5]);
});

test('a custom queue decides the order', async () => {
  class ByRank extends FixedQueue {
    push(task) {
      const tasks = [task, ...upTo(this.size).map(() => this.shift())];
      for (const each of tasks.sort((a, b) => a[queueOptionsSymbol] - b[queueOptionsSymbol])) super.push(each);
    }
  }
  const pool = startPiscina({ taskQueue: new ByRank(), name: 'arrive' });
  const gateId = new Gate().id;
  const turns = [9, 3, 1, 2].map((rank) => pool.run({ gateId, [queueOptionsSymbol]: rank }));
  expect(await Promise.all(turns)).toEqual([1, 4, 2, 3]);
});

test('a load balancer may give a thread more than concurrentTasksPerWorker', async () => {
  const pool = startPiscina({ loadBalancer: (_task, [worker]) => worker, name: 'hold' });
  const gate = new Gate();
  const calls = upTo(5).map(() => pool.run({ gateId: gate.id }));
  await gate.reached(5);
  gate.open();
  expect(await Promise.all(calls)).toEqual(upTo(5).map(() => gate.id));
});

test('an error in the load balancer rejects the call that it was asked about', async () => {
  const pool = startPiscina({
    loadBalancer(task, [worker]) {
      if (task.name === 'later') throw new Error('no thread for that');
      return worker.currentUsage === 0 ? worker : null;
    },
  });
  const calls = [pool.run(1), pool.run(2), pool.run(3, { name: 'later' }), pool.run(4)];
  const outcomes = calls.map((call) => call.catch((error) => error.message));
  expect(await Promise.all(outcomes)).toEqual([1, 2, 'no thread for that', 4]);
});

test('every call is timed, and utilization is the share of time spent running', async () => {
  const pool = startPiscina({ workerHistogram: true });
  const created = new Promise((resolve) => pool.once('workerCreate', resolve));
  await Promise.all(upTo(50).map((index) => pool.run(index)));
  const { mean } = pool.histogram.runTime;
  const [before, utilization, after] = [pool.duration, pool.utilization, pool.duration];
  expect(utilization).toBeLessThanOrEqual((50.001 * mean) / before);
  expect(utilization).toBeGreaterThanOrEqual((49.999 * mean) / after);
  expect((await created).histogram).toEqual(pool.histogram.runTime);
});
