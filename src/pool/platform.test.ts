// What the pool assumes of Node, checked on bare threads. If one of these fails, so does the code that it names.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { MessageChannel, receiveMessageOnPort, Worker, type WorkerOptions } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { runScript, upTo } from './fixtures/harness.js';

/** The script has `words`, `port` and `parentPort`. */
function thread(script: string, options?: WorkerOptions) {
  const words = new Int32Array(new SharedArrayBuffer(8));
  const { port1, port2 } = new MessageChannel();
  const prelude = `const { parentPort, workerData: { words, port } } = require('node:worker_threads');`;
  const workerData = { words, port: port2 };
  const worker = new Worker(prelude + script, { ...options, eval: true, workerData, transferList: [port2] });
  onTestFinished(async () => void (await worker.terminate()));
  const exit = new Promise((resolve) => worker.on('exit', resolve));
  return { worker, words, port: port1, exit };
}

test('performance.now() is one clock on all threads, as leases need', async () => {
  const before = performance.now();
  const [reading] = await once(thread('parentPort.postMessage(performance.now())').worker, 'message');
  expect(reading).toBeGreaterThan(before);
  expect(reading).toBeLessThan(performance.now());
});

test('a message can be polled as soon as a later atomic store is seen, as an ack with a payload needs', () => {
  const { words, port } = thread(`for (let n = 1; n <= 2000; n++) {
    port.postMessage(n);
    Atomics.store(words, 0, n);
    Atomics.notify(words, 0);
  }`);
  for (const seen of upTo(2000)) {
    while (Atomics.load(words, 0) === seen) Atomics.wait(words, 0, seen);
    expect(receiveMessageOnPort(port)?.message).toBe(seen + 1);
  }
});

test('what a thread posted can still be polled at its exit, as reclaiming needs', async () => {
  const { worker, port } = thread(`port.postMessage('last words'); process.exit(3);`);
  const heard = new Promise((resolve) => worker.on('exit', (code) => resolve([code, receiveMessageOnPort(port)])));
  expect(await heard).toEqual([3, { message: 'last words' }]);
});

test('terminate() stops a loop, runs no finally, and nothing is written after exit, as reuse needs', async () => {
  const { worker, words } = thread(`
    parentPort.postMessage('looping');
    try { for (;;) Atomics.add(words, 0, 1); } finally { words[1] = 1; }`);
  await once(worker, 'message');
  await worker.terminate();
  const atExit = [...words];
  await sleep(20);
  expect([[...words], words[1]]).toEqual([atExit, 0]);
});

test('a heap that grows past its limit ends only its thread, with an error before the exit', async () => {
  const { worker, exit } = thread('for (const hoard = []; ; ) hoard.push(new Array(10_000).fill(0));', {
    resourceLimits: { maxOldGenerationSizeMb: 16 },
  });
  const errors: unknown[] = [];
  worker.on('error', (error) => errors.push(error));
  await exit;
  expect(errors).toMatchObject([{ code: 'ERR_WORKER_OUT_OF_MEMORY' }]);
});

test('a pending waitAsync keeps neither a thread nor the process alive, so the pool decides what does', async () => {
  const wait = 'Atomics.waitAsync(new Int32Array(new SharedArrayBuffer(4)), 0, 0);';
  expect(await thread(wait).exit).toBe(0);
  expect(await runScript(wait)).toEqual({ stdout: '', stderr: '' });
});

test('a tick asked for in a microtask runs after all microtasks, which is how the ack loop knows it may wait', async () => {
  const order: string[] = [];
  await Promise.resolve();
  const ticked = new Promise((resolve) => process.nextTick(() => resolve(order.push('tick'))));
  queueMicrotask(() => queueMicrotask(() => order.push('microtask')));
  await ticked;
  expect(order).toEqual(['microtask', 'tick']);
});
