import { expect, test } from 'vitest';
import { formatTable } from './terminal.js';

test('a table lines up wide characters, emoji and combining marks by the columns that they take', () => {
  const rows = [
    ['resize', '1'],
    ['画像', '22'],
    ['👩‍🚀', '三'],
    ['cafe\u0301', '333'],
  ];
  expect(formatTable(rows).split('\n')).toEqual(['resize    1', '画像     22', '👩‍🚀       三', 'cafe\u0301    333']);
});

test('a table spells out control characters, and counts them as spelled', () => {
  expect(
    formatTable([
      ['\x1b[1m', 'a'],
      ['b', 'c'],
    ]),
  ).toBe('\\u001b[1m  a\nb          c');
});
