import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createPool, type Pool, type PoolOptions } from '../index.js';
import { next, record, rejection, upTo } from '../pool/fixtures/harness.js';
import * as tasks from './fixtures/tasks.js';
import { createTestPool } from './index.js';

const KINDS: Record<string, (options: PoolOptions) => Pool> = {
  'a real pool': (options) => createPool(new URL('fixtures/tasks.js', import.meta.url), options),
  'a test pool': (options) => createTestPool(tasks, options),
};

describe.each(Object.keys(KINDS))('%s', (kind) => {
  function start(options: PoolOptions = {}): Pool {
    const pool = KINDS[kind]({ threads: 1, ...options });
    onTestFinished(() => pool.destroy());
    return pool;
  }

  test('runs setup, captures inputs at the call, and copies them both ways', async () => {
    const pool = start();
    const list = [2, 1];
    const sorted = pool.run('sort', list);
    list.push(0);
    expect([await sorted, list, await pool.run('isSetUp')]).toEqual([[1, 2], [2, 1, 0], true]);
    const rich = { at: new Date(1), map: new Map([[1n, Buffer.from('a')]]), large: 'x'.repeat(5 << 20) };
    expect(await pool.run('echo', rich)).toStrictEqual(rich);
    class Point {
      x = 1;
    }
    expect(await pool.run('echo', new Point())).toStrictEqual({ x: 1 });
  });

  test('refuses what cannot be copied and unknown tasks, and passes on errors whole', async () => {
    const pool = start();
    const refusal = (path: string) => ({ code: 'SKUA_UNCLONEABLE', message: expect.stringContaining(path) });
    expect(await rejection(pool.run('echo', { run() {} }))).toMatchObject(refusal('input.run'));
    expect(await rejection(pool.run('leak'))).toMatchObject(refusal('result.callback'));
    expect(await rejection(pool.run('setup'))).toMatchObject({ code: 'SKUA_UNKNOWN_TASK' });
    const error = await rejection(pool.run('fail', 'E_MINE'));
    expect([error instanceof RangeError, error.code]).toEqual([true, 'E_MINE']);
  });

  test('moves what is transferred', async () => {
    const { port1, port2 } = new MessageChannel();
    const back = await start().run('greetThrough', port2, { transfer: [port2] });
    expect([back === port2, await once(port1, 'message')]).toEqual([false, ['hello']]);
    back.close();
  });

  test('gives a task its key, captured context and progress', async () => {
    const storage = new AsyncLocalStorage<string>();
    const pool = start({ context: { capture: () => storage.getStore() } });
    const heard: unknown[] = [];
    const options = { key: 'k', onProgress: (value: unknown) => heard.push(value) };
    const described = await storage.run('request', () => pool.run('describe', undefined, options));
    expect([described, heard]).toEqual([{ key: 'k', context: 'request' }, ['halfway']]);
  });

  test('passes on a flood of progress from a task that never yields', async () => {
    let heard = 0;
    await start().run('report', 5000, { onProgress: () => heard++ });
    expect(heard).toBe(5000);
  });

  test('calls tasks as functions, shares values, and keeps sticky state and classes of errors', async () => {
    const pool = start({ errorClasses: [tasks.Refused] });
    expect(await pool.tasks.echo(pool.share({ level: 1 }), 2)).toEqual({ level: 1 });
    expect(await rejection(pool.tasks.refuse())).toBeInstanceOf(tasks.Refused);
    await pool.broadcast('note', 'sticky', { sticky: true });
    await pool.tasks.note('overwritten');
    pool.killWorker();
    await next(pool, 'workerExit');
    expect(await pool.tasks.note('last')).toBe('sticky');
  });

  test('retries, and keeps a dead letter', async () => {
    const pool = start({ retryOnError: true, backoff: { initialMs: 1 } });
    expect(await pool.run('succeedOn', 3)).toBe(3);
    expect(await rejection(pool.run('succeedOn', 4))).toMatchObject({ code: 'SKUA_DEAD_LETTER' });
    expect(await pool.deadLetters.replay(pool.deadLetters.list()[0].id)).toBe(4);
  });

  test('aborts, times out, and redelivers after a kill', async () => {
    const pool = start();
    const exits = record(pool, 'workerExit');
    const stop = new AbortController();
    const aborted = pool.run('hangOnce', 0, { signal: stop.signal, onProgress: () => stop.abort() });
    expect(await rejection(aborted)).toMatchObject({ name: 'AbortError' });
    expect(await rejection(pool.run('hangOnce', 0, { timeoutMs: 5 }))).toMatchObject({ code: 'SKUA_TIMEOUT' });
    expect(await pool.run('hangOnce', 0, { onProgress: () => pool.killWorker() })).toBe(2);
    expect(exits).toMatchObject([{ reason: 'killed' }]);
  });

  test('runs loops, broadcasts and forks on several workers, and closes', async () => {
    const pool = start({ threads: 2 });
    expect(await pool.map('echo', upTo(5000))).toEqual(upTo(5000));
    expect(await pool.reduceRange('sumRange', { start: 0, end: 1000 }, (a: number, b: number) => a + b)).toBe(499_500);
    expect(await pool.broadcast('whoAmI')).toEqual([0, 1]);
    expect(await pool.run('fibonacci', 15)).toBe(610);
    expect(await pool.run('forkUntilStolen')).toBe(8);
    await pool.close();
    expect(await rejection(pool.run('echo'))).toMatchObject({ code: 'SKUA_CLOSED' });
  });
});
