import { MessageChannel } from 'node:worker_threads';
import { expect, test } from 'vitest';
import { lines, transfer } from '../index.js';
import { Channel } from './fixtures/channel.js';
import { Encoder, Region, SHAPE_TABLE_BYTES, ShapeWriter } from './index.js';

function refusalOf(value, encoder = new Encoder()) {
  try {
    encoder.encode(value);
  } catch (error) {
    return error;
  }
  throw new Error('the value was accepted');
}

function detached() {
  const view = new Uint8Array(8);
  structuredClone(view.buffer, { transfer: [view.buffer] });
  return view;
}

function nest(levels, wrap) {
  let value = 1;
  for (let i = 0; i < levels; i++) value = wrap(value);
  return value;
}

test.each([
  ['it is a function', () => {}],
  ['it is a symbol', Symbol('s')],
  ['it is a symbol', Object(Symbol('s'))],
  ['it is a Proxy', new Proxy({}, {})],
  ['it is a Proxy', new Proxy([], {})],
  ['it is an instance of Promise', Object.assign(Promise.resolve(), { extra: 1 })],
  ['it is an instance of WeakMap', new WeakMap()],
  ['it is an instance of WeakRef', new WeakRef({})],
  ['it is an instance of Intl.Collator', new Intl.Collator()],
  ['it is an instance of Generator (read the values of a generator task with pool.iterate)', (function* () {})()],
  ['it is an instance of Map Iterator', new Map().keys()],
  ['it is an instance of MessagePort that is not in the transfer list', new MessageChannel().port1],
  ['its ArrayBuffer is detached, so it has probably been transferred already', detached()],
])('what structuredClone refuses is refused: %s', (reason, part) => {
  expect(() => structuredClone(part)).toThrow();
  expect(refusalOf({ part })).toMatchObject({
    code: 'SKUA_UNCLONEABLE',
    message: `value.part cannot be cloned: ${reason}`,
  });
});

test.each([
  ['transfer() must wrap a whole result', transfer(1, []), { '~transfer': 1 }],
  ['lines() gives the inputs of map', lines('orders.csv'), {}],
])('an object of skua that would arrive useless is refused: %s', (reason, part, lookalike) => {
  const encoder = new Encoder(new ShapeWriter(new Region(new ArrayBuffer(SHAPE_TABLE_BYTES))));
  // Its keys get a shape with generated code, which must not let it through.
  encoder.encode(Array.from({ length: 5000 }, () => ({ part: { ...lookalike } })));
  expect(refusalOf([{ part }], encoder)).toMatchObject({
    code: 'SKUA_UNCLONEABLE',
    message: expect.stringContaining(`value[0].part cannot be cloned: ${reason}`),
  });
});

test('the path leads through every kind of container', () => {
  const value = { users: [0, { 'first name': new Map([[1, new Set([0, new Map([[() => {}, 0]])])]]) }] };
  expect(refusalOf(value, new Encoder(undefined, 'input')).message).toBe(
    'input.users[1]["first name"].values()[0].values()[1].keys()[0] cannot be cloned: it is a function',
  );
});

test('the path is the same once the shape is hot', () => {
  const channel = new Channel();
  channel.sendHot({ a: 1, b: { c: 1, d: 1 } });
  expect(refusalOf({ a: 1, b: { c: 1, d() {} } }, channel.encoder).message).toMatch(/^value\.b\.d cannot/);
});

test('a Proxy among records of a hot shape is refused before any of its traps runs, and costs the next value nothing', () => {
  const channel = new Channel();
  const records = Array.from({ length: 20 }, (_, id) => ({ id, name: `customer ${id}` }));
  channel.sendHot(records);
  const traps = [];
  const proxy = new Proxy({ ...records[0] }, new Proxy({}, { get: (_, trap) => void traps.push(trap) }));
  expect(refusalOf([...records, proxy], channel.encoder).message).toBe('value[20] cannot be cloned: it is a Proxy');
  expect(traps).toEqual([]);
  expect(channel.send(records)).toEqual(records);
});

test('what a getter throws is the cause', () => {
  const cause = new Error('closed');
  const value = {
    get state() {
      throw cause;
    },
  };
  const error = refusalOf(value);
  expect(error.message).toBe('value.state cannot be cloned: reading it threw: closed');
  expect(error.cause).toBe(cause);
});

test.each([
  ['objects', (inner) => ({ inner })],
  ['arrays', (inner) => [inner]],
  ['maps', (inner) => new Map([[0, inner]])],
  ['errors', (cause) => new Error('', { cause })],
])('%s nest 1,024 levels deep and no deeper', (_, wrap) => {
  for (const withShapes of [true, false]) {
    const channel = new Channel(withShapes);
    let depth = 0;
    for (let at = channel.send(nest(1024, wrap)); at !== 1; at = at.inner ?? at.cause ?? at[0] ?? at.get(0)) depth++;
    expect(depth).toBe(1024);
    const error = refusalOf(nest(1025, wrap), channel.encoder);
    expect(error.code).toBe('SKUA_TOO_LARGE');
    expect(error.message).toMatch(/^value.{20,300} is too large: it is nested more than 1024 levels deep$/);
  }
});

test('a value is too large where the stack ends before the limit', () => {
  const value = {
    get endless() {
      return this.endless + 1;
    },
  };
  expect(refusalOf(value).code).toBe('SKUA_TOO_LARGE');
});

test('a value takes up to 1 GiB, and a larger one is refused before it is copied', () => {
  const mebibyte = Buffer.alloc(2 ** 20).toString('latin1');
  expect(new Encoder().encode(new Array(1023).fill(mebibyte))).toBeGreaterThan(1023 * 2 ** 20);
  expect(refusalOf(new Array(1024).fill(mebibyte))).toMatchObject({
    code: 'SKUA_TOO_LARGE',
    message: 'value[1023] is too large: the value takes more than 1 GiB',
  });
});

test('a refusal costs the next value nothing', () => {
  const channel = new Channel();
  const part = { text: 'x'.repeat(1000) };
  refusalOf([part, part, new SharedArrayBuffer(1), new Error('e'), () => {}], channel.encoder);
  expect([channel.encoder.size, channel.encoder.externals, channel.encoder.busy]).toEqual([0, undefined, false]);
  expect(channel.send([part])).toEqual([part]);
});
