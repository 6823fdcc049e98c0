import { expect, test } from 'vitest';
import { Histogram } from './histogram.js';
import { SAMPLES_PER_WINDOW, Sampler } from './sampler.js';

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function submit(sampler, task, count) {
  const timed = [];
  for (let index = 0; index < count; index++) {
    const weight = sampler.submitted(task);
    if (weight !== undefined) timed.push({ index, weight });
  }
  return { timed, weights: timed.map(({ weight }) => weight) };
}

test('a slow task has every item timed, even beside a flood of another', () => {
  const sampler = new Sampler(() => {});
  for (let round = 0; round < 2 * SAMPLES_PER_WINDOW - 1; round++) {
    submit(sampler, 'flood', 100);
    expect(sampler.submitted('rare')).toBe(1);
  }
});

test('a burst is sampled, and its weights add up to its size within one block', () => {
  const { weights } = submit(new Sampler(() => {}), 'task', 3_000_000);
  expect(weights.length).toBeLessThan(15_000);
  expect(Math.abs(sum(weights) - 3_000_000)).toBeLessThanOrEqual(2 * weights.at(-1));
});

test('a steady rate has one weight throughout, and every phase of a repeating workload is seen', () => {
  const sampler = new Sampler(() => {});
  submit(sampler, 'task', 100_500);
  sampler.endWindow();
  const { timed, weights } = submit(sampler, 'task', 100_000);
  expect(new Set(weights)).toEqual(new Set([100]));
  expect(weights).toHaveLength(1000);
  // Ten standard deviations either way.
  const odd = timed.filter(({ index }) => index % 2 === 1).length;
  expect(Math.abs(odd - 500)).toBeLessThan(160);
});

test('every item is timed again once a flood has passed', async () => {
  const sampler = new Sampler(() => {});
  submit(sampler, 'task', 1_000_000);
  sampler.endWindow();
  await expect.poll(() => submit(sampler, 'task', 3).weights, { timeout: 45_000 }).toEqual([1, 1, 1]);
});

test('a histogram weighs its values, and a bound belongs to the bucket below it', () => {
  const histogram = new Histogram([1, 2]);
  expect(histogram.quantile(0.5)).toBeUndefined();
  histogram.add(1, 2);
  histogram.add(1.5, 6);
  histogram.add(9, 2);
  expect([...histogram.counts, histogram.count, histogram.sum]).toEqual([2, 6, 2, 10, 29]);
  expect([0.1, 0.5, 0.99].map((share) => histogram.quantile(share))).toEqual([0.5, 1.5, 2]);
});
