import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { assertSameGraph } from './fixtures/same-graph.js';
import { STORED_VALUES } from './fixtures/stored-values.js';
import { deserialize, serialize, serializeFailure } from './index.js';

// Users' databases hold bytes like these. The file may gain entries; none may ever change.
const pinned = JSON.parse(readFileSync(new URL('fixtures/stored-v1.json', import.meta.url), 'utf8'));

const unreadable = (reason) =>
  expect.objectContaining({ code: 'SKUA_UNREADABLE', message: expect.stringContaining(reason) });

test.each(Object.entries(STORED_VALUES))('version 1 is read and written as ever: %s', (name, value) => {
  const read = deserialize(Buffer.from(pinned[name], 'base64'));
  expect(read).toStrictEqual(value);
  expect(serialize(value).toString('base64')).toBe(pinned[name]);
  expect(serialize(read).toString('base64')).toBe(pinned[name]);
});

test('the bytes are a version, a checksum and the value', () => {
  const body = Buffer.of(11, 6, 1, 0x61, 4, 1, 0, 0, 0, 26);
  const checksum = createHash('sha256').update(body).digest().subarray(0, 7);
  expect(serialize({ a: 1 })).toEqual(Buffer.concat([Buffer.of(1), checksum, body]));
});

test('a plain Uint8Array at any offset is read, and not aliased', () => {
  const bytes = Uint8Array.of(0, 0, 0, ...serialize(Float64Array.of(1.5))).subarray(3);
  const value = deserialize(bytes);
  bytes.fill(0);
  assertSameGraph(value, Float64Array.of(1.5));
});

test('bytes that are damaged or cut short anywhere are unreadable', () => {
  const bytes = serialize({ id: 1, tags: ['a'] });
  for (let at = 0; at < bytes.length; at++) {
    expect(() => deserialize(bytes.subarray(0, at))).toThrow(unreadable('damaged or cut short'));
    expect(() => deserialize(bytes.with(at, bytes[at] ^ 1))).toThrow(unreadable('damaged or cut short'));
  }
});

test('a later version is refused by number', () => {
  expect(() => deserialize(serialize(1).with(0, 2))).toThrow(unreadable('format version 2'));
});

test('what lives only in this process is refused, or left out of a failure', () => {
  const value = { id: 1, counter: new Int32Array(new SharedArrayBuffer(4)), blob: new Blob([]) };
  expect(() => serialize(value)).toThrow(
    'value.counter cannot be cloned: a SharedArrayBuffer lives only in this process',
  );
  expect(deserialize(serializeFailure(value))).toStrictEqual({ id: 1 });
});

test('a getter may serialize a value of its own', () => {
  const value = {
    before: 'a',
    get inner() {
      return deserialize(serialize(['b']));
    },
  };
  expect(deserialize(serialize(value))).toEqual({ before: 'a', inner: ['b'] });
});
