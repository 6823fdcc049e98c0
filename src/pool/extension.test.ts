import { describe, expect, test } from 'vitest';
import type { Pool, RunOptions } from '../index.js';
import { EXTENSION, type Outcome } from './extension.js';
import { folderWith, Gate, record, rejection, startPool } from './fixtures/harness.js';

const TASKS = `
  import { SkuaError } from '${new URL('../../dist/index.js', import.meta.url)}';
  export const throwCode = (code) => {
    throw new SkuaError(code, 'from another pool', { attempts: [{ reason: 'crash', cause: 0 }] });
  };
  export const comeBack = (ms, { attempt }) => {
    if (attempt === 1) throw Object.assign(new SkuaError('SKUA_RETRY_AFTER', 'later'), { retryAfterMs: ms });
    return attempt;
  };`;

const throwingPool = (options = {}) => startPool(options, `${folderWith({ 'tasks.mjs': TASKS })}/tasks.mjs`);

function outcomeOf(pool: Pool, task: string, input?: unknown, options: RunOptions = {}): Promise<Outcome> {
  const once = { maxAttempts: 1, ...options };
  return new Promise((resolve) => pool[EXTENSION].start(task, input, once, { unlisted: true, watched: true }, resolve));
}

describe('the outcome that the layers above get', () => {
  test('tells a result, a loss and a refusal apart', async () => {
    const pool = startPool({ graceMs: 0 });
    expect(await outcomeOf(pool, 'echo', 1)).toEqual({ kind: 'returned', value: 1 });
    const lost = (reason: string) => ({ kind: 'lost', failure: { reason } });
    expect(await outcomeOf(pool, 'faulty', { faults: ['exit'] })).toMatchObject(lost('crash'));
    expect(await outcomeOf(pool, 'nap', 60_000, { timeoutMs: 1 })).toMatchObject(lost('timeout'));
    expect(await outcomeOf(pool, 'nap', 60_000, { leaseMs: 1 })).toMatchObject(lost('lease'));
    const refused = (reason: string, accepted: boolean) => ({ kind: 'refused', reason, accepted });
    expect(await outcomeOf(pool, 'nap', 60_000, { deadlineMs: 1 })).toMatchObject(refused('deadline', true));
    expect(await outcomeOf(pool, 'echo', () => {})).toMatchObject(refused('invalid', false));
    const waiting = outcomeOf(pool, 'hold', new Gate().id);
    await pool.destroy();
    expect([await waiting, await outcomeOf(pool, 'echo')]).toMatchObject([
      refused('closed', true),
      refused('closed', false),
    ]);
  });

  test("is 'threw' whichever of skua's own errors the task throws", async () => {
    const pool = throwingPool();
    for (const code of ['SKUA_DEAD_LETTER', 'SKUA_WORKER_EXIT', 'SKUA_TIMEOUT', 'SKUA_CLOSED', 'SKUA_QUEUE_FULL']) {
      expect(await outcomeOf(pool, 'throwCode', code)).toMatchObject({ kind: 'threw', error: { code } });
    }
    expect(await outcomeOf(pool, 'comeBack', 5)).toMatchObject({ kind: 'threw', error: { retryAfterMs: 5 } });
  });
});

test('a task that asks for a retry gets a charged one after its own wait, in run and in map', async () => {
  const pool = throwingPool({ retryOnError: false, backoff: { initialMs: 60_000 } });
  const redeliveries = record(pool, 'redelivery');
  expect([await pool.run('comeBack', 7), await pool.map('comeBack', [3, 3])]).toEqual([2, [2, 2]]);
  expect(redeliveries).toMatchObject([7, 3, 3].map((delayMs) => ({ delayMs, charged: true })));
  expect(await rejection(pool.run('comeBack', 7, { maxAttempts: 1 }))).toMatchObject({ code: 'SKUA_DEAD_LETTER' });
});

test('the dead letters show nothing of the pool', () => {
  expect(Reflect.ownKeys(startPool().deadLetters)).toEqual(['list', 'replay', 'discard']);
});

test.each([
  ['run', (pool: Pool, input: unknown) => pool.run('echo', input)],
  ['run with a key', (pool: Pool, input: unknown) => pool.run('echo', input, { key: 'k' })],
  ['map', (pool: Pool, input: unknown) => pool.map('echo', [input])],
  ['map with a timeout', (pool: Pool, input: unknown) => pool.map('echo', [input], { timeoutMs: 60_000 })],
  ['stream', (pool: Pool, input: unknown) => pool.stream('echo', [input], { maxAttempts: 1 }).next()],
  ['reduce', (pool: Pool, input: unknown) => pool.reduce('echo', [input], (left) => left)],
  ['iterate', (pool: Pool, input: unknown) => pool.iterate('echo', input).next()],
  ['a sticky broadcast', (pool: Pool, input: unknown) => pool.broadcast('echo', input, { sticky: true })],
  ['forRange', (pool: Pool, input: unknown) => pool.forRange('echo', { start: 0, end: 9, input })],
])('a getter in the input of %s may destroy the pool', async (_, call) => {
  const pool = startPool();
  const input = {
    get field() {
      return void pool.destroy();
    },
  };
  expect((await rejection(call(pool, input))).code).toBe('SKUA_CLOSED');
  await pool.destroy();
  expect(pool.stats()).toMatchObject({ queued: 0, running: 0 });
});
