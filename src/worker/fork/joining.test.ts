import { describe, expect, test } from 'vitest';
import { Gate, next, rejection, upTo } from '../../pool/fixtures/harness.js';
import { forkPool, stolen } from './fixtures/pool.js';

const INVALID_JOIN = { code: 'SKUA_INVALID_JOIN' };
const CHILD_ERROR = { name: 'RangeError', message: 'child failed', code: 'ECHILD' };

describe.each([1, 2, 4])('on %i threads', (threads) => {
  test('trees give the serial answer, joined and awaited, also many at once', async () => {
    const pool = await forkPool({ threads });
    expect(await pool.run('fib', 25)).toBe(75_025);
    expect(await pool.run('fibAsync', 18)).toBe(2584);
    expect(await pool.run('wide', upTo(10_000))).toEqual(upTo(10_000));
    const many = upTo(20).map((index) => pool.run(index % 2 ? 'fib' : 'fibAsync', 12));
    expect(await Promise.all(many)).toEqual(Array(20).fill(144));
    expect(await pool.map('fib', Array(200).fill(10))).toEqual(Array(200).fill(55));
  });

  test('children reach every worker', async () => {
    const pool = await forkPool({ threads });
    for (const task of ['meetAll', 'meetAllAsync']) {
      expect((await pool.run(task, { gate: new Gate().id, count: threads })).sort()).toEqual(upTo(threads));
    }
  });

  test('deep recursion works, and endless recursion is a RangeError that leaves the pool well', async () => {
    const pool = await forkPool({ threads });
    const depth = threads === 1 ? 5000 : 500;
    for (const task of ['chain', 'chainAsync']) expect(await pool.run(task, depth)).toBe(depth);
    expect((await rejection(pool.run('bottomless'))).name).toBe('RangeError');
    expect(await pool.run('fib', 15)).toBe(610);
    expect(pool.stats()).toMatchObject({ redelivered: 0, deadLettered: 0 });
  });
});

test('refuses async children that nest deeper than 100,000', async () => {
  const pool = await forkPool({ threads: 1 });
  expect((await rejection(pool.run('chainAsync', 100_001))).code).toBe('SKUA_TOO_LARGE');
});

test('an overflow inside a fork or join fails the root, even if it is caught, and replaces the worker', async () => {
  const pool = await forkPool();
  const exit = next(pool, 'workerExit');
  expect((await rejection(pool.run('forkAtStackEdge'))).name).toBe('RangeError');
  await exit;
  expect(await pool.run('viaThief', stolen('fib', 10))).toBe(55);
  expect(pool.stats()).toMatchObject({ redelivered: 0, deadLettered: 0 });
});

test('starts a thread for forked children in a pool that has shrunk', async () => {
  const pool = await forkPool({ minThreads: 1 });
  expect(await pool.run('viaThief', stolen('echo', 1))).toBe(1);
});

test('awaited children take no place of the concurrency', async () => {
  const pool = await forkPool({ threads: 1 });
  const gate = new Gate();
  const results = pool.run('holdAll', { gate: gate.id, count: 20 });
  await gate.reached(20);
  gate.open();
  expect(await results).toHaveLength(20);
});

test("a stolen child has its root's identity and reports to its caller", async () => {
  const pool = await forkPool({ context: { capture: () => 'captured' } });
  const [parent, child] = await pool.run('bothSides', stolen('whoAmI'), { key: 'k' });
  expect(child).toMatchObject({ itemId: parent.itemId, attempt: 1, key: 'k', context: 'captured' });
  expect(child.workerId).toBe(1 - parent.workerId);
  expect(pool.stats().stolen).toBeGreaterThan(0);
  for (const value of upTo(50)) {
    const reports = [];
    await pool.run('viaThief', stolen('report', value), { onProgress: (report) => reports.push(report) });
    expect(reports).toEqual([value]);
  }
});

test.each(['viaThief', 'viaThiefAsync'])('%s carries large values and shares shared ones', async (task) => {
  const pool = await forkPool();
  const large = { text: 'x'.repeat(3_000_000), list: upTo(2000) };
  expect(await pool.run(task, stolen('echo', large))).toEqual(large);
  const shared = new Uint8Array(new SharedArrayBuffer(16));
  expect(await pool.run(task, stolen('fill', shared.subarray(8)))).toBe(8);
  expect([...shared]).toEqual([...Array(8).fill(0), ...Array(8).fill(7)]);
});

test('a child whose input or result cannot be cloned runs on the thread of its parent', async () => {
  const pool = await forkPool();
  expect(await pool.run('inlineFunctions')).toBe('made');
  expect(await pool.run('callStolenResult', stolen('makeFunction'))).toBe('made');
});

test("a child's error is thrown at its join, stolen or not", async () => {
  const pool = await forkPool();
  for (const task of ['inline', 'inlineAsync', 'viaThief', 'viaThiefAsync']) {
    expect(await rejection(pool.run(task, stolen('failCoded')))).toMatchObject(CHILD_ERROR);
  }
  expect(await rejection(pool.run('viaThief', stolen('viaThief', stolen('failCoded'))))).toMatchObject(CHILD_ERROR);
  for (const task of ['missing', 'toString', undefined, '']) {
    expect((await rejection(pool.run('inline', { task }))).code).toBe('SKUA_UNKNOWN_TASK');
  }
});

test.each([1, 2])('a handle gives the same outcome however often it is asked, on %i threads', async (threads) => {
  const pool = await forkPool({ threads });
  const child = threads === 1 ? (task, input) => ({ task, input }) : stolen;
  expect(await pool.run('joinAgain', child('arrive', new Gate().id))).toEqual([1, 1, 1, 1]);
  expect(await pool.run('joinAgain', child('failCoded'))).toMatchObject(Array(4).fill(CHILD_ERROR));
  for (const task of ['echoAsync', 'echoPromised']) {
    expect(await pool.run('joinAgain', child(task, 5))).toMatchObject([INVALID_JOIN, INVALID_JOIN, 5, 5]);
  }
});

test('children that are never joined are dropped, as are those forked after the return', async () => {
  const pool = await forkPool({ threads: 1 });
  const gate = new Gate();
  await pool.run('neverJoin', gate.id);
  expect(await pool.run('joinLate', gate.id)).toMatchObject(Array(6).fill(INVALID_JOIN));
  expect(gate.arrivals).toBe(0);
});
