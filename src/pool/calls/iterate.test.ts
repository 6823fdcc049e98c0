import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { fixture, Gate, record, rejection, runScript, startPool, upTo } from '../fixtures/harness.js';

const start = (options = {}) => startPool(options, fixture('call-tasks.js'));

/** All the values, and the error that ended them. */
async function read(iterator) {
  const values: unknown[] = [];
  try {
    for await (const value of iterator) values.push(value);
    return { values };
  } catch (error) {
    return { values, error };
  }
}

function startEndless(pool, options = {}, size = 0) {
  const [made, ended] = [new Gate(), new Gate()];
  return { made, ended, values: pool.iterate('endless', { made: made.id, ended: ended.id, size }, options) };
}

test('gives the values of generators and streams in order, many at once', async () => {
  const pool = start({ threads: 2, concurrency: 3 });
  const tasks = ['count', 'countAsync', 'nodeStream', 'webStream', 'movedStream'];
  const all = await Promise.all(tasks.flatMap((task) => [0, 6000].map((to) => read(pool.iterate(task, to)))));
  expect(all).toEqual(tasks.flatMap(() => [{ values: [] }, { values: upTo(6000) }]));
});

test('keeps the order of values that take different routes', async () => {
  const shared = new Int32Array(new SharedArrayBuffer(4));
  const values = upTo(200).map((index) => [undefined, 'x'.repeat(index * 997), shared, { index }, null][index % 5]);
  expect(await read(start().iterate('each', values))).toEqual({ values });
});

test('runs the whole generator as its task, and moves what it transfers', async () => {
  const pool = start();
  expect(await read(pool.iterate('contexts'))).toEqual({ values: [true, true] });
  expect(await read(pool.iterate('moves'))).toEqual({ values: [new Uint8Array([1, 2]), 0] });
});

test.each([
  [0, 1100],
  [2 ** 20, 3],
])('holds back a task that yields %i bytes at a time, which costs it no lease', async (size, most) => {
  const pool = start();
  const redeliveries = record(pool, 'redelivery');
  await pool.started();
  const { made, values } = startEndless(pool, { leaseMs: 150 }, size);
  await values.next();
  await sleep(500);
  expect(made.arrivals).toBeLessThanOrEqual(most);
  expect(pool.stats().running).toBe(1);
  for (let index = 0; index < 2 * most; index++) expect((await values.next()).value.length).toBe(size);
  expect(redeliveries).toEqual([]);
});

test('a generator that hangs loses its lease', async () => {
  const pool = start({ graceMs: 0 });
  const { values, error } = await read(
    pool.iterate('failsAfter', { to: 2, how: 'hang' }, { leaseMs: 50, maxAttempts: 2 }),
  );
  expect([values, error.code, error.attempts[0].reason]).toEqual([[0, 1], 'SKUA_DEAD_LETTER', 'lease']);
});

describe('ending', () => {
  test('leaving the loop runs the finally first, and keeps the thread', async () => {
    const pool = start();
    const exits = record(pool, 'workerExit');
    const { ended, values } = startEndless(pool);
    for await (const _ of values) break;
    expect(ended.arrivals).toBe(1);
    for (const task of ['silentStream', 'silentWebStream']) {
      const closed = new Gate();
      for await (const _ of pool.iterate(task, closed.id)) break;
      await closed.reached();
    }
    expect([await values.next(), await pool.run('echo', 1), exits]).toEqual([{ done: true }, 1, []]);
  });

  test('a stream that is returned after its reader has left is destroyed', async () => {
    const [started, ended] = [new Gate(), new Gate()];
    const values = start().iterate('lateStream', { started: started.id, ended: ended.id });
    await started.reached();
    await values.return?.();
    await ended.reached();
  });

  test.each([
    ['ABORT_ERR', () => ({ signal: AbortSignal.timeout(400) })],
    ['SKUA_DEADLINE', () => ({ deadlineMs: 400 })],
    ['SKUA_TIMEOUT', () => ({ timeoutMs: 400 })],
  ])('%s ends a task that is held back', async (code, options) => {
    const pool = start();
    await pool.started();
    const { ended, values } = startEndless(pool, options());
    await ended.reached();
    expect((await read(values)).error.code).toBe(code);
  });

  test('an abort drops the values of a task that has finished', async () => {
    const pool = start();
    const controller = new AbortController();
    const values = pool.iterate('count', 5, { signal: controller.signal });
    await pool.idle();
    await values.next();
    controller.abort();
    expect(await read(values)).toMatchObject({ values: [], error: { name: 'AbortError' } });
  });

  test('close lets one finish that is being read, and ends one that is not', async () => {
    const [patient, pool] = [start({ graceMs: 60_000 }), start({ graceMs: 50 })];
    const { made, ended, values } = startEndless(pool, { graceMs: Infinity });
    await made.reached();
    const [finite] = await Promise.all([read(patient.iterate('count', 2000)), patient.close(), pool.close()]);
    expect([finite, ended.arrivals]).toEqual([{ values: upTo(2000) }, 1]);
    expect((await read(values)).error.code).toBe('SKUA_CLOSED');
    expect((await read(pool.iterate('count', 1))).error.code).toBe('SKUA_CLOSED');
  });

  test('the process lives until a loop that is left has seen its task stop', async () => {
    const { stdout } = await runScript(
      `const pool = createPool('${fixture('call-tasks.js')}', { threads: 1 });
      const [made, ended] = [new Gate(), new Gate()];
      for await (const _ of pool.iterate('endless', { made: made.id, ended: ended.id })) break;
      console.log('left');`,
    );
    expect(stdout).toBe('left\n');
  });

  test('an iterator that is dropped gives its worker back', async () => {
    const { stdout } = await runScript(
      `const pool = createPool('${fixture('call-tasks.js')}', { threads: 1 });
      await pool.iterate('count', Infinity).next();
      const collecting = setInterval(gc, 10);
      console.log(await pool.run('echo', 'free'));
      clearInterval(collecting);`,
      ['--expose-gc'],
    );
    expect(stdout).toBe('free\n');
  });

  test.each([
    ['throw', { name: 'RangeError' }],
    ['function', { code: 'SKUA_UNCLONEABLE', message: expect.stringContaining('yielded.callback') }],
    ['exit', { code: 'SKUA_DEAD_LETTER' }],
  ])('the values before a failure come once, and then its error: %s', async (how, error) => {
    const pool = start({ maxAttempts: 2 });
    record(pool, 'workerExit');
    expect(await read(pool.iterate('failsAfter', { to: 3, how }))).toMatchObject({ values: [0, 1, 2], error });
    for (const { id } of pool.deadLetters.list()) {
      expect((await rejection(pool.deadLetters.replay(id))).message).toContain('iterate');
    }
  });
});

describe('after a crash', () => {
  const records = upTo(1500).map((id) => ({ id, name: `name ${id}` }));
  const large = (byte) => Buffer.alloc(200_000, byte);

  async function readAcross(first, second, before) {
    const pool = start();
    record(pool, 'workerExit');
    const gate = new Gate();
    const iterator = pool.iterate('twice', { first, second, gate: gate.id });
    for (let index = 0; index < before; index++) await iterator.next();
    gate.open();
    if (before < first.length) await pool.idle();
    return read(iterator);
  }

  test('values that have been read are skipped', async () => {
    const first = [...records, large(1)];
    expect(await readAcross(first, [...first, 'new'], first.length)).toEqual({ values: ['new'] });
  });

  test('values that have not been read may differ', async () => {
    expect(await readAcross(['a', 'b', 'c'], ['a', 'x'], 1)).toEqual({ values: ['x'] });
  });

  test.each([
    ['an early value', ['a', 'b', 'c'], ['x', 'b', 'c', 'd']],
    ['the order', [1, 2], [2, 1, 3]],
    ['large bytes', [large(1)], [large(2), 3]],
    ['fewer values', [1, 2], [1]],
    ['no values', [1], []],
  ])('a difference in %s is SKUA_DIVERGED', async (_, first, second) => {
    expect(await readAcross(first, second, first.length)).toMatchObject({
      values: [],
      error: { code: 'SKUA_DIVERGED' },
    });
  });
});

test('a value, a result or an argument that the main thread cannot receive fails only its own call', async () => {
  const pool = start({ host: { same: (value) => value } });
  const exits = record(pool, 'workerExit');
  const lost = { code: 'SKUA_UNCLONEABLE', message: expect.stringContaining('could not receive') };
  expect(await read(pool.iterate('loseValue'))).toMatchObject({ values: [expect.any(Blob)], error: lost });
  for (const task of ['loseResult', 'loseArgument']) expect(await rejection(pool.run(task))).toMatchObject(lost);
  expect([await read(pool.iterate('count', 3)), exits]).toEqual([{ values: [0, 1, 2] }, []]);
});

test('the wrong kind of task or option says what to do', async () => {
  const pool = start();
  for (const input of [1, 'text', [1, 2], undefined]) {
    const { error } = await read(pool.iterate('echo', input, { retryOnError: true }));
    expect([error.code, error.message]).toEqual(['SKUA_NOT_ITERABLE', expect.stringContaining('call it with run')]);
  }
  for (const task of ['count', 'countAsync']) {
    expect(await rejection(pool.run(task, 1))).toMatchObject({ message: expect.stringContaining('pool.iterate') });
  }
  expect((await read(pool.iterate('missing'))).error.code).toBe('SKUA_UNKNOWN_TASK');
  expect((await read(pool.iterate('count', 1, { key: 'k' }))).error.code).toBe('SKUA_INVALID_OPTION');
});
