import { Readable } from 'node:stream';
import { MessageChannel } from 'node:worker_threads';
import { describe, expect, test } from 'vitest';
import { Gate, record, rejection, until, upTo } from '../fixtures/harness.js';
import { counters, endless, loopPool } from './fixtures/pool.js';

/** Enough quick elements for chunks to have grown, with these others among them. */
function among(oddities, count = 6000) {
  return Object.assign(upTo(count), oddities);
}

const statuses = (entries, status) => entries.filter((entry) => entry.status === status).map(({ index }) => index);

describe('sources', () => {
  test('takes any iterable or async iterable, and gives the results in order', async () => {
    const pool = loopPool();
    const numbers = upTo(3000);
    const doubled = numbers.map((number) => number * 2);
    async function* generate() {
      yield* numbers;
    }
    const sources = [numbers, Float64Array.from(numbers), new Set(numbers), numbers.values(), generate()];
    for (const source of [...sources, Readable.from(numbers), Readable.toWeb(Readable.from(numbers))]) {
      expect(await pool.map('double', source)).toEqual(doubled);
    }
    expect(await pool.map('doubleAsync', numbers)).toEqual(doubled);
    expect(await pool.map('forkDouble', numbers)).toEqual(doubled);
    expect(await pool.map('echo', 'a🐦')).toEqual(['a', '🐦']);
    expect(await pool.map('echo', new Map([['a', 1]]))).toEqual([['a', 1]]);
    expect(await pool.map('echo', BigInt64Array.of(1n, -2n))).toEqual([1n, -2n]);
    for (const empty of [[], new Set(), Readable.from([])]) expect(await pool.map('echo', empty)).toEqual([]);
  });

  test('keeps every kind of number, and values of other kinds among them', async () => {
    const pool = loopPool();
    for (const odd of [-0, 0.5, NaN, 2 ** 31, undefined, 'text', { a: [1] }, Buffer.from('b')]) {
      const inputs = upTo(20_000).map((number) => (number % 1000 === 999 ? odd : number));
      expect(await pool.map('echo', inputs)).toEqual(inputs);
    }
  });

  test('captures each input as it is pulled, and each result as it is returned', async () => {
    const pool = loopPool();
    const expected = upTo(3000).map((value) => ({ value }));
    function* reusing(object) {
      for (const { value } of expected) yield Object.assign(object, { value });
    }
    expect(await pool.map('echo', reusing({}))).toEqual(expected);
    expect(await pool.map('reuse', upTo(3000))).toEqual(expected);
  });

  test('carries large inputs and results', async () => {
    const pool = loopPool();
    const sizes = [1, 2 ** 23, 0, 2 ** 25 + 1];
    expect(await pool.map('byteLength', await pool.map('bytes', sizes))).toEqual(sizes);
  });

  test("rejects with a source's own error", async () => {
    const pool = loopPool();
    const error = new Error('source failed');
    function* failing() {
      yield* upTo(500);
      throw error;
    }
    const unopenable = {
      [Symbol.iterator]() {
        throw error;
      },
    };
    for (const source of [failing(), Readable.from(failing()), unopenable]) {
      expect(await rejection(pool.map('double', source, { onError: 'collect' }))).toBe(error);
    }
    await pool.idle();
  });

  test('gives a stream every element before one that throws when it is read', async () => {
    const error = new Error('unreadable');
    const source = Object.defineProperty(upTo(6000), 5003, {
      get() {
        throw error;
      },
    });
    const seen = [];
    const read = async () => {
      for await (const value of loopPool().stream('echo', source)) seen.push(value);
    };
    expect(await rejection(read())).toBe(error);
    expect(seen).toEqual(upTo(5003));
  });

  test('refuses bad arguments by name, without throwing', async () => {
    const pool = loopPool();
    for (const inputs of [undefined, null, 5, {}, Promise.resolve([1])]) {
      await expect(pool.map('double', inputs)).rejects.toMatchObject({ code: 'SKUA_INVALID_OPTION' });
    }
    for (const options of [{ ordered: true }, { onError: 'skip' }, { key: 'k' }, { grain: 1 }, { group: 'none' }]) {
      const { code, message } = await rejection(pool.map('double', [1], options));
      expect([code, message]).toEqual(['SKUA_INVALID_OPTION', expect.stringContaining(Object.keys(options)[0])]);
    }
    await expect(pool.map('missing', [1])).rejects.toMatchObject({ code: 'SKUA_UNKNOWN_TASK' });
    await expect(pool.map('double', [1], { key: () => 5 })).rejects.toMatchObject({ code: 'SKUA_INVALID_OPTION' });
  });
});

describe('balance', () => {
  test('runs long elements side by side, even neighbours in one chunk of quick ones', async () => {
    const runs = counters(60_000);
    const pool = loopPool({ threads: 3, workerData: runs });
    const meet = { is: 'meet', gate: new Gate().id, count: 3 };
    const results = await pool.map('element', among({ 30000: meet, 30001: meet, 30002: meet }, 60_000));
    expect(results.slice(30_000, 30_003).sort()).toEqual([0, 1, 2]);
    expect(runs.filter((count) => count !== 1)).toEqual(Int32Array.of(0, 0, 0));
  });

  test('fills the concurrency of a worker with async elements', async () => {
    const pool = loopPool({ threads: 1, concurrency: 4 });
    const gate = new Gate();
    const held = { is: 'holdAsync', gate: gate.id };
    const results = pool.map('element', among({ 3000: held, 3001: held, 3002: held, 3003: held }));
    await gate.reached(4);
    gate.open();
    expect((await results).slice(2999, 3005)).toEqual([2999, 'held', 'held', 'held', 'held', 3004]);
  });

  test('gives each element an id and a signal of its own', async () => {
    const pool = loopPool();
    expect(new Set((await pool.map('ids', upTo(5000))).map(([id]) => id)).size).toBe(5000);
    expect(new Set(await pool.map('listen', upTo(2000)))).toEqual(new Set([1]));
  });
});

describe('failures', () => {
  test('throws the error of the element, with its index, and cancels the rest', async () => {
    const pool = loopPool();
    const gate = new Gate();
    let closed = false;
    async function* inputs() {
      try {
        yield { is: 'hold', gate: gate.id };
        await gate.reached();
        yield { is: 'fail' };
        yield* endless();
      } finally {
        closed = true;
      }
    }
    const error = await rejection(pool.map('element', inputs()));
    expect(error).toBeInstanceOf(TypeError);
    expect(error).toMatchObject({ message: 'no good', code: 'EBAD', index: 1 });
    await until(() => closed && pool.stats().workers.every(({ running }) => running === 0));
    expect(pool.stats().queued).toBe(0);
  });

  test('wraps a thrown value that cannot hold an index', async () => {
    const error = await rejection(loopPool().map('element', among({ 4000: { is: 'throwText' } })));
    expect(error).toMatchObject({ index: 4000, cause: 'plain text' });
  });

  test('collects outcomes as allSettled does, and counts elements', async () => {
    const pool = loopPool();
    const entries = await pool.map('element', among({ 4000: { is: 'fail' }, 4001: { is: 'throwText' } }), {
      onError: 'collect',
    });
    expect(entries.slice(3999, 4003)).toMatchObject([
      { status: 'fulfilled', value: 3999, index: 3999 },
      { status: 'rejected', reason: { code: 'EBAD' }, index: 4000 },
      { status: 'rejected', reason: 'plain text', index: 4001 },
      { status: 'fulfilled', value: 4002, index: 4002 },
    ]);
    expect(pool.stats()).toMatchObject({ completed: 5998, failed: 2, queued: 0 });
  });

  test('fails only the element whose input or result cannot be cloned', async () => {
    const pool = loopPool();
    const { port1 } = new MessageChannel();
    const inputs = among({ 2000: () => {}, 3000: { port1 }, 4000: { is: 'function' }, 5000: { is: 'port' } });
    const entries = await pool.map('element', inputs, { onError: 'collect' });
    expect(statuses(entries, 'rejected')).toEqual([2000, 3000, 4000, 5000]);
    for (const { value, reason, index } of entries)
      expect(value ?? reason.code).toBe(reason ? 'SKUA_UNCLONEABLE' : index);
    expect(pool.stats()).toMatchObject({ completed: 5996, failed: 4 });
  });

  test('retries the element that threw, and none of its neighbours', async () => {
    const runs = counters(6000);
    const pool = loopPool({ workerData: runs });
    const redeliveries = record(pool, 'redelivery');
    const inputs = among({ 4000: { faults: ['throw', 'throw'], value: 'late' } });
    const results = await pool.map('element', inputs, { retryOnError: ({ code }) => code === 'EFLAKY' });
    expect(results[4000]).toMatchObject({ value: 'late', attempt: 3 });
    expect(redeliveries.map(({ id, charged }) => [id, charged])).toEqual(Array(2).fill([results[4000].itemId, true]));
    expect(runs.filter((count) => count !== 1)).toEqual(Int32Array.of(0));
  });

  test('makes a dead letter of the element that kills its thread, and of no other', async () => {
    const pool = loopPool({ maxAttempts: 2 });
    const poison = { faults: ['exit', 'exit', 'exit'] };
    const entries = await pool.map('element', among({ 4000: poison }), { onError: 'collect' });
    expect(statuses(entries, 'rejected')).toEqual([4000]);
    expect(entries.every(({ value, index }) => index === 4000 || value === index)).toBe(true);
    expect(entries[4000].reason).toMatchObject({
      code: 'SKUA_DEAD_LETTER',
      attempts: [{ reason: 'crash' }, { reason: 'crash' }],
    });
    expect(pool.deadLetters.list()).toMatchObject([{ task: 'element', input: poison }]);
  });

  test('repeats no attempt number if a thread dies between the last element of a chunk and its ack', async () => {
    const pool = loopPool({ threads: 1, workerData: counters(6000) });
    const results = await pool.map('dieReplying', among({ 2000: null, 3000: null, 4000: null }));
    expect(pool.stats().redelivered).toBeGreaterThan(0);
    expect(results.filter(([earlierStarts, attempt]) => attempt <= earlierStarts)).toEqual([]);
  });

  test('starts no element twice under maxAttempts: 1', async () => {
    const runs = counters(1000);
    const pool = loopPool({ workerData: runs });
    const options = { maxAttempts: 1, onError: 'collect' };
    const entries = await pool.map('element', among({ 700: { faults: ['exit'] } }, 1000), options);
    expect(statuses(entries, 'rejected')).toEqual([700]);
    expect(runs.filter((count) => count !== 1)).toEqual(Int32Array.of(0));
  });

  test('applies timeoutMs and leaseMs to each element', async () => {
    const pool = loopPool();
    const inputs = [0, { faults: ['stall'], value: 'again' }, 2];
    const [timed, leased] = await Promise.all([
      pool.map('element', inputs, { timeoutMs: 500, onError: 'collect' }),
      pool.map('element', inputs, { leaseMs: 500 }),
    ]);
    expect(timed).toMatchObject([{ value: 0 }, { reason: { code: 'SKUA_TIMEOUT' } }, { value: 2 }]);
    expect(leased).toMatchObject([0, { value: 'again', attempt: 2 }, 2]);
  });
});

describe('options', () => {
  test('ends the call at an abort or its deadline, and closes the source', async () => {
    const pool = loopPool();
    const controller = new AbortController();
    const source = endless();
    const onProgress = ({ done }) => done > 1000 && controller.abort('enough');
    const error = await rejection(pool.map('double', source, { signal: controller.signal, onProgress }));
    expect([error.name, error.cause, source.closed]).toEqual(['AbortError', 'enough', true]);
    await expect(pool.map('double', [], { signal: controller.signal })).rejects.toMatchObject({ name: 'AbortError' });
    const late = pool.map('holdUntilAborted', [new Gate().id], { deadlineMs: 20, onError: 'collect' });
    await expect(late).rejects.toMatchObject({ code: 'SKUA_DEADLINE' });
    await pool.idle();
  });

  test('closes a generator that itself aborts the call', async () => {
    const controller = new AbortController();
    const source = endless();
    function* aborting() {
      for (const number of source) {
        if (number === 5) controller.abort();
        yield number;
      }
    }
    await rejection(loopPool().map('double', aborting(), { signal: controller.signal }));
    expect(source).toMatchObject({ closed: true, pulled: 6 });
  });

  test('reports progress, with the total once it is known', async () => {
    const pool = loopPool();
    const reports = [];
    await pool.map('double', upTo(5000), { onProgress: (report) => reports.push(report) });
    expect(reports.every(({ done, total }, at) => total === 5000 && done > (reports[at - 1]?.done ?? 0))).toBe(true);
    expect(reports.at(-1).done).toBe(5000);
    reports.length = 0;
    await pool.map('double', upTo(5000).values(), { onProgress: (report) => reports.push(report) });
    expect(reports[0].total).toBeUndefined();
    expect(reports.at(-1).done).toBe(5000);
  });

  test('runs elements with one key once, and shares keys with run', async () => {
    const pool = loopPool();
    const gate = new Gate();
    expect(await pool.map('arrive', Array(600).fill(gate.id), { key: () => 'k' })).toEqual(Array(600).fill(1));
    expect(await pool.run('arrive', gate.id, { key: 'k' })).toBe(1);
    expect(await pool.map('whoAmI', ['a', undefined], { key: (key) => key })).toMatchObject([
      { key: 'a' },
      { key: undefined },
    ]);
  });

  test('leaves a keyed item to its other callers when the call is aborted', async () => {
    const pool = loopPool();
    const gate = new Gate();
    const controller = new AbortController();
    const direct = pool.run('hold', gate.id, { key: 'k' });
    const mapped = rejection(pool.map('hold', [gate.id], { key: () => 'k', signal: controller.signal }));
    controller.abort();
    gate.open();
    expect([(await mapped).name, (await direct).attempt]).toEqual(['AbortError', 1]);
  });

  test('runs elements of one affinity on one worker, in order', async () => {
    const pool = loopPool({ concurrency: 3 });
    const gates = [new Gate().id, new Gate().id, new Gate().id];
    const inputs = upTo(900).map((index) => gates[index % 3]);
    const places = await pool.map('arrive', inputs, { affinity: (gate) => gate });
    expect(places).toEqual(upTo(900).map((index) => Math.floor(index / 3) + 1));
    const runners = await pool.map('whoAmI', upTo(100), { affinity: () => 'one' });
    expect(new Set(runners.map(({ workerId }) => workerId)).size).toBe(1);
  });

  test('moves what transfer names', async () => {
    const buffers = [new ArrayBuffer(8), new ArrayBuffer(16)];
    expect(await loopPool().map('byteLength', buffers, { transfer: (buffer) => [buffer] })).toEqual([8, 16]);
    expect(buffers.map(({ byteLength }) => byteLength)).toEqual([0, 0]);
  });

  test('honours group, context, priority and delayMs', async () => {
    const groups = { side: { workerData: 'side' } };
    const pool = loopPool({ threads: 1, groups, context: { capture: () => 'captured' } });
    expect(await pool.map('groupData', [1, 2], { group: 'side' })).toEqual(['side', 'side']);
    expect(await pool.map('whoAmI', [1])).toMatchObject([{ context: 'captured' }]);
    const [held, order] = [new Gate(), new Gate()];
    const holding = pool.run('hold', held.id);
    await held.reached();
    const arrive = (options) => pool.map('arrive', [order.id], options);
    const delayed = rejection(arrive({ delayMs: 3_600_000 }));
    const calls = Promise.all([arrive({ priority: 'low' }), arrive({}), arrive({ priority: 'high' }), holding]);
    held.open();
    expect((await calls).slice(0, 3)).toEqual([[3], [2], [1]]);
    await pool.close();
    expect((await delayed).code).toBe('SKUA_CLOSED');
  });
});

describe('the pool around it', () => {
  test.each([0, 2])('waits for room under maxQueue: %i, also room that others hold', async (maxQueue) => {
    const pool = loopPool({ threads: 1, maxQueue, maxQueueBytes: 4096, groups: { side: {} } });
    const gate = new Gate();
    const others = upTo(maxQueue + 1).map(() => pool.run('hold', gate.id, { group: 'side' }));
    const calls = [{}, { maxAttempts: 1 }].map((options) => pool.map('echo', upTo(300), { ...options, group: 'side' }));
    await gate.reached();
    expect(pool.stats().queued).toBe(maxQueue);
    gate.open();
    expect(await Promise.all(calls)).toEqual([upTo(300), upTo(300)]);
    await Promise.all(others);
  });

  test('is finished by close, even while its source is silent', async () => {
    const pool = loopPool();
    const source = new Readable({ objectMode: true, read() {} });
    const results = pool.map('double', source);
    const closed = pool.close();
    await expect(pool.map('double', [1])).rejects.toMatchObject({ code: 'SKUA_CLOSED' });
    await pool.started();
    for (const value of [1, 2, null]) source.push(value);
    expect(await results).toEqual([2, 4]);
    await closed;
  });

  test('is rejected by destroy', async () => {
    const pool = loopPool();
    const source = endless();
    const error = rejection(pool.map('double', source, { onError: 'collect' }));
    await until(() => source.pulled > 1000);
    await pool.destroy();
    expect([(await error).code, source.closed]).toEqual(['SKUA_CLOSED', true]);
  });
});
