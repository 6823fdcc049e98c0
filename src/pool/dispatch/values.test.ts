import { createSecretKey } from 'node:crypto';
import { once } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import { describe, expect, test } from 'vitest';
import type { PoolOptions } from '../../index.js';
import { fixture, Gate, occupy, rejection, startPool, upTo } from '../fixtures/harness.js';

const MIB = 2 ** 20;
const start = (options?: PoolOptions) => startPool(options, fixture('value-tasks.js'));
const sharedCounter = () => new Int32Array(new SharedArrayBuffer(4));

describe('a value', () => {
  test('comes back as it went, with options or without', async () => {
    const pool = start();
    const values = [
      ...[undefined, null, true, false, 0, -0, 2 ** 31, -(2 ** 31), 0.1, Number.NaN, -Infinity, 2n ** 70n],
      ...['', 'ascii', 'é✓😀', '\ud800 alone', new Date(5), /a+/giu, new Map([[{ a: 1 }, new Set([2])]])],
      ...[Buffer.from('bytes'), new Float64Array([1.5]), new ArrayBuffer(3), { nested: [{ a: undefined }] }],
    ];
    for (const options of [undefined, { priority: 'low' as const }, { delayMs: 1 }, { affinity: 1 }]) {
      expect(await Promise.all(values.map((value) => pool.run('echo', value, options)))).toStrictEqual(values);
    }
  });

  test.each([
    ['in shared memory', {}],
    ['by port', { counter: sharedCounter() }],
  ])('%s is captured by run(), and every attempt sees that value', async (_, extra) => {
    const input = { list: [0], bytes: Buffer.from([10]), ...extra };
    const result = start().run('spoil', input);
    input.list.push(99);
    input.bytes[0] = 99;
    expect(await result).toMatchObject({ list: [0, 2], bytes: Buffer.from([11]) });
  });

  test('may have a getter that calls run() itself', async () => {
    const pool = start();
    let inner: Promise<unknown> | undefined;
    const outer = pool.run('echo', {
      before: 'a',
      get during() {
        inner ??= pool.run('echo', { inner: 'b' });
        return 'c';
      },
    });
    expect([await outer, await inner]).toEqual([{ before: 'a', during: 'c' }, { inner: 'b' }]);
  });
});

describe('what cannot be bytes', () => {
  test('travels by port: shared memory stays shared, and Blobs, keys and wasm modules arrive', async () => {
    const pool = start();
    const counter = sharedCounter();
    expect(await Promise.all(upTo(100).map(() => pool.run('increment', counter)))).toEqual(upTo(101).slice(1));

    const wasm = new WebAssembly.Module(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));
    const back = await pool.run('echo', { counter, blob: new Blob(['b']), key: createSecretKey('k', 'utf8'), wasm });
    back.counter[0]++;
    expect([counter[0], await back.blob.text(), String(back.key.export())]).toEqual([101, 'b', 'k']);
    expect(back.wasm).toBeInstanceOf(WebAssembly.Module);
  });

  test('is moved by transfer, both ways', async () => {
    const pool = start();
    const bytes = new Uint8Array([1, 2, 3]);
    const result = pool.run('moveBack', bytes, { transfer: [bytes.buffer] });
    expect(bytes.byteLength).toBe(0);
    expect(await result).toEqual({ bytes: new Uint8Array([3, 2, 1]) });
    expect(await pool.run('lastMovedLength')).toBe(0);

    const { port1, port2 } = new MessageChannel();
    const greeting = once(port1, 'message');
    await pool.run('greet', port2, { transfer: [port2] });
    expect(await greeting).toEqual(['hello']);
  });

  test('gets one attempt if it was transferred, and its error says why', async () => {
    const pool = start({ maxAttempts: 5 });
    const value = new ArrayBuffer(8);
    const error = await rejection(pool.run('faulty', { faults: ['exit'], value }, { transfer: [value] }));
    expect(error).toMatchObject({ code: 'SKUA_DEAD_LETTER', message: expect.stringContaining('transferred') });
    const [letter] = pool.deadLetters.list();
    expect(letter.input).toBeUndefined();
    expect((await rejection(pool.deadLetters.replay(letter.id))).message).toContain('transferred');
  });

  test('stays with the caller if the call is refused', async () => {
    const pool = start({ maxQueue: 0 });
    await occupy(pool);
    const buffer = new ArrayBuffer(8);
    expect((await rejection(pool.run('echo', buffer, { transfer: [buffer] }))).code).toBe('SKUA_QUEUE_FULL');
    expect(buffer.byteLength).toBe(8);
  });
});

describe('more than shared memory holds', () => {
  test('in one value goes by port, and survives a crash', async () => {
    const value = Buffer.alloc(40 * MIB, 'pattern');
    const result = await start().run('faulty', { faults: ['exit'], value });
    expect(value.equals(result.value)).toBe(true);
  });

  test('in items waits its turn, in order', async () => {
    const pool = start();
    const gate = await occupy(pool);
    const order: number[] = [];
    const results = upTo(30_000).map((index) => pool.run('echo', { index }).then((back) => order.push(back.index)));
    gate.open();
    await Promise.all(results);
    expect(order).toEqual(upTo(30_000));
  });

  test('in inputs waits too, and takes no room from another lane', async () => {
    const pool = start({ threads: 2 });
    const gate = await occupy(pool, { affinity: 0 });
    const large = upTo(40).map((byte) => Buffer.alloc(200_000, byte));
    const behind = large.map((bytes) => pool.run('echo', bytes, { affinity: 0 }));
    const low = large.map((bytes) => pool.run('echo', Buffer.concat([bytes], MIB), { priority: 'low' }));
    expect((await Promise.all(low)).map((bytes) => bytes[199_999])).toEqual(upTo(40));
    gate.open();
    expect((await Promise.all(behind)).every((bytes, index) => large[index].equals(bytes))).toBe(true);
  });

  test('in results does not stop a worker while the main thread is blocked', async () => {
    const pool = start();
    const gate = new Gate();
    await pool.started();
    const results = upTo(40).map((byte) => pool.run('filled', { size: 300_000, byte, gate: gate.id }));
    gate.blockUntilReached(40);
    expect((await Promise.all(results)).every((bytes, byte) => Buffer.alloc(300_000, byte).equals(bytes))).toBe(true);
  });
});

describe('a value that cannot be sent', () => {
  test('as an input is refused before run() returns, with its path, and costs no other item anything', async () => {
    const pool = start();
    const deep = upTo(5000).reduce((nest) => [nest], [] as unknown[]);
    const detached = new ArrayBuffer(1);
    structuredClone(detached, { transfer: [detached] });
    const { port1 } = new MessageChannel();
    const before = pool.run('echo', { n: 1 });
    const refusals = [
      pool.run('echo', { handlers: [() => {}] }),
      pool.run('echo', Symbol('s')),
      pool.run('echo', deep),
      pool.run('echo', new ArrayBuffer(2 ** 30 + 1)),
      pool.run('echo', port1),
      pool.run('echo', 1, { transfer: [{}] }),
      pool.run('echo', 1, { transfer: [5 as never] }),
      pool.run('echo', detached, { transfer: [detached] }),
    ].map(rejection);
    const after = pool.run('echo', { n: 2 });
    expect(pool.stats().queued + pool.stats().running).toBe(2);
    expect(await Promise.all(refusals)).toMatchObject([
      { code: 'SKUA_UNCLONEABLE', message: expect.stringContaining('input.handlers[0]') },
      { code: 'SKUA_UNCLONEABLE' },
      { code: 'SKUA_TOO_LARGE' },
      { code: 'SKUA_TOO_LARGE' },
      { code: 'SKUA_UNCLONEABLE' },
      { code: 'SKUA_UNCLONEABLE' },
      { code: 'SKUA_UNCLONEABLE' },
      { code: 'SKUA_UNCLONEABLE' },
    ]);
    expect([await before, await after]).toEqual([{ n: 1 }, { n: 2 }]);
  });

  test('as a result fails that item alone, with no retry, and the thread lives', async () => {
    const pool = start({ retryOnError: true });
    const gate = new Gate();
    const { threadId } = await pool.run('whoAmI');
    expect(await rejection(pool.run('returnFunction', gate.id))).toMatchObject({
      code: 'SKUA_UNCLONEABLE',
      message: expect.stringContaining('result.list[1].callback'),
    });
    expect((await rejection(pool.run('returnDeep'))).code).toBe('SKUA_TOO_LARGE');
    expect((await rejection(pool.run('moveNonsense'))).code).toBe('SKUA_UNCLONEABLE');
    expect(gate.arrivals).toBe(1);
    expect(await pool.run('whoAmI')).toMatchObject({ threadId });
  });
});

test("a task's error arrives as itself, with the worker's stack", async () => {
  const pool = start();
  expect(await rejection(pool.run('readMissing', '/no/such/file'))).toMatchObject({
    code: 'ENOENT',
    path: '/no/such/file',
    stack: expect.stringMatching(/readMissing .*value-tasks\.js/),
  });
  const error = await rejection(pool.run('overQuota'));
  expect(error).toBeInstanceOf(RangeError);
  expect(error).toMatchObject({ name: 'QuotaError', limit: 5, cause: { errors: [{ name: 'TypeError' }] } });
  for (const value of [undefined, null, 0, 'text', { code: 7 }]) {
    expect(await rejection(pool.run('throwValue', value))).toEqual(value);
  }
  expect(pool.stats()).toMatchObject({ failed: 7, redelivered: 0, deadLettered: 0 });
});
