import { expect, test } from 'vitest';
import { formatDuration, formatNumber, quantile } from './figures.js';

test('figures have three digits, and a unit that suits them after rounding', () => {
  expect([0.012345, 456.7, 78_912, 999_999].map(formatNumber)).toEqual(['0.0123', '457', '78.9k', '1M']);
  expect([0.00018, 0.0123, 0.9999, 999.9, -2].map(formatDuration)).toEqual([
    '180 ns',
    '12.3 µs',
    '1 ms',
    '1 s',
    '-2 ms',
  ]);
});

test('quantiles sort by value and interpolate', () => {
  expect([0, 0.5, 1].map((share) => quantile([10, 9, 100, 2], share))).toEqual([2, 9.5, 100]);
});
