import { expect, test } from 'vitest';
import { defaultThreadCounts, parseThreadCounts } from './thread-counts.js';

test('the default goes from 1 to twice the cores', () => {
  expect(defaultThreadCounts(1)).toEqual([1, 2]);
  expect(defaultThreadCounts(12)).toEqual([1, 2, 4, 8, 12, 24]);
  expect(defaultThreadCounts(192).at(-1)).toBe(256);
});

test.each(['1,2,4', '4, 2', '2 4', '2;4,', '1-2,4,4', '2..1,4'])('"%s" is 1, 2 and 4', (list) => {
  expect(parseThreadCounts(list)).toEqual([1, 2, 4]);
});

test.each(['', '0', '-1', '1.5', 'two', '257', '1-99999999'])('"%s" is refused by name', (list) => {
  expect(() => parseThreadCounts(list)).toThrow('--threads');
});
