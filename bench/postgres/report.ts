import { formatDuration, formatNumber, quantile } from '../../src/toolkit/figures.js';
import type { Table } from '../report/tables.js';
import type { Backlog } from './bare.js';
import type { Cost } from './site.js';

/** The rounds of one way to work through a backlog. */
export interface Series {
  label: string;
  rounds: Backlog[];
}

export interface Figures {
  setting: string;
  noop: { skua: Series; oneLoop: Series[]; twoLoops: Series[] };
  burn: { skua: Series; bare: Series };
  steps: Series;
  trickle: { waitsMs: number[]; cost: Cost };
}

export interface Section {
  caption: string;
  table: Table;
}

/** The fleet on paper: the database's cores, the share of them that it may use, and each machine's threads. */
const PAPER = { databaseCores: 16, utilisation: 0.5, threads: 8, tasksMs: [5, 100, 1000, 10_000] };

const median = ({ rounds }: Series, pick: (round: Backlog) => number): number => quantile(rounds.map(pick), 0.5);
const drainRate = (series: Series): number => 1000 / median(series, ({ drain }) => drain.ms);
const enqueueRate = (series: Series): number => 1000 / median(series, ({ enqueue }) => enqueue.ms);
const wholeRate = (series: Series): number => 1000 / median(series, ({ enqueue, drain }) => enqueue.ms + drain.ms);

function wholeCost(series: Series): Omit<Cost, 'ms'> {
  return {
    serverMs: median(series, ({ enqueue, drain }) => enqueue.serverMs + drain.serverMs),
    walBytes: median(series, ({ enqueue, drain }) => enqueue.walBytes + drain.walBytes),
  };
}

function targets({ noop, burn, trickle }: Figures): Section {
  const ratio = (label: string, ours: Series, theirs: Series[], rate: typeof drainRate, target: number): string[] => {
    const measured = rate(ours) / Math.max(...theirs.map(rate));
    return [label, `≥ ${target}×`, `${measured.toFixed(2)}×`, measured >= target ? 'met' : 'missed'];
  };
  const [p50, p99] = [0.5, 0.99].map((share) => quantile(trickle.waitsMs, share));
  const waits = `${formatDuration(p50)} (p99 ${formatDuration(p99)})`;
  const rows = [
    ['Figure', 'Target', 'Measured', 'Verdict'],
    ratio('No-op jobs drained, against pg-boss at its best batch size', noop.skua, noop.oneLoop, drainRate, 0.8),
    ratio('The same, with the time to enqueue them', noop.skua, noop.oneLoop, wholeRate, 0.8),
    ratio('5 ms jobs, against one pg-boss worker process', burn.skua, [burn.bare], drainRate, 1.6),
    ['Enqueue to start on an idle worker, p50', '< 50 ms', waits, p50 < 50 ? 'met' : 'missed'],
  ];
  return { caption: 'Targets:', table: { rows, textColumns: 4 } };
}

function rates({ noop, burn, steps }: Figures): Section {
  const row = (work: string) => (series: Series) => [
    work,
    series.label,
    ...[enqueueRate, drainRate, wholeRate].map((rate) => formatNumber(rate(series))),
  ];
  const rows = [
    ['Work', 'Run by', 'Enqueued/s', 'Drained/s', 'Both/s'],
    ...[noop.skua, ...noop.oneLoop, ...noop.twoLoops].map(row('No-op jobs')),
    ...[burn.skua, burn.bare].map(row('5 ms jobs')),
    row('No-op workflow steps')(steps).with(2, ''),
  ];
  return { caption: 'Rates:', table: { rows, textColumns: 2 } };
}

function costs({ noop, steps, trickle }: Figures): Section {
  const row = (label: string, { serverMs, walBytes }: Omit<Cost, 'ms'>) => [
    label,
    Number.isNaN(serverMs) ? 'not measured' : formatDuration(serverMs),
    `${formatNumber(walBytes / 1000)} kB`,
  ];
  const rows = [
    ['From enqueue to ack', 'Processor time', 'Write-ahead log'],
    row('A job in full batches', wholeCost(noop.skua)),
    row('A job by itself', trickle.cost),
    row('A workflow step and its turn, in batches', wholeCost(steps)),
  ];
  return { caption: 'What the database spends:', table: { rows, textColumns: 1 } };
}

function fleet({ noop, trickle }: Figures): Section {
  const { databaseCores, utilisation, threads, tasksMs } = PAPER;
  const capacities = [trickle.cost, wholeCost(noop.skua)].map(
    ({ serverMs }) => (databaseCores * utilisation * 1000) / serverMs,
  );
  const cells = (divisor: number) =>
    capacities.map((jobs) =>
      Number.isNaN(jobs) ? 'not measured' : formatNumber(Number((jobs / divisor).toPrecision(2))),
    );
  const rows = [
    ['', 'Every job by itself', 'Full batches'],
    ['Jobs/s', ...cells(1)],
    ...tasksMs.map((ms) => [`Machines, with tasks of ${formatDuration(ms)}`, ...cells((threads * 1000) / ms)]),
  ];
  const caption =
    `On paper, from those processor times: a database with ${databaseCores} such cores, ${utilisation * 100}% busy, ` +
    `feeding machines that each keep ${threads} threads busy.`;
  return { caption, table: { rows, textColumns: 1 } };
}

export function sections(figures: Figures): Section[] {
  return [targets, rates, costs, fleet].map((section) => section(figures));
}
