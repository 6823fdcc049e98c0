import { expect, test, vi } from 'vitest';
import { Channel, UNTIL_HOT } from './fixtures/channel.js';
import { assertSameGraph } from './fixtures/same-graph.js';
import { Region, SHAPE_TABLE_BYTES, ShapeReader, ShapeWriter } from './index.js';

const newTable = () => new Region(new SharedArrayBuffer(SHAPE_TABLE_BYTES));

function learn(writer, keys) {
  for (let i = 0; i < UNTIL_HOT; i++) writer.find(keys);
  return writer.find(keys)?.index;
}

test('keys that recur stop travelling', () => {
  const channel = new Channel();
  const value = { aLongPropertyName: true };
  expect(channel.encoder.encode(value)).toBe(22);
  channel.sendHot(value);
  expect(channel.encoder.size).toBe(3);
});

test('keys that do not recur, or are too many or too long, take no room', () => {
  const table = newTable();
  const writer = new ShapeWriter(table);
  for (let i = 0; i < 5000; i++) writer.find([`user${i}`]);
  learn(writer, Object.keys(new Uint8Array(129)));
  learn(writer, ['k'.repeat(2049)]);
  expect(new ShapeReader(table).get(0)).toBeUndefined();
});

test('an object that only resembles a hot shape is not taken for it', () => {
  const lookalikes = [
    { a: 1 },
    { b: 2, a: 1 },
    { a: 1, b: 2, c: 3 },
    Object.assign(Object.create({ b: 2 }), { a: 1 }),
    Object.defineProperty({ a: 1 }, 'b', { value: 2 }),
    Object.assign(new Date(5), { a: 1, b: 2 }),
    Object.assign([], { a: 1, b: 2 }),
    Object.assign(new Map([[1, 2]]), { a: 1, b: 2 }),
  ];
  for (const value of lookalikes) {
    const channel = new Channel();
    channel.sendHot({ a: 1, b: 2 });
    assertSameGraph(channel.send(value), structuredClone(value));
  }
});

test('a property on Object.prototype is neither sent nor set', () => {
  const channel = new Channel();
  const set = vi.fn();
  const owner = { a: 1, polluted: 2 };
  const copies = [];
  Object.defineProperty(Object.prototype, 'polluted', { enumerable: true, configurable: true, set });
  try {
    copies.push(channel.sendHot(owner), channel.send({ a: 1 }));
  } finally {
    delete Object.prototype.polluted;
  }
  assertSameGraph(copies, [owner, { a: 1 }]);
  expect(set).not.toHaveBeenCalled();
});

test('a full table keeps its shapes, and further ones travel inline', () => {
  const channel = new Channel();
  const make = (index) => ({ [`${String.fromCharCode(48 + index)}${'k'.repeat(2000)}`]: index });
  const sizes = Array.from({ length: 40 }, (_, index) => {
    expect(channel.sendHot(make(index))).toEqual(make(index));
    return channel.encoder.size;
  });
  expect(sizes.filter((size) => size < 10).length).toBe(Math.floor(SHAPE_TABLE_BYTES / 2007));
  expect(channel.send(make(0))).toEqual(make(0));
});

test('a successor carries on the table under a reader that lives on', () => {
  const table = newTable();
  const reader = new ShapeReader(table);
  expect(reader.get(learn(new ShapeWriter(table), ['first'])).keys).toEqual(['first']);
  const successor = new ShapeWriter(table);
  expect(successor.find(['first']).index).toBe(0);
  expect(reader.get(learn(successor, ['second'])).keys).toEqual(['second']);
});

/** The table as seen by a writer that dies after `stores` stores. Each byte of text counts as one. */
function dyingAfter(table, stores) {
  let left = stores;
  const store = (action) => {
    if (left-- === 0) throw new Error('killed');
    action();
  };
  const dying = new Region(table.buffer);
  dying.view.setUint16 = (...parameters) => store(() => table.view.setUint16(...parameters));
  dying.bytes.write = (text, at) => {
    for (const [index, byte] of Buffer.from(text).entries()) store(() => table.bytes.writeUint8(byte, at + index));
  };
  return dying;
}

test('a writer killed at any store leaves a table that its successor can use', () => {
  const doomed = ['a long key', 'and another'];
  const stores = JSON.stringify(doomed).length + 2;
  for (let survived = 0; survived <= stores; survived++) {
    const table = newTable();
    const reader = new ShapeReader(table);
    reader.get(learn(new ShapeWriter(table), ['first']));
    const attempt = expect(() => learn(new ShapeWriter(dyingAfter(table, survived)), doomed));
    if (survived < stores) attempt.toThrow('killed');
    else attempt.not.toThrow();
    // The short entry ends inside what the dead writer left, where the third writer must find the end of the table.
    for (const keys of [['x'], ['y'], doomed, ['first']]) {
      expect(reader.get(learn(new ShapeWriter(table), keys)).keys).toEqual(keys);
    }
    expect(reader.get(4)).toBeUndefined();
  }
});
