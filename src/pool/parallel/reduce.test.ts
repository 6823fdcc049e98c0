import { describe, expect, test } from 'vitest';
import { Gate, record, rejection, upTo } from '../fixtures/harness.js';
import { counters, endless, loopPool } from './fixtures/pool.js';

const concat = (left, right) => left.concat(right);

describe('reduce', () => {
  test('calls the task with real arrays of consecutive inputs from any source, and folds in order', async () => {
    const pool = loopPool();
    const numbers = upTo(20_000);
    const mixed = upTo(3000).map((index) => (index % 100 === 99 ? { index } : index % 7 ? index : undefined));
    async function* slowly() {
      yield* mixed;
    }
    const sources = [
      [numbers, numbers],
      [Float64Array.from(numbers), numbers],
      [new Set(numbers), numbers],
      [mixed.values(), mixed],
      [slowly(), mixed],
    ];
    for (const [index, [source, expected]] of sources.entries()) {
      const arrays = await pool.reduce(index % 2 ? 'wrapped' : 'wrappedAsync', source, concat);
      expect(arrays.every((array) => Array.isArray(array) && array.length > 0)).toBe(true);
      expect(arrays.length).toBeLessThan(expected.length / 2);
      expect(arrays.flat()).toEqual(expected);
    }
  });

  test('captures each input as it is pulled', async () => {
    function* reusing() {
      const reused = { value: 0 };
      for (; reused.value < 500; reused.value++) yield reused;
    }
    const arrays = await loopPool().reduce('wrapped', reusing(), concat);
    expect(arrays.flat().map(({ value }) => value)).toEqual(upTo(500));
  });

  test('honours grain and initial, and reports progress in inputs', async () => {
    const pool = loopPool();
    const reports = [];
    const options = { grain: 300, initial: [['first']], onProgress: (progress) => reports.push(progress) };
    const [first, ...arrays] = await pool.reduce('wrapped', upTo(1000), concat, options);
    expect([first, arrays.map(({ length }) => length)]).toEqual([['first'], [300, 300, 400]]);
    expect(reports.at(-1)).toEqual({ done: 1000, total: 1000 });
    expect(pool.stats()).toMatchObject({ completed: 3, failed: 0, queued: 0 });
  });

  test('needs initial when there are no inputs, and refuses bad arguments by name', async () => {
    const pool = loopPool();
    expect(await pool.reduce('wrapped', [], concat, { initial: 0 })).toBe(0);
    for (const [args, words] of [
      [[[], concat], 'initial'],
      [[7, concat], 'The inputs'],
      [['orders.csv', concat], 'lines(path)'],
      [[[1], 'concat'], 'combine'],
      [[[1], async () => 1, { initial: [] }], 'not a promise'],
      [[[1], () => Promise.reject(new Error('no')), { initial: [] }], 'not a promise'],
      [[[1], concat, 0], '{ initial: 0 }'],
      [[[1], concat, ''], "{ initial: '' }"],
      [[[1], concat, []], '{ initial }'],
      [[[1], concat, new Map()], '{ initial }'],
      [[[1], concat, new Float64Array(0)], '{ initial }'],
      [[[1], concat, { onError: 'collect' }], 'onError'],
    ]) {
      const error = await rejection(pool.reduce('wrapped', ...args));
      expect([error.code, error.message]).toEqual(['SKUA_INVALID_OPTION', expect.stringContaining(words)]);
    }
    await expect(pool.reduceRange('wrapped', { start: 0, end: 1 }, concat, 0)).rejects.toThrow('{ initial: 0 }');
  });

  test('ends with the error of a task, an input, a result, the source or combine, and closes the source', async () => {
    const pool = loopPool();
    const boom = () => {
      throw new Error('boom');
    };
    function* failing() {
      yield 1;
      boom();
    }
    const source = endless();
    const errorOf = (inputs, combine = concat) => rejection(pool.reduce('elements', inputs, combine));
    expect(await errorOf([1, { is: 'throwText' }])).toBe('plain text');
    expect(await errorOf([1, 2, boom])).toMatchObject({ code: 'SKUA_UNCLONEABLE', index: 2 });
    expect(await errorOf([{ is: 'function' }])).toMatchObject({ code: 'SKUA_UNCLONEABLE' });
    expect(await errorOf(failing())).toMatchObject({ message: 'boom' });
    expect(await errorOf(source, boom)).toMatchObject({ message: 'boom' });
    await pool.idle();
    expect(source.closed).toBe(true);
  });

  test('ends at an abort, and is waited for by close', async () => {
    const pool = loopPool();
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    expect((await rejection(pool.reduce('wrapped', endless(), concat, options))).name).toBe('AbortError');
    const folding = pool.reduce('wrapped', upTo(5000), concat);
    await pool.close();
    expect((await folding).flat()).toEqual(upTo(5000));
  });

  test('narrows an input that kills its thread down to a dead letter of its own', async () => {
    const pool = loopPool({ maxAttempts: 2 });
    const redeliveries = record(pool, 'redelivery');
    const inputs = upTo(1000).map((index) => (index === 900 ? 'exit' : 'fine'));
    expect((await rejection(pool.reduce('obey', inputs, concat))).code).toBe('SKUA_DEAD_LETTER');
    expect(pool.deadLetters.list().map(({ input }) => input)).toEqual([['exit']]);
    expect(redeliveries.filter(({ charged }) => charged)).toHaveLength(1);
  });

  test('cuts an array that times out, and fails only when one that cannot be cut does', async () => {
    const pool = loopPool();
    await pool.started();
    const redeliveries = record(pool, 'redelivery');
    const hold = { is: 'hold', gate: new Gate().id };
    const inputs = [...upTo(1000), hold, hold, hold, ...upTo(1000)];
    const error = await rejection(pool.reduce('elements', inputs, concat, { timeoutMs: 150 }));
    expect(error.code).toBe('SKUA_TIMEOUT');
    expect(redeliveries).toContainEqual(expect.objectContaining({ reason: 'timeout', charged: false }));
  });

  test('with maxAttempts: 1, starts no input twice', async () => {
    const starts = counters(300);
    const pool = loopPool({ workerData: starts });
    const inputs = [...upTo(300), { faults: ['exit'] }];
    const error = await rejection(pool.reduce('elements', inputs, concat, { maxAttempts: 1 }));
    expect([error.code, Math.max(...starts)]).toEqual(['SKUA_DEAD_LETTER', 1]);
  });
});
