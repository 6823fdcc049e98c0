import { expect, test } from 'vitest';
import { buildReport, reportChart, reportText } from './report.js';
import { Slices } from './slices.js';

const reportOf = (rates, task = 'resize', noise = 0.01) =>
  buildReport(
    task,
    4,
    rates.map((tasksPerSecond, index) => ({
      threads: 2 ** index,
      tasksPerSecond,
      noise,
      latencyP50Ms: 1,
      latencyP99Ms: 2,
    })),
  );

test('speed-up is over one thread, and efficiency is per thread', () => {
  expect(reportOf([100, 180, 300]).results).toMatchObject([
    { speedUp: 1, efficiency: 1 },
    { speedUp: 1.8, efficiency: 0.9 },
    { speedUp: 3, efficiency: 0.75 },
  ]);
});

test('recommends the fewest threads within 5% of the best', () => {
  expect(reportOf([100, 190, 370, 380]).recommendedThreads).toBe(4);
  expect(reportOf([100, 190, 370, 400]).recommendedThreads).toBe(8);
  expect(reportOf([100, 80]).recommendedThreads).toBe(1);
});

test('recommends nothing where noise could change the answer, and still does where it could not', () => {
  const recommended = (rates, noise) => reportOf(rates, 'resize', noise).recommendedThreads;
  expect(recommended([100, 110], 0.1)).toBeNull();
  expect(recommended([100, 101], 0.3)).toBeNull();
  expect(recommended([100, 400], null)).toBeNull();
  expect(recommended([100, 200, 198], 0.1)).toBe(2);
  expect(recommended([100, 20], 0.3)).toBe(1);
  const noisy = reportOf([100, 110], 'resize', 0.1);
  expect(reportText(noisy)).toMatch(/±10%.*No recommendation/s);
  expect(reportText(noisy) + reportChart(noisy)).not.toContain('Recommended');
});

test('noise is the confidence interval over slices of whole rounds, and unknown with few of them', () => {
  const noiseOf = (threads, finishedAt) => {
    const slices = new Slices(80, threads);
    for (const time of finishedAt) slices.count(time);
    return slices.noise();
  };
  expect(noiseOf(2, [19, 20, 39, 40, 59, 60, 79, 80])).toBe(0);
  // Rates of 1, 2 and 3 have a mean of 2 and a standard deviation of 1.
  expect(noiseOf(1, [10, 15, 20, 22, 24, 30])).toBeCloseTo(4.303 / Math.sqrt(3) / 2);
  expect(noiseOf(1, [50, 100])).toBeNull();
});

test("a task's name stays text in the chart and in the terminal", () => {
  const report = reportOf([100, 200], '<script>\x1b[2J');
  expect(reportChart(report)).toContain('&#60;script&#62; [2J');
  expect(reportChart(report)).not.toContain('<script');
  expect(reportText(report)).toContain('<script>\\u001b[2J');
});
