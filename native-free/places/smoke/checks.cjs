// One check for each part of a pool that leans on its runtime. Each takes a pool over tasks.cjs, made with `options`.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const { readFileSync } = require('node:fs');
const { pathToFileURL } = require('node:url');
const { MessageChannel } = require('node:worker_threads');
const { lines, sharedArray } = require('skua');
const { recordTrace } = require('skua/observe');

const upTo = (end) => Array.from({ length: end }, (_, index) => index);

async function readAll(iterable) {
  const values = [];
  for await (const value of iterable) values.push(value);
  return values;
}

async function checkTransfer(pool, size) {
  const bytes = new Uint8Array(size);
  bytes[0] = 7;
  const reversed = await pool.run('reverse', bytes, { transfer: [bytes.buffer] });
  assert.deepEqual([bytes.length, reversed.length, reversed.at(-1)], [0, size, 7]);
}

exports.options = { threads: 1, host: { double: (value) => value * 2 } };

/** These hold in a test pool too. */
exports.inAnyPool = {
  async 'values keep their types'(pool) {
    class Empty {}
    const value = {
      text: 'skúa \ud800',
      long: 'é'.repeat(100_000),
      when: new Date(0),
      map: new Map([[1n, new Set([/a/g])]]),
      floats: Float64Array.of(0.5),
      buffer: Buffer.from('bytes'),
      numbers: upTo(1000),
      records: upTo(100).map((id) => ({ id, name: `n${id}` })),
    };
    assert.deepEqual(await pool.run('echo', value), value);
    assert.deepEqual(await pool.run('echo', new Empty()), {});
  },

  async 'what cannot be copied is refused'(pool) {
    await assert.rejects(pool.run('echo', [() => {}]), { code: 'SKUA_UNCLONEABLE' });
    await assert.rejects(pool.run('echo', new WeakMap()), { code: 'SKUA_UNCLONEABLE', message: /WeakMap/ });
  },

  async 'an error arrives whole'(pool) {
    const error = await pool.run('fail', 'no').catch((thrown) => thrown);
    assert.deepEqual([error instanceof RangeError, error.message, error.code], [true, 'no', 'TOO_FAR']);
    assert.match(error.stack, /tasks\.cjs/);
  },

  async 'tasks are functions, and know their context'(pool) {
    assert.deepEqual([await pool.tasks.add(1, 2), await pool.tasks.attemptAfterAwait()], [3, 1]);
  },

  async 'loops and forks run'(pool) {
    const squares = upTo(5000).map((value) => value * value);
    assert.deepEqual(await pool.map('square', upTo(5000)), squares);
    assert.equal(await pool.run('fib', 15), 610);
  },

  async 'workers read the lines of a file'(pool) {
    const count = readFileSync(__filename, 'utf8').split('\n').length - 1;
    for (const file of [__filename, pathToFileURL(__filename), new URL(pathToFileURL(__filename).href)]) {
      assert.equal(await pool.reduce('countLines', lines(file), (left, right) => left + right), count);
    }
  },

  'a small buffer is transferred both ways': (pool) => checkTransfer(pool, 64),

  'a large buffer is transferred both ways': (pool) => checkTransfer(pool, 4 << 20),

  async 'a port is transferred'(pool) {
    const { port1, port2 } = new MessageChannel();
    const greeted = once(port1, 'message');
    await pool.run('greet', port2, { transfer: [port2] });
    assert.equal((await greeted)[0], 'hello');
    port1.close();
  },

  async 'memory and objects are shared'(pool) {
    const squares = sharedArray(Int32Array, 100);
    await pool.forRange('fillSquares', { start: 0, end: squares.length, input: squares });
    assert.equal(squares[99], 9801);
    assert.equal(await pool.run('lookUp', { table: pool.share({ a: 1 }), key: 'a' }), 1);
  },

  async 'generators yield small and large values'(pool) {
    assert.deepEqual(await readAll(pool.iterate('count', 5000)), upTo(5000));
    const lastBytes = (await readAll(pool.iterate('chunks', 3))).map((chunk) => chunk[299_999]);
    assert.deepEqual(lastBytes, [0, 1, 2]);
  },

  async 'a task calls the host, async and blocking'(pool) {
    assert.deepEqual(await pool.run('ask', 1), [2, 4]);
  },

  async 'an abort reaches a running task'(pool) {
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    await assert.rejects(pool.run('untilAborted', undefined, options), { code: 'ABORT_ERR' });
    await pool.idle();
  },
};

exports.onRealThreads = {
  async 'threads share a clock, so no attempt starts before its call'(pool) {
    const recording = recordTrace(pool);
    await pool.run('square', 2);
    const { traceEvents } = await recording.stop();
    assert.ok(traceEvents.find(({ name }) => name === 'square').ts >= 0);
  },

  async 'an exit is a redelivery'(pool) {
    assert.equal(await pool.run('exitOnce'), 2);
  },

  async 'an uncaught error is a redelivery'(pool) {
    assert.equal(await pool.run('throwLaterOnce'), 2);
  },

  async 'a spinning thread can be killed'(pool) {
    let kills = 0;
    const onProgress = () => kills++ === 0 && pool.killWorker(0);
    assert.equal(await pool.run('spinOnce', undefined, { onProgress }), 2);
  },

  async 'a generator goes on after a crash'(pool) {
    assert.deepEqual(await readAll(pool.iterate('countAndExitOnce', 100)), upTo(100));
  },
};
