import { expect, test } from 'vitest';
import { sharedArray } from './shared-array.js';

test('sharedArray makes zeros or a copy of the values, on shared memory', () => {
  for (const [made, expected] of [
    [sharedArray(Float32Array, 3), new Float32Array(3)],
    [sharedArray(Uint8Array, 0), new Uint8Array(0)],
    [sharedArray(Int16Array, new Float64Array([1, -2])), new Int16Array([1, -2])],
    [sharedArray(BigInt64Array, new Set([1n, 2n])), new BigInt64Array([1n, 2n])],
    [sharedArray(Buffer, [1, 2]), Buffer.from([1, 2])],
  ]) {
    expect(made.buffer).toBeInstanceOf(SharedArrayBuffer);
    expect([made.constructor, [...made]]).toEqual([expected.constructor, [...expected]]);
  }
});

test.each([
  [Array, 1, 'SKUA_INVALID_OPTION'],
  [undefined, 1, 'SKUA_INVALID_OPTION'],
  [Int32Array, -1, 'SKUA_INVALID_OPTION'],
  [Int32Array, 1.5, 'SKUA_INVALID_OPTION'],
  [Int32Array, '3', 'SKUA_INVALID_OPTION'],
  [Int32Array, new ArrayBuffer(8), 'SKUA_INVALID_OPTION'],
  [BigInt64Array, [1], 'SKUA_INVALID_OPTION'],
  [Float64Array, 2 ** 52, 'SKUA_TOO_LARGE'],
])('sharedArray refuses bad arguments (%#)', (Type, given, code) => {
  expect(() => sharedArray(Type, given)).toThrow(expect.objectContaining({ code }));
});
