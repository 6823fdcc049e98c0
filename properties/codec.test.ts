import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { test } from 'vitest';
import { Channel, UNTIL_HOT } from '../src/codec/fixtures/channel.js';
import { assertSameGraph } from '../src/codec/fixtures/same-graph.js';
import { deserialize, serialize } from '../src/codec/index.js';
import { propertySettings } from './settings.js';

const codeUnit = (max) => fc.integer({ min: 0, max }).map((code) => String.fromCharCode(code));
const text = fc.oneof(
  fc.string({ unit: codeUnit(0xff) }),
  fc.string({ unit: codeUnit(0xffff) }),
  fc.tuple(fc.string({ unit: codeUnit(0x10f), maxLength: 4 }), fc.nat(150)).map(([part, times]) => part.repeat(times)),
);
// Few keys, so that shapes recur and resemble each other.
const key = fc.oneof({ weight: 5, arbitrary: fc.constantFrom('a', 'b', 'c', '0', '7', '__proto__', 'toString') }, text);

const VIEWS = [DataView, Int8Array, Uint8Array, Uint16Array, Int32Array, Float32Array, Float64Array, BigUint64Array];
const views = fc
  .tuple(fc.uint8Array({ minLength: 16, maxLength: 400, size: 'max' }), fc.subarray(VIEWS), fc.constantFrom(0, 8))
  .map(([{ buffer }, classes, offset]) => [...classes.map((View) => new View(buffer, offset, 1)), buffer]);

const primitive = fc.oneof(
  fc.constantFrom(undefined, null),
  fc.boolean(),
  fc.integer(),
  fc.double(),
  fc.bigInt(),
  text,
);
const leaf = fc.oneof(
  { weight: 8, arbitrary: primitive },
  primitive.map(Object),
  fc.date(),
  fc.constantFrom('a+', '/', '\n', '').map((source) => new RegExp(source, 'gu')),
  fc.tuple(fc.double(), fc.nat(260)).map(([step, length]) => Array.from({ length }, (_, index) => index * step)),
  fc.array(text, { minLength: 30, maxLength: 70 }),
  views,
);

function withProperties(object, entries) {
  for (const [name, value] of entries) {
    Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
  }
  return object;
}

class Instance {}

const { tree } = fc.letrec((tie) => {
  const few = { maxLength: 4 };
  const entries = fc.array(fc.tuple(key, tie('tree')), few);
  return {
    tree: fc.oneof(
      { maxDepth: 4, depthSize: 'medium' },
      leaf,
      { weight: 3, arbitrary: entries.map(Object.fromEntries) },
      entries.map((list) => withProperties(new Instance(), list)),
      entries.map((list) => withProperties([1, 2], list)),
      fc.array(fc.tuple(text, primitive), { minLength: 20, maxLength: 40 }).map(Object.fromEntries),
      fc.array(tie('tree'), few),
      fc.sparseArray(tie('tree'), { maxNumElements: 3, maxLength: 300 }),
      fc.array(fc.tuple(tie('tree'), tie('tree')), few).map((list) => new Map(list)),
      fc.array(tie('tree'), few).map((list) => new Set(list)),
    ),
  };
});

/** Adds edges between the objects of a tree, which makes shared objects and cycles. */
function link([generated, edges]) {
  // Shrinking reuses generated values, so they must not change.
  const root = structuredClone(generated);
  const objects = new Set([root].filter((value) => Object(value) === value));
  for (const object of objects) {
    const parts = object instanceof Map || object instanceof Set ? [...object.entries()].flat() : Object.values(object);
    for (const part of parts) if (Object(part) === part) objects.add(part);
  }
  const list = [...objects];
  for (const [from, to] of list.length > 0 ? edges : []) {
    const [source, target] = [list[from % list.length], list[to % list.length]];
    if (source instanceof Map) source.set(target, source);
    else if (source instanceof Set) source.add(target);
    else if (Array.isArray(source)) source.push(target);
    else source.link = target;
  }
  return root;
}

const graph = fc.oneof(tree, fc.tuple(tree, fc.array(fc.tuple(fc.nat(), fc.nat()), { minLength: 1 })).map(link));

/** Yields between runs: vitest fails a process that does not answer for a minute, as in a run of many thousands. */
function check(arbitrary, defaultRuns, predicate) {
  return fc.assert(
    fc.asyncProperty(arbitrary, async (value) => predicate(value)).afterEach(() => setImmediate()),
    propertySettings(defaultRuns),
  );
}

test('any value comes through shared memory as structuredClone gives it, without a shape table', () =>
  check(graph, 500, (value) => assertSameGraph(new Channel(false).send(value), structuredClone(value))));

test('so does any run of values through one shape table, before and after its shapes are hot', () => {
  const run = fc.array(fc.tuple(graph, fc.constantFrom(0, 10, UNTIL_HOT)), { minLength: 1, maxLength: 5 });
  return check(run, 80, (steps) => {
    const channel = new Channel();
    for (const [value, repeats] of steps) {
      for (let i = 0; i < repeats; i++) channel.send(value);
      for (const [other] of steps) assertSameGraph(channel.send(other), structuredClone(other));
    }
  });
});

/** The ways in which a record can differ from those that its shape's code was compiled for. */
const DEVIATIONS = {
  'another value': (record, name, value) => withProperties(record, [[name, value]]),
  'a getter': (record, name, value) => Object.defineProperty(record, name, { get: () => value, enumerable: true }),
  'a key more': (record, _, value) => withProperties(record, [['extra', value]]),
  'a key fewer': (record, name) => delete record[name] && record,
  'a hidden key': (record, name) => Object.defineProperty(record, name, { enumerable: false }),
  'an inherited key': (record, name) => delete record[name] && Object.setPrototypeOf(record, { [name]: 1 }),
  'keys reversed': (record) => withProperties({}, Object.entries(record).reverse()),
  'a cycle': (record, name) => withProperties(record, [[name, record]]),
  'an instance': (record) => withProperties(new Instance(), Object.entries(record)),
  'no prototype': (record) => Object.setPrototypeOf(record, null),
  'a Date with the keys': (record) => withProperties(new Date(1), Object.entries(record)),
  'an array with the keys': (record) => withProperties([], Object.entries(record)),
};

const { template } = fc.letrec((tie) => ({
  template: fc
    .array(fc.tuple(key, tie('field')), { minLength: 1, maxLength: 6 })
    .map((entries) => withProperties({}, entries)),
  field: fc.oneof(
    { maxDepth: 2 },
    { weight: 5, arbitrary: primitive },
    fc.date(),
    fc.array(primitive, { maxLength: 3 }),
    tie('template'),
    fc.array(tie('template'), { maxLength: 2 }),
  ),
}));

test('so does a list of records in which some deviate, at any depth, from a shape that is hot', () => {
  const deviation = fc.record({ how: fc.constantFrom(...Object.keys(DEVIATIONS)), where: fc.nat(), value: graph });
  const sample = fc.tuple(template, fc.array(deviation, { minLength: 1, maxLength: 6 }));
  return check(sample, 100, ([record, deviations]) => {
    const copies = (count) => Array.from({ length: count }, () => structuredClone(record));
    const channel = new Channel();
    channel.send(copies(UNTIL_HOT));
    for (const { how, where, value } of deviations) {
      const list = copies(12);
      // Each place that holds a record, as its holder and key. The first few records make the shape the expected one.
      const places = [[list, 6]];
      for (const [holder, name] of places) {
        for (const [inner, part] of Object.entries(holder[name])) {
          if (Object(part) === part) places.push([holder[name], inner]);
        }
      }
      const records = places.filter(([holder, name]) => Object.getPrototypeOf(holder[name]) === Object.prototype);
      const [holder, name] = records[where % records.length];
      const names = Object.keys(holder[name]);
      withProperties(holder, [[name, DEVIATIONS[how](holder[name], names[where % names.length], value)]]);
      assertSameGraph(channel.send(list), structuredClone(list));
    }
  });
});

test('so does any value through the stored format', () =>
  check(graph, 300, (value) => assertSameGraph(deserialize(serialize(value)), structuredClone(value))));
