import { expect, test } from 'vitest';
import { buildReport, reportChart, reportText } from './report.js';

const reportOf = (rates, task = 'resize') =>
  buildReport(
    task,
    4,
    rates.map((tasksPerSecond, index) => ({ threads: 2 ** index, tasksPerSecond, latencyP50Ms: 1, latencyP99Ms: 2 })),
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

test("a task's name stays text in the chart and in the terminal", () => {
  const report = reportOf([100, 200], '<script>\x1b[2J');
  expect(reportChart(report)).toContain('&#60;script&#62; [2J');
  expect(reportChart(report)).not.toContain('<script');
  expect(reportText(report)).toContain('<script>\\u001b[2J');
});
