/** Turns the measurements of `skua bench` into a recommended pool size, a table and a chart. */
import { formatCount, formatDuration, formatNumber } from '../../toolkit/figures.js';
import { COLORS, lineChart } from '../../toolkit/svg.js';
import { formatTable, printable } from '../../toolkit/terminal.js';
import type { Measurement } from './measure.js';

/** More threads must gain more than this share to be worth their memory. */
const WORTHWHILE_GAIN = 0.05;
/** A size is not recommended if noise could hide a gain of this share from a larger one. */
const MOST_HIDDEN_GAIN = 0.2;

/** What `skua bench --json` prints. */
export interface Report {
  task: string;
  node: string;
  cores: number;
  results: (Measurement & { speedUp: number; efficiency: number })[];
  /** `null` if the figures are too noisy to tell the sizes apart. */
  recommendedThreads: number | null;
}

/** How far off the difference between two throughputs may be. */
function noiseBetween(...pair: [Measurement, Measurement]): number {
  return Math.hypot(...pair.map(({ tasksPerSecond, noise }) => tasksPerSecond * (noise ?? Infinity)));
}

function recommend(measurements: Measurement[]): number | null {
  const best = measurements.reduce((a, b) => (b.tasksPerSecond > a.tasksPerSecond ? b : a));
  const [fewest] = measurements.filter((each) => each.tasksPerSecond >= best.tasksPerSecond * (1 - WORTHWHILE_GAIN));
  const isRuledOut = (other: Measurement): boolean =>
    other.threads < fewest.threads
      ? other.tasksPerSecond + noiseBetween(other, best) < best.tasksPerSecond
      : other.tasksPerSecond + noiseBetween(other, fewest) < fewest.tasksPerSecond * (1 + MOST_HIDDEN_GAIN);
  return measurements.every((other) => other === fewest || isRuledOut(other)) ? fewest.threads : null;
}

/** `measurements` rise in threads, from 1. */
export function buildReport(task: string, cores: number, measurements: Measurement[]): Report {
  const results = measurements.map((measurement) => {
    const speedUp = measurement.tasksPerSecond / measurements[0].tasksPerSecond;
    return { ...measurement, speedUp, efficiency: speedUp / measurement.threads };
  });
  return { task, node: process.version, cores, results, recommendedThreads: recommend(measurements) };
}

export function reportText({ task, node, cores, results, recommendedThreads }: Report): string {
  const table = formatTable(
    [
      ['threads', 'tasks/s', 'noise', 'speed-up', 'efficiency', 'latency p50', 'latency p99'],
      ...results.map((result) => [
        String(result.threads),
        formatNumber(result.tasksPerSecond),
        result.noise === null ? '?' : `±${Math.ceil(result.noise * 100)}%`,
        `${result.speedUp.toFixed(2)}×`,
        `${Math.round(result.efficiency * 100)}%`,
        formatDuration(result.latencyP50Ms),
        formatDuration(result.latencyP99Ms),
      ]),
    ],
    0,
  );
  const advice =
    recommendedThreads === null
      ? 'No recommendation: the figures are too noisy to tell the sizes apart. Try a longer --duration, or a quieter machine.'
      : `Recommended: { threads: ${recommendedThreads} }, the fewest within ${WORTHWHILE_GAIN * 100}% of the best throughput measured.`;
  return `${printable(task)} on ${formatCount(cores, 'core')}, Node ${node}

${table}

${advice}`;
}

export function reportChart({ task, node, cores, results, recommendedThreads }: Report): string {
  const advice =
    recommendedThreads === null
      ? 'Too noisy to recommend a size'
      : `Recommended: ${formatCount(recommendedThreads, 'thread')}`;
  return lineChart({
    title: `${task}: speed-up over one thread`,
    subtitle: `${formatCount(cores, 'core')}, Node ${node}. ${advice}.`,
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
