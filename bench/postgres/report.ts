// Turns the benchmark's figures into tables, and judges them against their targets.
import { formatDuration, formatNumber, quantile } from '../../src/toolkit/figures.js';
import type { Table } from '../report/tables.js';
import type { Backlog } from './bare.js';
import type { Chains } from './chains.js';
import type { Cost } from './site.js';

/** The rounds of one way to do some work. */
export interface Series<Round = Backlog> {
  label: string;
  rounds: Round[];
}

export interface Figures {
  setting: string;
  noop: { skua: Series; oneLoop: Series[]; twoLoops: Series[] };
  burn: { skua: Series; bare: Series };
  chains: { skua: Series<Chains>; dbos: Series<Chains> };
  trickle: { waitsMs: number[]; cost: Cost };
}

export interface Section {
  caption: string;
  table: Table;
}

/** The fleet on paper: the database's cores, the share of them that it may use, and each machine's threads. */
const PAPER = { databaseCores: 16, utilisation: 0.5, threads: 8, tasksMs: [5, 100, 1000, 10_000] };

const median = <Round>({ rounds }: Series<Round>, pick: (round: Round) => number): number =>
  quantile(rounds.map(pick), 0.5);
const drainRate = (series: Series): number => 1000 / median(series, ({ drain }) => drain.ms);
const enqueueRate = (series: Series): number => 1000 / median(series, ({ enqueue }) => enqueue.ms);
const wholeRate = (series: Series): number => 1000 / median(series, ({ enqueue, drain }) => enqueue.ms + drain.ms);
const stepMs = (series: Series<Chains>): number => median(series, ({ alone }) => alone.ms);

type ServerCost = Pick<Cost, 'serverMs' | 'walBytes'>;

function stepCost(series: Series<Chains>, how: keyof Chains): ServerCost {
  return {
    serverMs: median(series, (round) => round[how].serverMs),
    walBytes: median(series, (round) => round[how].walBytes),
  };
}

function wholeCost(series: Series): ServerCost {
  return {
    serverMs: median(series, ({ enqueue, drain }) => enqueue.serverMs + drain.serverMs),
    walBytes: median(series, ({ enqueue, drain }) => enqueue.walBytes + drain.walBytes),
  };
}

export function targets({ noop, burn, chains, trickle }: Figures): Section {
  const ratio = (label: string, ours: Series, theirs: Series[], rate: typeof drainRate, target: number): string[] => {
    const measured = rate(ours) / Math.max(...theirs.map(rate));
    return [label, `≥ ${target}×`, `${measured.toFixed(2)}×`, measured >= target ? 'met' : 'missed'];
  };
  const p50 = quantile(trickle.waitsMs, 0.5);
  const step = stepMs(chains.skua) / stepMs(chains.dbos);
  const rows = [
    ['Figure', 'Target', 'Measured', 'Verdict'],
    ratio('No-op jobs drained, against pg-boss at its best batch size', noop.skua, noop.oneLoop, drainRate, 0.8),
    ratio('The same, with the time to enqueue them', noop.skua, noop.oneLoop, wholeRate, 0.8),
    ratio('5 ms jobs, against one pg-boss worker process', burn.skua, [burn.bare], drainRate, 1.6),
    ["A step in a chain, against DBOS's time", '≤ 2×', `${step.toFixed(2)}×`, step <= 2 ? 'met' : 'missed'],
    ['Enqueue to start on an idle worker, p50', '< 50 ms', formatDuration(p50), p50 < 50 ? 'met' : 'missed'],
  ];
  return { caption: 'Targets:', table: { rows, textColumns: 4 } };
}

function rates({ noop, burn }: Figures): Section {
  const row = (work: string) => (series: Series) => [
    work,
    series.label,
    ...[enqueueRate, drainRate, wholeRate].map((rate) => formatNumber(rate(series))),
  ];
  const rows = [
    ['Work', 'Run by', 'Enqueued/s', 'Drained/s', 'Both/s'],
    ...[noop.skua, ...noop.oneLoop, ...noop.twoLoops].map(row('No-op jobs')),
    ...[burn.skua, burn.bare].map(row('5 ms jobs')),
  ];
  return { caption: 'Rates:', table: { rows, textColumns: 2 } };
}

function waits({ trickle }: Figures): Section {
  const times = [0.5, 0.99].map((share) => formatDuration(quantile(trickle.waitsMs, share)));
  const rows = [
    ['', 'Median', '99th percentile'],
    ['From enqueue to start, on an idle worker', ...times],
  ];
  return { caption: 'The wait:', table: { rows, textColumns: 1 } };
}

function steps({ chains }: Figures): Section {
  const row = (series: Series<Chains>) => [
    series.label,
    formatDuration(stepMs(series)),
    median(series, ({ alone }) => alone.commits).toFixed(2),
    formatNumber(1000 / median(series, ({ together }) => together.ms)),
  ];
  const rows = [
    ['Run by', 'A step in one chain', 'Its commits', 'Steps/s in many chains'],
    row(chains.skua),
    row(chains.dbos),
  ];
  return { caption: 'Workflows:', table: { rows, textColumns: 1 } };
}

function costs({ noop, chains, trickle }: Figures): Section {
  const row = (label: string, { serverMs, walBytes }: ServerCost) => [
    label,
    Number.isNaN(serverMs) ? 'not measured' : formatDuration(serverMs),
    `${formatNumber(walBytes / 1000)} kB`,
  ];
  const rows = [
    ['From enqueue to ack', 'Processor time', 'Write-ahead log'],
    row('A job in full batches', wholeCost(noop.skua)),
    row('A job by itself', trickle.cost),
    row('A step in many chains', stepCost(chains.skua, 'together')),
    row('A step in one chain', stepCost(chains.skua, 'alone')),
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

/** The tables for the docs, which show no targets. */
export function sections(figures: Figures): Section[] {
  return [rates, waits, steps, costs, fleet].map((section) => section(figures));
}
