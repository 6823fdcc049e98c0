import { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Gate, rejection, until, upTo } from '../fixtures/harness.js';
import { endless, loopPool, readAll } from './fixtures/pool.js';

/** The documented bound on what two threads pull ahead of the reader. */
const MOST_AHEAD = 2 * 8 * 1024 + 1024;

test('gives results in order, and does nothing before the first read', async () => {
  const pool = loopPool();
  const source = endless();
  const results = pool.stream('echo', source);
  await pool.run('echo');
  expect(source.pulled).toBe(0);
  expect(await Promise.all([results.next(), results.next()])).toMatchObject([{ value: 0 }, { value: 1 }]);
  expect(await readAll(pool.stream('echo', upTo(20_000)))).toEqual(upTo(20_000));
  expect(await readAll(pool.stream('echo', []))).toEqual([]);
});

test('gives results as they complete, if asked', async () => {
  const pool = loopPool();
  const gate = new Gate();
  const seen = [];
  for await (const value of pool.stream('element', [{ is: 'hold', gate: gate.id }, ...upTo(500)], { ordered: false })) {
    if (seen.push(value) === 500) gate.open();
  }
  expect(seen).toEqual([...upTo(500), 'held']);
});

test.each([
  ['chunks', {}, MOST_AHEAD],
  ['single elements', { maxAttempts: 1 }, 2 * 128 + 16],
])('pulls a bounded number of %s ahead of its reader', async (_, options, bound) => {
  const pool = loopPool();
  const source = endless();
  let read = 0;
  let ahead = 0;
  for await (const _value of pool.stream('echo', source, options)) {
    if (++read % bound === 0) await pool.idle().then(() => turn());
    ahead = Math.max(ahead, source.pulled - read);
    if (read === 6 * bound) break;
  }
  expect(ahead).toBeLessThanOrEqual(bound);
});

test('stops pulling a slow source once its reader has stopped', async () => {
  const pool = loopPool();
  let pulled = 0;
  let slow = false;
  async function* source() {
    for (;;) yield slow ? turn(pulled++) : pulled++;
  }
  const results = pool.stream('echo', source());
  for (let read = 0; read < 200; read++) await results.next();
  slow = true;
  for (let read = 0; read < 200; read++) await results.next();
  let before = 0;
  do {
    before = pulled;
    for (let turns = 0; turns < 200; turns++) await turn();
    await pool.idle();
    expect(pulled - 400).toBeLessThanOrEqual(MOST_AHEAD);
  } while (pulled > before);
});

test('stops pulling while the first result is awaited', async () => {
  const pool = loopPool();
  const gate = new Gate();
  const rest = endless();
  function* source() {
    yield { is: 'hold', gate: gate.id };
    yield* rest;
  }
  const first = pool.stream('element', source()).next();
  await gate.reached();
  await until(async () => {
    const before = rest.pulled;
    await pool.run('echo', 0, { priority: 'low' }).then(() => turn());
    expect(rest.pulled).toBeLessThanOrEqual(MOST_AHEAD);
    return rest.pulled === before;
  });
  gate.open();
  expect((await first).value).toBe('held');
});

test('holds nothing back for a source that waits for its own results', async () => {
  let read = 0;
  async function* source() {
    yield* upTo(5000);
    for (let next = 5000; next < 5010; next++) {
      await until(() => read === next);
      yield next;
    }
  }
  for await (const value of loopPool().stream('echo', source())) if (value === read) read++;
  expect(read).toBe(5010);
});

test('cancels the rest and closes the source when the loop is left', async () => {
  const pool = loopPool();
  const gate = new Gate();
  const rest = endless();
  async function* source() {
    yield* [0, { is: 'hold', gate: gate.id }];
    for (const number of rest) yield turn(number);
  }
  for await (const _ of pool.stream('element', source())) {
    await gate.reached();
    break;
  }
  expect(rest.closed).toBe(true);
  await until(() => pool.stats().workers.every(({ running }) => running === 0));
  expect(pool.stats().queued).toBe(0);
});

test('can be left while its source will never answer', async () => {
  const pool = loopPool();
  const silent = new Readable({ objectMode: true, read() {} });
  silent.push(1);
  async function* stuck() {
    yield 1;
    await new Promise(() => {});
  }
  for (const source of [silent, stuck()]) {
    const results = pool.stream('echo', source);
    await results.next();
    const pending = results.next();
    await results.return();
    expect([await pending, await results.next()]).toMatchObject([{ done: true }, { done: true }]);
  }
  expect(silent.destroyed).toBe(true);
});

test('works inside stream.pipeline, whose failure closes the source', async () => {
  const pool = loopPool();
  const seen = [];
  const write = (value, _, done) => done(seen.push(value) > 3000 ? new Error('sink full') : undefined);
  const run = (source) =>
    pipeline(source, (inputs) => pool.stream('echo', inputs), new Writable({ objectMode: true, write }));
  await run(Readable.from(upTo(3000)));
  expect(seen).toEqual(upTo(3000));
  const source = endless();
  await expect(run(Readable.from(source))).rejects.toThrow('sink full');
  await until(() => source.closed);
  await pool.idle();
});

test('gives every result before a failed element, and then throws', async () => {
  const pool = loopPool();
  const inputs = Object.assign(upTo(6000), { 4000: { is: 'fail' }, 4500: { is: 'throwText' } });
  const seen = [];
  const results = pool.stream('element', inputs);
  expect(await rejection(readAll(results, seen))).toMatchObject({ code: 'EBAD', index: 4000 });
  expect(seen).toEqual(upTo(4000));
  expect((await results.next()).done).toBe(true);
  const unordered = pool.stream('element', [{ is: 'hold', gate: new Gate().id }, { is: 'fail' }], { ordered: false });
  expect(await rejection(readAll(unordered))).toMatchObject({ code: 'EBAD', index: 1 });
});

test.each([true, false])('collects failures with their index, ordered: %s', async (ordered) => {
  const entries = await readAll(loopPool().stream('element', [0, { is: 'fail' }, 2], { ordered, onError: 'collect' }));
  expect(entries.sort((a, b) => a.index - b.index)).toMatchObject([
    { status: 'fulfilled', value: 0, index: 0 },
    { status: 'rejected', reason: { code: 'EBAD' }, index: 1 },
    { status: 'fulfilled', value: 2, index: 2 },
  ]);
});

test.each([true, false])('gives what a source yielded before it threw, ordered: %s', async (ordered) => {
  const error = new Error('source failed');
  async function* source() {
    yield* upTo(3000);
    throw error;
  }
  const seen = [];
  expect(await rejection(readAll(loopPool().stream('echo', source(), { ordered }), seen))).toBe(error);
  expect(seen.sort((a, b) => a - b)).toEqual(upTo(3000));
});

test('lets an abort win over results that have not been read', async () => {
  const pool = loopPool();
  for (const source of [[1, 2, 3], endless()]) {
    const controller = new AbortController();
    const results = pool.stream('echo', source, { signal: controller.signal });
    await results.next();
    await pool.idle();
    controller.abort('enough');
    expect(await rejection(results.next())).toMatchObject({ name: 'AbortError', cause: 'enough' });
  }
});

test('does not hold up close: it gives what it had pulled, and then SKUA_CLOSED', async () => {
  const pool = loopPool();
  const source = endless();
  const results = pool.stream('echo', source);
  const seen = [(await results.next()).value];
  await pool.close();
  expect((await rejection(readAll(results, seen))).code).toBe('SKUA_CLOSED');
  expect([seen, source.closed]).toEqual([upTo(source.pulled), true]);
});

test('finishes a retry if its own onProgress closes the pool', async () => {
  const pool = loopPool({ threads: 1 });
  const inputs = [...upTo(3000), { faults: ['throw'], value: 'retried' }];
  let closed: Promise<void> | undefined;
  const onProgress = ({ done, total }) => {
    if (done + 1 === total) closed = pool.close();
  };
  const results = await readAll(pool.stream('element', inputs.values(), { retryOnError: true, onProgress }));
  expect(results.at(-1)).toMatchObject({ value: 'retried' });
  await closed;
});

test('refuses bad arguments at the first read', async () => {
  const pool = loopPool();
  for (const results of [pool.stream('echo', 5), pool.stream('echo', [], { ordered: 'yes' })]) {
    expect((await rejection(results.next())).code).toBe('SKUA_INVALID_OPTION');
  }
});
