import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatCount, formatNumber } from '../../src/toolkit/figures.js';
import { COLORS, type Line, lineChart } from '../../src/toolkit/svg.js';
import { PEERS, POOLS } from '../contenders/index.js';
import type { Results } from '../results.js';
import { CRASH_TASKS } from '../scenarios/crashes.js';
import { METRICS, type Metric } from '../scenarios/scenario.js';
import { type Bar, barChart, type Panel } from './bar-chart.js';
import { majorOf } from './record.js';
import type { Setting } from './setting.js';

const LIBRARY_COLORS = {
  skua: COLORS.blue,
  piscina: COLORS.orange,
  tinypool: COLORS.green,
  poolifier: COLORS.purple,
  workerpool: COLORS.pink,
};
const LIBRARIES = Object.keys(LIBRARY_COLORS) as (keyof typeof LIBRARY_COLORS)[];

/** Draws one chart, or gives `undefined` if the run has no figures for it. */
type Draw = (results: Results, machine: string) => string | undefined;

/** A library at its defaults or tuned, whichever did better in this case. */
function atItsBest(results: Results, scenario: string, name: string, library: string, metric: Metric = 'rate'): number {
  return results.best(scenario, name, [library, `${library}-tuned`], metric).value;
}

function libraryPanel(results: Results, title: string, scenario: string, name: string, metric: Metric = 'rate'): Panel {
  const lead = results.median(scenario, name, 'skua', metric) / results.best(scenario, name, PEERS, metric).value;
  const bars = LIBRARIES.map((library) => ({ library, value: atItsBest(results, scenario, name, library, metric) }))
    .filter(({ value }) => !Number.isNaN(value))
    .sort((a, b) => (metric === 'rate' ? b.value - a.value : a.value - b.value))
    .map(({ library, value }): Bar => {
      const strong = library === 'skua';
      const ratio = strong && metric === 'rate' && lead > 0 ? ` (${formatNumber(lead)}×)` : '';
      const segments = [{ value, color: strong ? COLORS.blue : COLORS.grey }];
      return { name: library, segments, label: METRICS[metric].format(value) + ratio, strong };
    });
  return { title, bars };
}

function bars(title: string, subtitle: string, panels: Panel[]): string | undefined {
  const drawn = panels.filter((panel) => panel.bars.length > 0);
  return drawn.length > 0 ? barChart({ title, subtitle }, drawn) : undefined;
}

const throughput: Draw = (results, machine) =>
  bars('Tasks per second', `Higher is better. skua at its defaults, each peer at its best. ${machine}`, [
    libraryPanel(results, 'No-op', 'noop', 'no-op'),
    libraryPanel(results, 'Small object, there and back', 'echo', 'small object'),
    libraryPanel(results, '1 KB string, there and back', 'echo', '1 KB string'),
  ]);

const latency: Draw = (results, machine) =>
  bars('Round trip, median', `Lower is better. Each peer at its best. ${machine}`, [
    libraryPanel(results, 'One call after another', 'latency', 'back to back', 'p50'),
    libraryPanel(results, '100 calls a second', 'quiet', '100 a second', 'p50'),
  ]);

const payloads: Draw = (results, machine) => {
  const ratios = ['echo', 'payload'].flatMap((scenario) =>
    results.caseNames(scenario).flatMap((name): Bar[] => {
      const value = results.median(scenario, name, 'skua') / results.best(scenario, name, PEERS).value;
      const segments = [{ value, color: value >= 1 ? COLORS.blue : COLORS.red }];
      return Number.isNaN(value) ? [] : [{ name, segments, label: `${formatNumber(value)}×` }];
    }),
  );
  const subtitle = `Values per second, there and back. Under 1×, in red, a peer is faster. ${machine}`;
  return bars('skua against the best peer, by payload', subtitle, [{ title: '', bars: ratios }]);
};

const crashes: Draw = (results, machine) => {
  const outcomes = [
    ['completed', COLORS.green],
    ['rejected', COLORS.orange],
    ['hanging', COLORS.grey],
  ] as const;
  const panel = (title: string, caseName: string): Panel => {
    const rows = POOLS.map((name): Bar => {
      const segments = outcomes
        .map(([metric, color]) => ({ metric, color, value: results.median('crashes', caseName, name, metric) }))
        .filter(({ value }) => value > 0);
      const label = segments.map(({ metric, value }) => `${value} ${metric}`).join(', ');
      return { name, segments, label, strong: name === 'skua' };
    });
    return { title, bars: rows.filter((bar) => bar.segments.length > 0) };
  };
  const subtitle = `What becomes of ${CRASH_TASKS} tasks: completed in green, rejected in orange, hanging in grey. ${machine}`;
  return bars('When 1% of tasks end their thread once', subtitle, [
    panel('By an uncaught error', '1% throw once'),
    panel('By process.exit', '1% exit once'),
  ]);
};

function speedUpChart(scenario: string, title: string, stepsTitle: string): Draw {
  return (results, machine) => {
    const steps = results.caseNames(scenario);
    const speedUps = (library: string): number[] =>
      steps.map((name) => atItsBest(results, scenario, name, library) / results.median(scenario, name, 'serial'));
    const lines: Line[] = [
      ...LIBRARIES.map((name) => ({ name, color: LIBRARY_COLORS[name], values: speedUps(name) })),
      { name: 'bare threads', color: COLORS.grey, dashed: true, values: speedUps('bare-threads') },
    ].filter(({ values }) => values.length > 0 && !values.some(Number.isNaN));
    const subtitle = `Above 1×, the pool beats a plain loop. Each peer at its best. ${machine}`;
    return lines.length > 0 ? lineChart({ title, subtitle, steps, stepsTitle, unit: '×', lines }) : undefined;
  };
}

/** By the scenario that each shows. */
export const CHARTS: Record<string, { file: string; draw: Draw }> = {
  noop: { file: 'throughput.svg', draw: throughput },
  payload: { file: 'payloads.svg', draw: payloads },
  length: {
    file: 'task-length.svg',
    draw: speedUpChart('length', 'Where parallelism starts to pay', 'length of one task'),
  },
  threads: {
    file: 'threads.svg',
    draw: speedUpChart('threads', 'Speed-up on tasks of 100 µs', 'size of the pool'),
  },
  latency: { file: 'latency.svg', draw: latency },
  crashes: { file: 'crashes.svg', draw: crashes },
};

export function writeCharts(folder: string, results: Results, setting: Setting, charts = CHARTS): void {
  const { plan } = setting;
  mkdirSync(folder, { recursive: true });
  const machine = `Node ${majorOf(setting)}, ${formatCount(plan.cores, 'core')}`;
  for (const [scenario, { file, draw }] of Object.entries(charts)) {
    const svg = draw(
      results,
      scenario === 'threads' ? `${machine}.` : `${machine}, ${formatCount(plan.threads, 'thread')}.`,
    );
    if (svg) writeFileSync(join(folder, file), svg);
  }
}
