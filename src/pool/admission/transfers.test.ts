import { expect, test } from 'vitest';
import { lines, transfer } from '../../index.js';
import { fixture, rejection, startPool } from '../fixtures/harness.js';
import { listWith, returning } from '../fixtures/transfer-tasks.js';

const start = () => startPool({ host: { returning } }, fixture('transfer-tasks.js'));
const refusal = (words: string) => ({ code: 'SKUA_UNCLONEABLE', message: expect.stringContaining(words) });

test('an entry that cannot be moved is named with its remedy, on every route', async () => {
  const pool = start();
  const routes = [
    (name) => pool.run('echo', 1, { transfer: listWith(name) }),
    (name) => pool.map('echo', [1], { transfer: () => listWith(name) }),
    (name) => pool.run('returning', name),
    (name) => pool.iterate('yielding', name).next(),
    (name) => pool.run('passing', name),
    (name) => pool.run('asking', name),
  ];
  for (const [name, words] of Object.entries({
    view: 'is a view (Uint8Array): list its .buffer',
    shared: 'is shared memory, which needs no transfer',
    sharedView: 'is shared memory, which needs no transfer',
    record: 'is not an ArrayBuffer',
    nothing: 'is not an ArrayBuffer',
    detached: 'has been transferred already',
  })) {
    for (const route of routes) {
      expect(await rejection(route(name))).toMatchObject(refusal(`entry 1 of its transfer list ${words}`));
    }
  }
});

test('a buffer that a getter in the input transfers elsewhere is refused, and not sent empty', async () => {
  const buffer = new ArrayBuffer(2 ** 20);
  const input = {
    buffer,
    get thief() {
      return structuredClone(buffer, { transfer: [buffer] }).byteLength;
    },
  };
  const error = await rejection(start().run('echo', input, { transfer: [buffer] }));
  expect(error).toMatchObject(refusal('entry 0 of its transfer list has been transferred already'));
});

test('an empty buffer is not taken for one that has been transferred', async () => {
  const empty = new ArrayBuffer(0);
  expect(await start().run('echo', empty, { transfer: [empty] })).toEqual(new ArrayBuffer(0));
});

test("a Buffer from Node's pool is copied, and stays with its sender", async () => {
  const pool = start();
  const small = Buffer.from('small');
  expect(`${await pool.run('echo', small, { transfer: [small.buffer] })} ${small}`).toBe('small small');
  // Beside a buffer that goes by port, only Node 20 copies it.
  const byPort = pool.run('echo', small, { transfer: [small.buffer, new ArrayBuffer(2 ** 20)] });
  if (process.versions.node.startsWith('20.')) expect(`${await byPort}`).toBe('small');
  else expect(await rejection(byPort)).toMatchObject(refusal('entry 0 of its transfer list is memory that Node keeps'));
});

test('transfer() and lines() in the wrong place are refused, with their path', async () => {
  const pool = start();
  const buffer = new ArrayBuffer(8);
  const whole = 'cannot be cloned: transfer() must wrap a whole result';
  expect(await rejection(pool.run('nested', buffer))).toMatchObject(refusal(`result.out ${whole}`));
  expect(await rejection(pool.map('nested', [buffer]))).toMatchObject(refusal(`.out ${whole}`));
  expect(await rejection(pool.run('echo', transfer(buffer, [buffer])))).toMatchObject(refusal('the option transfer'));
  expect(await rejection(pool.run('echo', lines('orders.csv')))).toMatchObject(refusal('send its path'));
});
