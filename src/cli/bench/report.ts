/** Turns the measurements of `skua bench` into a recommended pool size, a table and a chart. */
import { formatCount, formatDuration, formatNumber } from '../../toolkit/figures.js';
import { COLORS, lineChart } from '../../toolkit/svg.js';
import { formatTable, printable } from '../../toolkit/terminal.js';
import type { Measurement } from './measure.js';

/** More threads must gain more than this share to be worth their memory, and to stand out from noise. */
const WORTHWHILE_GAIN = 0.05;

/** What `skua bench --json` prints. */
export interface Report {
  task: string;
  node: string;
  cores: number;
  results: (Measurement & { speedUp: number; efficiency: number })[];
  recommendedThreads: number;
}

/** `measurements` rise in threads, from 1. */
export function buildReport(task: string, cores: number, measurements: Measurement[]): Report {
  const results = measurements.map((measurement) => {
    const speedUp = measurement.tasksPerSecond / measurements[0].tasksPerSecond;
    return { ...measurement, speedUp, efficiency: speedUp / measurement.threads };
  });
  const best = Math.max(...results.map((result) => result.speedUp));
  const [fewest] = results.filter((result) => result.speedUp >= best * (1 - WORTHWHILE_GAIN));
  return { task, node: process.version, cores, results, recommendedThreads: fewest.threads };
}

export function reportText({ task, node, cores, results, recommendedThreads }: Report): string {
  const table = formatTable(
    [
      ['threads', 'tasks/s', 'speed-up', 'efficiency', 'latency p50', 'latency p99'],
      ...results.map((result) => [
        String(result.threads),
        formatNumber(result.tasksPerSecond),
        `${result.speedUp.toFixed(2)}×`,
        `${Math.round(result.efficiency * 100)}%`,
        formatDuration(result.latencyP50Ms),
        formatDuration(result.latencyP99Ms),
      ]),
    ],
    0,
  );
  return `${printable(task)} on ${formatCount(cores, 'core')}, Node ${node}

${table}

Recommended: { threads: ${recommendedThreads} }, the fewest within ${WORTHWHILE_GAIN * 100}% of the best throughput measured.`;
}

export function reportChart({ task, node, cores, results, recommendedThreads }: Report): string {
  return lineChart({
    title: `${task}: speed-up over one thread`,
    subtitle: `${formatCount(cores, 'core')}, Node ${node}. Recommended: ${formatCount(recommendedThreads, 'thread')}.`,
    steps: results.map((result) => String(result.threads)),
    stepsTitle: 'threads',
    unit: '×',
    lines: [
      { name: 'measured', color: COLORS.blue, values: results.map((result) => result.speedUp) },
      {
        name: 'ideal for CPU work',
        color: COLORS.grey,
        dashed: true,
        values: results.map((result) => Math.min(result.threads, cores)),
      },
    ],
  });
}
