import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import type { Pool, RunOptions } from '../../index.js';
import { fixture, Gate, next, record, rejection, startPool, until } from '../fixtures/harness.js';

const TASKS = fixture('function-tasks.js');

const CALLS: Record<string, (pool: Pool, gate: number, options: RunOptions) => Promise<unknown>> = {
  call: (pool, gate, options) => pool.run('hold', gate, options),
  loop: (pool, gate, options) => pool.map('hold', [gate], options as never),
  'stolen child': (pool, gate, options) => pool.run('holdInChild', gate, options),
};

const block = (ms: number): unknown => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

async function abandon(pool: Pool, kind: string, graceMs: number): Promise<Gate> {
  const gate = new Gate();
  const stop = new AbortController();
  await pool.started();
  const aborted = rejection(CALLS[kind](pool, gate.id, { signal: stop.signal, graceMs }));
  await gate.reached();
  stop.abort();
  await aborted;
  return gate;
}

test.each(Object.keys(CALLS))("a %s with a graceMs of Infinity finishes, whatever the pool's", async (kind) => {
  const pool = startPool({ threads: 2, graceMs: 0 }, TASKS);
  const exits = record(pool, 'workerExit');
  const gate = await abandon(pool, kind, Infinity);
  await sleep(30);
  gate.open();
  await until(() => pool.stats().staleAcks === 1);
  await pool.broadcast('list');
  expect(exits).toEqual([]);
});

test("a call's graceMs ends its thread in a pool that would wait for ever", async () => {
  const pool = startPool({ graceMs: Infinity }, TASKS);
  const exit = next(pool, 'workerExit');
  await abandon(pool, 'call', 1);
  expect(await exit).toMatchObject({
    reason: 'terminated',
    cause: { message: expect.stringContaining(' 1 ms after') },
  });
});

test('a busy main thread does not cost a worker its thread for an aborted call whose input it had yet to send', async () => {
  const graceMs = 500;
  const pool = startPool({ threads: 1, graceMs });
  const exits = record(pool, 'workerExit');
  const stop = new AbortController();
  const byPort = new ArrayBuffer(2 ** 20);
  await pool.started();
  // From here the event loop comes to its timers before the pool has another turn.
  await setImmediate();
  const aborted = rejection(pool.run('echo', byPort, { signal: stop.signal, transfer: [byPort] }));
  while (pool.stats().running === 0) block(1);
  stop.abort();
  block(graceMs + 10);
  await aborted;
  await until(() => pool.stats().staleAcks + exits.length > 0);
  expect(await pool.run('echo', 1)).toBe(1);
  expect(exits).toEqual([]);
});

test('a thread that blocks before it reads the input of an aborted call is terminated', async () => {
  const pool = startPool({ threads: 1, graceMs: 20 }, TASKS);
  const exit = next(pool, 'workerExit');
  const [start, held] = [new Gate(), new Gate()];
  const stop = new AbortController();
  const byPort = new ArrayBuffer(2 ** 20);
  await pool.run('holdAfterReturning', [start.id, held.id]);
  const aborted = rejection(pool.run('list', byPort, { signal: stop.signal, transfer: [byPort] }));
  // This thread keeps its turn, so the worker's request for the input has had no answer at the abort.
  while (pool.stats().running === 0) block(1);
  start.open();
  held.blockUntilReached();
  stop.abort();
  await aborted;
  expect(await exit).toMatchObject({ reason: 'terminated' });
});
