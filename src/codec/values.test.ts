import { runInNewContext } from 'node:vm';
import { describe, expect, test } from 'vitest';
import { Channel } from './fixtures/channel.js';
import { assertSameGraph } from './fixtures/same-graph.js';

const listOf = (length, make) => Array.from({ length }, (_, index) => make(index));
const withKeys = (keys) => Object.fromEntries(keys.map((key, index) => [key, index]));
const without = (array, index) => (delete array[index] ? array : undefined);

class Point {
  x = 1;
  #hidden = 2;
  get hidden() {
    return this.#hidden;
  }
}

function cyclic() {
  const root = { map: new Map(), set: new Set(), list: [] };
  root.self = root;
  root.map.set(root, root.map);
  root.set.add(root.set).add(root.list);
  root.list.push(root, root.list);
  return root;
}

function shared() {
  const buffer = new ArrayBuffer(16);
  const parts = [{}, [], new Date(1), /a/, Object(1), new Uint8Array(buffer, 4), new DataView(buffer, 1, 2), buffer];
  return [...parts, ...listOf(100, (id) => ({ id })), listOf(300, (index) => index / 2), ...parts];
}

const TEXT_LENGTHS = [0, 1, 2, 3, 4, 5, 12, 13, 24, 25, 95, 96, 128, 129, 191, 192, 254, 255, 256, 1024];
const ODD_KEYS = [
  '__proto__',
  'constructor',
  'toString',
  '',
  '0',
  '4294967295',
  '"]);throw 1;//',
  '\\',
  '\u2028',
  '\ud800',
];

const values = {
  primitives: [undefined, null, true, false, 0n, -1n, 2n ** 200n, -(2n ** 64n)],
  numbers: [0, -0, 1, -1, 2 ** 31 - 1, 2 ** 31, -(2 ** 31), -(2 ** 31) - 1, 0.1, NaN, Infinity, -Infinity, 5e-324],
  strings: ['a', '\0', 'ÿ', 'Ā', '\ud800', '\udc00'].flatMap((unit) =>
    TEXT_LENGTHS.map((length) => unit.repeat(length)),
  ),
  'strings that turn wide at their end': TEXT_LENGTHS.map((length) => `${'a'.repeat(length)}€`),
  'many strings among other values': [[null, ...listOf(200, (index) => `${index}é`.repeat(index % 40))]],
  'arrays of strings': [
    ...[31, 32, 33, 256, 257].map((count) => listOf(count, (index) => 'é'.repeat(index))),
    listOf(70, (index) => ['\ud83d', '\ude00', '', 'a'][index % 4]),
  ],
  'strings that fill several text blocks, some of them wide': [
    listOf(70, (index) => ({
      text: (index % 30 ? 'é' : '\ud800').repeat(index * 4),
      bytes: index % 20 || new ArrayBuffer(300),
    })),
  ],
  arrays: [[], [undefined], [[[]]], listOf(300, (index) => index), listOf(300, String)],
  'arrays of doubles': [listOf(300, (index) => index / 3), listOf(300, () => -0), [...listOf(300, () => 0.5), 'x']],
  holes: [new Array(3), without([1, 2, 3], 1), without(listOf(300, Math.sqrt), 299), Object.assign([], { 4e9: 1 })],
  'named properties of arrays': [
    /(?<word>b)/.exec('abc'),
    Object.assign([], { note: 1 }),
    Object.assign(without([1, 2], 0), { note: 1 }),
    Object.assign(listOf(300, Math.sqrt), { note: undefined }),
  ],
  objects: [{}, { a: undefined }, { b: 1, 2: 2, a: 3, 1: 4 }, withKeys(listOf(200, (index) => `key${index}`))],
  'odd keys': [withKeys(ODD_KEYS), withKeys([...ODD_KEYS, ...listOf(30, String)]), JSON.parse('{"__proto__":{"a":1}}')],
  'properties that do not travel': [Object.defineProperty({ [Symbol('s')]: 1 }, 'hidden', { value: 1 })],
  instances: [
    new Point(),
    new (class {})(),
    Object.create(null),
    Object.create({ inherited: 1 }),
    Object.freeze({ a: 1 }),
  ],
  subclasses: [Array, Map, Set, Date, RegExp, Uint8Array].map((Base) => new (class extends Base {})()),
  collections: [new Map([[NaN, -0]]).set({}, undefined), new Set([undefined, 1, '1']), new Map(), new Set()],
  'dates, patterns and wrappers': [new Date(NaN), new Date(-1), /\/\n/dgimsuy, ...[-0, 'ab', false, 1n].map(Object)],
  'binary data': [
    ...[Int8Array, Uint8ClampedArray, Int16Array, Uint32Array, Float32Array, Float64Array].map((View) => View.of(1, 2)),
    BigInt64Array.of(-1n),
    new Uint16Array(Uint8Array.from(listOf(1000, Number)).buffer, 6, 2),
    new ArrayBuffer(0),
    new DataView(new ArrayBuffer(9), 9),
    new ArrayBuffer(4, { maxByteLength: 64 }),
  ],
  'objects of another realm': [runInNewContext('[{ a: [1] }, new Map([[1, 2]]), new Date(1), /a/g, Int8Array.of(1)]')],
  'cycles and shared objects': [cyclic(), shared()],
  'many objects that come again, with new ones between them': [127, 128, 129, 400].map((count) => {
    const objects = listOf(count, (id) => ({ id }));
    const later = listOf(count, (id) => [id]);
    return [objects, objects.flatMap((object, index) => [object, later[index]]), later.toReversed()];
  }),
  'an object that comes again after few or many others': [1, 23, 24, 25, 65, 127, 128, 129].flatMap((count) => {
    const objects = listOf(count, (id) => ({ id }));
    return [[...objects, objects[0], {}, objects.at(-1)], new Map(objects.entries()).set('again', objects[0])];
  }),
};

describe.each([
  ['with a shape table', true],
  ['without one', false],
])('what comes out equals structuredClone, %s', (_, withShapes) => {
  test.each(Object.entries(values))('%s', (_, list) => {
    const channel = new Channel(withShapes);
    for (const value of list) assertSameGraph(channel.send(value), structuredClone(value));
    assertSameGraph(channel.sendHot(list), structuredClone(list));
  });
});

test('the comparison tells order, identity, holes and signed zero apart', () => {
  const one = {};
  expect(() => assertSameGraph({ a: 1, b: 1 }, { b: 1, a: 1 })).toThrow();
  expect(() => assertSameGraph([one, one], [{}, {}])).toThrow();
  expect(() => assertSameGraph([undefined], new Array(1))).toThrow();
  expect(() => assertSameGraph(new Map([[1, 0]]), new Map([[1, -0]]))).toThrow();
});

test('getters run once each, in the order of structuredClone, also when their shape is hot', () => {
  let calls = [];
  const watched = (object) =>
    Object.defineProperties(
      {},
      Object.fromEntries(
        Object.keys(object).map((key) => [key, { enumerable: true, get: () => calls.push(key) && object[key] }]),
      ),
    );
  const value = watched({ a: watched({ b: 1, c: 2 }), d: 3 });
  const channel = new Channel();
  channel.sendHot(value);
  calls = [];
  expect(channel.send(value)).toEqual({ a: { b: 1, c: 2 }, d: 3 });
  expect(calls).toEqual(['a', 'b', 'c', 'd']);
});

test('a property that a getter deletes is left out, and an entry that it adds to a Map is not seen', () => {
  const make = () => {
    const map = new Map();
    const object = {
      get first() {
        delete object.second;
        return map.set('late', 1).size;
      },
      second: 2,
    };
    return map.set('object', object);
  };
  assertSameGraph(new Channel().send(make()), structuredClone(make()));
});

test('an error that loses a part leaves the strings and the shared objects around it as they were', () => {
  const records = listOf(200, (id) => ({ name: `customer ${id}` }));
  const dropped = { note: 'first met inside the part that is left out' };
  const error = Object.assign(new Error('failed'), { part: new Map([[dropped, () => {}]]), first: records[0] });
  const [copies, errorCopy, droppedCopy, last] = new Channel().sendHot([records, error, dropped, records[199]]);
  expect([copies, errorCopy.part.size, droppedCopy]).toEqual([records, 0, dropped]);
  expect([errorCopy.first === copies[0], last === copies[199]]).toEqual([true, true]);
});

test('a view follows its resizable buffer, or keeps its length, as it did', () => {
  const buffer = new ArrayBuffer(8, { maxByteLength: 32 });
  const [following, fixed] = new Channel().send([new Uint16Array(buffer, 2), new Uint16Array(buffer, 2, 1)]);
  following.buffer.resize(32);
  expect([following.length, fixed.length]).toEqual([15, 1]);
});

test('a typed array that its buffer has shrunk away from arrives empty', () => {
  const view = new Uint8Array(new ArrayBuffer(8, { maxByteLength: 8 }), 4, 4);
  view.buffer.resize(2);
  expect(new Channel().send(view).length).toBe(0);
});

describe('a Buffer', () => {
  test.each([0, 1, 64, 65, 191, 192, 5000, 300_000])('of %i bytes stays a Buffer', (size) => {
    for (const buffer of [Buffer.alloc(size, 'skua'), Buffer.alloc(size + 9, 'skua').subarray(9)]) {
      const copy = new Channel().send(buffer);
      expect(Buffer.isBuffer(copy) && copy.equals(buffer)).toBe(true);
    }
  });

  test('leaves the rest of its pool behind', () => {
    expect(new Channel().encoder.encode(Buffer.from('skua'))).toBe(6);
  });

  test('that had its ArrayBuffer to itself arrives so, and can be transferred', () => {
    expect(new Channel().send(Buffer.alloc(10)).buffer.byteLength).toBe(10);
  });

  test('stays a view of an ArrayBuffer that came before it', () => {
    const memory = new ArrayBuffer(8);
    const [copy, slice] = new Channel().send([memory, Buffer.from(memory, 2, 3)]);
    expect(slice.buffer).toBe(copy);
    expect([slice.byteOffset, slice.length]).toEqual([2, 3]);
  });
});

test('large values, one after another, come through whole', () => {
  const channel = new Channel();
  for (const count of [20_000, 3, 50_000, 20_000]) {
    const value = listOf(count, (id) => ({ id, name: id % 1000 ? `n${id}` : 'x'.repeat(id) }));
    expect(JSON.stringify(channel.send(value)) === JSON.stringify(value)).toBe(true);
  }
});
