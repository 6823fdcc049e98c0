import { expect, test } from 'vitest';
import type { Pool, PoolOptions } from '../../index.js';
import { fixture, Gate, next, record, recordWarnings, rejection, startPool, until } from '../fixtures/harness.js';

const STICKY = { sticky: true };

function start(options?: PoolOptions): Pool {
  const pool = startPool(options, fixture('sticky-tasks.js'));
  record(pool, 'workerExit');
  return pool;
}

async function readAfterKill(pool: Pool): Promise<unknown[]> {
  pool.killWorker();
  await next(pool, 'workerExit');
  return pool.run('read');
}

function openGate(): number {
  const gate = new Gate();
  gate.open();
  return gate.id;
}

test('a replacement runs the latest sticky call of each task after setup, with what it was given then', async () => {
  let request = 'then';
  const pool = start({ context: { capture: () => request } });
  const config = pool.share({ level: 1 });
  await pool.broadcast('first', 'replaced', STICKY);
  await pool.broadcast('second', config, STICKY);
  await pool.broadcast('first', 'kept', STICKY);
  await pool.broadcast('first', 'not sticky');
  pool.unshare(config);
  config.level = 2;
  request = 'now';
  expect(await readAfterKill(pool)).toEqual(['setup', ['second', { level: 1 }, 'then'], ['first', 'kept']]);
});

test('a pool without threads starts one for it, and recycled ones run it once each', async () => {
  const pool = start({ minThreads: 0, recycle: { afterTasks: 1 } });
  expect(await rejection(pool.broadcast('frist', 1, STICKY))).toMatchObject({ code: 'SKUA_UNKNOWN_TASK' });
  expect(await pool.broadcast('first', 1, STICKY)).toEqual([0]);
  for (const _ of [1, 2]) expect(await pool.run('read')).toEqual(['setup', ['first', 1]]);
});

test('it reaches every group', async () => {
  const pool = start({ groups: { side: {} } });
  expect(await pool.broadcast('first', 1, STICKY)).toEqual([0, 1]);
  pool.killWorker(1);
  await next(pool, 'workerExit');
  expect(await pool.run('read', undefined, { group: 'side' })).toEqual(['setup', ['first', 1]]);
});

test('one that is redelivered behind its successor does not undo it', async () => {
  const pool = start();
  const calls = [{ value: 1, gate: new Gate().id, exits: 1 }, { value: 2 }];
  expect(await Promise.all(calls.map((input) => pool.broadcast('fragile', input, STICKY)))).toEqual([[1], [2]]);
  expect(await pool.run('read')).toEqual(['setup', 1, 2]);
  expect(await readAfterKill(pool)).toEqual(['setup', 2]);
});

test('nor does one that is slower than its successor, on a thread that runs several items at once', async () => {
  const [pool, gate] = [start({ concurrency: 4 }), new Gate()];
  await pool.started();
  const calls = [gate.id, openGate()].map((id, value) => pool.broadcast('slow', { value, gate: id }, STICKY));
  await gate.reached();
  expect(await pool.broadcast('read')).toEqual([['setup']]);
  gate.open();
  await Promise.all(calls);
  expect(await pool.run('read')).toEqual(['setup', 0, 1]);
});

test('on a thread that runs one item at a time, no later call passes one that waits behind another', async () => {
  const [pool, gate] = [start(), new Gate()];
  await pool.started();
  const calls = [gate.id, openGate()].map((id, value) => pool.broadcast('slow', { value, gate: id }, STICKY));
  const read = pool.broadcast('read');
  gate.open();
  await Promise.all(calls);
  expect(await read).toEqual([['setup', 0, 1]]);
});

test('one that fails is dropped and leaves the earlier one, also on a thread that starts meanwhile', async () => {
  const pool = start();
  await pool.broadcast('fragile', { value: 1 }, STICKY);
  await expect(pool.broadcast('fragile', { value: 2, gate: openGate() }, STICKY)).rejects.toThrow('no 2');
  expect(await readAfterKill(pool)).toEqual(['setup', 1]);
  pool.killWorker();
  await expect(pool.broadcast('fragile', { value: 3, gate: openGate() }, STICKY)).rejects.toThrow('no 3');
  expect(await pool.run('read')).toEqual(['setup', 1]);
});

test('a failure on a later thread is a failure to start, which a new sticky call mends', async () => {
  const warnings = recordWarnings();
  const pool = start();
  const gate = new Gate();
  await pool.broadcast('fragile', { value: 1, gate: gate.id }, STICKY);
  gate.open();
  const waiting = readAfterKill(pool);
  await until(() => warnings.length > 0);
  expect(warnings[0].message).toMatch(/did not start.*The sticky broadcast of "fragile" failed: no 1/);
  expect(await pool.broadcast('fragile', { value: 2 }, STICKY)).toEqual([2]);
  expect(await waiting).toEqual(['setup', 2]);
});

test('every thread gets one capture, in which a shared value is as it was shared', async () => {
  const pool = start();
  const config = pool.share({ level: 1 });
  let reads = 0;
  config.level = 2;
  const input = Object.defineProperty({ config }, 'reads', { get: () => ++reads, enumerable: true });
  await pool.broadcast('first', input, STICKY);
  pool.unshare(config);
  const log = ['setup', ['first', { config: { level: 1 }, reads: 1 }]];
  expect([await pool.run('read'), await readAfterKill(pool)]).toEqual([log, log]);
});

test('a bad option or input rejects, and leaves nothing for later threads', async () => {
  const pool = start();
  for (const options of [{ sticky: 1 }, { stick: true }]) {
    expect(await rejection(pool.broadcast('first', 1, options as never))).toMatchObject({
      code: 'SKUA_INVALID_OPTION',
    });
  }
  expect((await rejection(pool.broadcast('first', { run() {} }, STICKY))).message).toContain('input.run');
  expect(await readAfterKill(pool)).toEqual(['setup']);
});
