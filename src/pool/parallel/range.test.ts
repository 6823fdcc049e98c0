import { expect, test } from 'vitest';
import { Gate, rejection } from '../fixtures/harness.js';
import { counters, loopPool } from './fixtures/pool.js';

const concat = (left, right) => [...left, ...right];

/** Associative and not commutative: joins neighbouring stretches, and leaves any gap, overlap or swap to be seen. */
function weld(left, right) {
  const [[start, end], [nextStart, nextEnd]] = [left.at(-1), right[0]];
  return end === nextStart ? [...left.slice(0, -1), [start, nextEnd], ...right.slice(1)] : concat(left, right);
}

const withEvents = (...input) => ({ start: 0, end: 10_000, input });

test('folds parts that cover the range once, in index order', async () => {
  const pool = loopPool({ threads: 3 });
  const ranges = [
    [0, 1],
    [-7, 5],
    [3, 100_003],
    [2 ** 52, 2 ** 53 - 1],
  ];
  for (const [start, end] of ranges) {
    for (const task of ['bounds', 'boundsAsync']) {
      expect(await pool.reduceRange(task, { start, end }, weld)).toEqual([[start, end]]);
    }
  }
});

test('cuts no part smaller than grain, unless the range is', async () => {
  const pool = loopPool();
  const parts = await pool.reduceRange('bounds', { start: 0, end: 1037 }, concat, { grain: 100 });
  expect(parts.length).toBeGreaterThan(1);
  expect(Math.min(...parts.map(([start, end]) => end - start))).toBeGreaterThanOrEqual(100);
  expect(await pool.reduceRange('bounds', { start: 0, end: 7 }, concat, { grain: 100 })).toEqual([[0, 7]]);
});

test('starts the fold from initial, which an empty range needs', async () => {
  const pool = loopPool();
  const empty = { start: 4, end: 4 };
  expect(await pool.reduceRange('bounds', { start: 0, end: 90 }, weld, { initial: [[-1, 0]] })).toEqual([[-1, 90]]);
  expect(await pool.reduceRange('bounds', { start: 0, end: 9 }, weld, { initial: undefined })).toEqual([[0, 9]]);
  expect(await pool.reduceRange('fail', empty, weld, { initial: 0 })).toBe(0);
  expect(await pool.forRange('fail', empty)).toBeUndefined();
  await expect(pool.reduceRange('bounds', empty, weld)).rejects.toThrow(/initial/);
});

test('shares a shared array, and captures any other input at the call', async () => {
  const pool = loopPool();
  const input = counters(50_000);
  const reports = [];
  await pool.forRange('increment', { start: 0, end: 50_000, input }, { onProgress: (report) => reports.push(report) });
  expect(input.every((count) => count === 1)).toBe(true);
  expect(reports.at(-1)).toEqual({ done: 50_000, total: 50_000 });
  const range = { start: 0, end: 2, input: { version: 1 } };
  const seen = pool.reduceRange('rangeInput', range, concat);
  range.input.version = 2;
  expect(await seen).toEqual([{ version: 1 }, { version: 1 }]);
});

test('splits work that is bunched at one end when a worker falls idle', async () => {
  const pool = loopPool();
  await pool.started();
  const input = { slowBelow: 400, gate: new Gate().id };
  expect(new Set(await pool.reduceRange('skewed', { start: 0, end: 40_000, input }, concat)).size).toBe(2);
});

test('counts each index once through crashes, expired leases and retried errors', async () => {
  const pool = loopPool();
  const crashes = withEvents([0, { faults: ['exit'] }], [7777, { faults: ['exit', 'exit'] }]);
  const others = withEvents([4000, { faults: ['stall'] }], [9999, { faults: ['throw', 'throw'] }]);
  expect(await pool.reduceRange('eventful', crashes, weld)).toEqual([[0, 10_000]]);
  expect(await pool.reduceRange('eventful', others, weld, { leaseMs: 300, retryOnError: true })).toEqual([[0, 10_000]]);
});

test('narrows a crash down to one index, which becomes the dead letter', async () => {
  const pool = loopPool({ maxAttempts: 2 });
  const error = await rejection(pool.forRange('eventful', withEvents([1234, { faults: Array(20).fill('exit') }])));
  expect(error.code).toBe('SKUA_DEAD_LETTER');
  expect(pool.deadLetters.list()).toMatchObject([{ input: { start: 1234, end: 1235 } }]);
});

test('runs nothing again under maxAttempts: 1', async () => {
  const pool = loopPool();
  const gate = new Gate();
  const call = pool.forRange('eventful', withEvents([1234, { faults: ['exit'], gate: gate.id }]), { maxAttempts: 1 });
  expect((await rejection(call)).code).toBe('SKUA_DEAD_LETTER');
  expect([gate.arrivals, pool.stats().redelivered]).toEqual([1, 0]);
});

test("rejects with a task's error, combine's, a timeout or an abort, and the pool goes on", async () => {
  const pool = loopPool();
  const stalling = withEvents([5, { faults: ['stall'] }]);
  const refuse = () => JSON.parse('not json');
  expect((await rejection(pool.forRange('eventful', withEvents([5, { faults: ['throw'] }])))).code).toBe('EFLAKY');
  expect((await rejection(pool.reduceRange('bounds', { start: 0, end: 99 }, refuse))).name).toBe('SyntaxError');
  expect((await rejection(pool.forRange('eventful', stalling, { timeoutMs: 50 }))).code).toBe('SKUA_TIMEOUT');
  expect((await rejection(pool.forRange('eventful', stalling, { deadlineMs: 20 }))).code).toBe('SKUA_DEADLINE');
  const signal = AbortSignal.timeout(20);
  expect((await rejection(pool.forRange('eventful', stalling, { signal }))).name).toBe('AbortError');
  const last = pool.reduceRange('bounds', { start: 0, end: 99 }, weld);
  await pool.close();
  expect(await last).toEqual([[0, 99]]);
});

test('refuses a bad range by name', async () => {
  const pool = loopPool();
  const cases = [
    [undefined, {}, /range/],
    [{ end: 5 }, {}, /range\.start/],
    [{ start: 0, end: 1.5 }, {}, /range\.end/],
    [{ start: NaN, end: 1 }, {}, /range\.start/],
    [{ start: 0, end: Infinity }, {}, /range\.end/],
    [{ start: 0, end: '5' }, {}, /range\.end/],
    [{ start: 5, end: 4 }, {}, /past/],
    [{ start: 1 - 2 ** 53, end: 2 ** 53 - 1 }, {}, /size/],
    [{ start: 0, end: 1, step: 2 }, {}, /step/],
    [{ start: 0, end: 1 }, { grain: 0 }, /grain/],
  ];
  for (const [range, options, words] of cases) {
    const { code, message } = await rejection(pool.forRange('bounds', range, options));
    expect([code, message]).toEqual(['SKUA_INVALID_OPTION', expect.stringMatching(words)]);
  }
  await expect(pool.reduceRange('bounds', { start: 0, end: 1 }, 'sum')).rejects.toThrow(/combine/);
  expect((await rejection(pool.forRange('bounds', { start: 0, end: 1, input() {} }))).code).toBe('SKUA_UNCLONEABLE');
});
