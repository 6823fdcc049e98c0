// The comparisons that the docs show, each as skua's figure, another's, and their ratio; and how far those ratios repeat.
import { formatNumber, quantile } from '../../src/toolkit/figures.js';
import { PEERS } from '../contenders/index.js';
import { LARGE_MOVE } from '../real/workloads.js';
import type { Results, Standing } from '../results.js';
import { METRICS, type Metric } from '../scenarios/scenario.js';
import { realTasks } from './real-work.js';
import type { Table } from './tables.js';

export interface Comparison {
  label: string;
  metric: Metric;
  own: number;
  other: Standing;
}

/** A table of the page. What a run has not measured is left out. */
export interface Topic {
  title: string;
  note: string;
  /** The heading over what skua is compared with. */
  against: string;
  comparisons(results: Results): Comparison[];
}

/** How many times as fast skua is. */
const speedOf = ({ metric, own, other }: Comparison): number =>
  metric === 'rate' ? own / other.value : other.value / own;

/** skua in one case, against the best of `others` in the same case or in those named. */
function comparer(results: Results, others: string[], metric: Metric = 'rate') {
  return (label: string, scenario: string, name: string, otherCases = [name]): Comparison => {
    const standings = otherCases.map((other) => results.best(scenario, other, others, metric));
    const [other] = standings.sort((a, b) => (metric === 'rate' ? b.value - a.value : a.value - b.value));
    return { label, metric, own: results.median(scenario, name, 'skua', metric), other };
  };
}

export const CALLS: Topic = {
  title: 'The cost of a call',
  note: 'The tasks do nothing, or return their input. The call with a signal is held against calls without one.',
  against: 'Best peer',
  comparisons(results) {
    const rate = comparer(results, PEERS);
    return [
      rate('No-op calls a second', 'noop', 'no-op'),
      rate('Calls a second, each with a signal of its own', 'options', 'a signal each', ['none']),
      rate('Small objects a second', 'echo', 'small object'),
      rate('Elements a second through `map`, against chunks cut by hand', 'map', 'map', [
        'chunks of 10,000',
        'chunks of 125,000',
      ]),
      comparer(results, PEERS, 'p50')('One round trip, median', 'latency', 'back to back'),
      comparer(results, PEERS, 'time')('From import to the first result', 'start', 'first result'),
    ];
  },
};

const PAYLOADS: Topic = {
  title: 'Payloads',
  note: 'Values a second, sent to a thread and back. A record has five fields. Moved buffers are transferred both ways.',
  against: 'Best peer',
  comparisons(results) {
    const rate = comparer(results, PEERS);
    return [
      rate('1 KB string', 'echo', '1 KB string'),
      ...results.caseNames('payload').map((name) => rate(name, 'payload', name)),
      rate('16 MB moved, and read by the task', 'real', LARGE_MOVE.name),
    ];
  },
};

const SERIAL: Topic = {
  title: 'Against one thread',
  note: 'The group-by adds up 600,000 lines of NDJSON with `reduce` and `lines`. `fib` forks at every level, with no cut-off.',
  against: 'Serial',
  comparisons(results) {
    const rate = comparer(results, ['serial']);
    const time = comparer(results, ['serial'], 'time');
    return [
      time('Group-by, against `readline`', 'data', 'group-by'),
      time('Group-by, against a file read whole', 'data', 'group-by', ['group-by, read whole']),
      ...results.caseNames('length').map((name) => rate(`Tasks of ${name} a second`, 'length', name)),
      rate('Numbers doubled a second through `map`', 'map', 'map'),
      time('`fib(32)`', 'fork', 'fib(32), 2 threads', ['fib(32), plain']),
    ];
  },
};

const OPTIONS: Topic = {
  title: '`share` and `nice`',
  note: 'The constant is 5,000 words in each element. The HTTP route answers at once, while every worker is busy.',
  against: 'Other',
  comparisons(results) {
    const rate = comparer(results, ['skua']);
    const p99 = comparer(results, ['skua'], 'p99');
    return [
      rate('`map` elements a second with a shared constant, against a copied one', 'data', 'map, shared constant', [
        'map, copied constant',
      ]),
      rate('The same, against no constant', 'data', 'map, shared constant', ['map, no constant']),
      p99("A route's p99 with `nice`, against without", 'data', 'route, busy and nice', ['route, busy']),
      p99('The same, against an idle server', 'data', 'route, busy and nice', ['route, idle']),
    ];
  },
};

const MESSAGES: Topic = {
  title: 'Generators and host calls',
  note: 'One task sends short strings, or calls the main thread. By hand, each is a message on a `MessageChannel`, and so is each acknowledgement or answer.',
  against: 'By hand',
  comparisons(results) {
    const rate = comparer(results, ['bare-threads']);
    return [
      rate('Values a second, against a sender that waits for each acknowledgement', 'messages', 'values'),
      rate('The same, against one that runs 256 values ahead', 'messages', 'values', ['values, sent ahead']),
      rate('`ctx.host` calls a second, one at a time', 'messages', 'async calls'),
      rate('The same, 50 at once', 'messages', 'async calls, 50 at once'),
      rate('`ctx.hostSync` calls a second', 'messages', 'blocking calls'),
    ];
  },
};

export const TOPICS = [CALLS, PAYLOADS, MESSAGES, SERIAL, OPTIONS];

function measured(topic: Topic, results: Results): Comparison[] {
  return topic.comparisons(results).filter((comparison) => !Number.isNaN(speedOf(comparison)));
}

/** The ratios in each pass by itself, by label. Empty for a run of one pass. */
function speedsByPass(results: Results, speedsIn: (pass: Results) => [string, number][]): Map<string, number[]> {
  const speeds = new Map<string, number[]>();
  for (const [label, speed] of results.passes().flatMap(speedsIn)) {
    if (!Number.isNaN(speed)) speeds.set(label, [...(speeds.get(label) ?? []), speed]);
  }
  return new Map([...speeds].filter(([, values]) => values.length > 1));
}

const speedsOf = (topics: Topic[]) => (results: Results) =>
  topics.flatMap((topic) => measured(topic, results)).map((it): [string, number] => [it.label, speedOf(it)]);

/** By how much the highest exceeds the lowest. */
const gapOf = (values: number[]): number => Math.max(...values) / Math.min(...values) - 1;
const percent = (share: number): string => `${Math.round(share * 100)}%`;

/** A topic's rows, with three columns for each version of Node that has any. */
export function topicTable(topic: Topic, all: { label: string; results: Results }[]): Table {
  const versions = all
    .map(({ label, results }) => ({
      label,
      rows: measured(topic, results),
      speeds: speedsByPass(results, speedsOf([topic])),
    }))
    .filter(({ rows }) => rows.length > 0);
  const labels = [...new Set(versions.flatMap(({ rows }) => rows.map(({ label }) => label)))];
  const cellsOf = (label: string, { rows, speeds }: (typeof versions)[0]): string[] => {
    const row = rows.find((it) => it.label === label);
    if (row === undefined) return ['', '', ''];
    const { format } = METRICS[row.metric];
    const passes = speeds.get(label);
    return [
      format(row.own),
      format(row.other.value),
      `${formatNumber(speedOf(row))}×${passes ? ` ±${percent(gapOf(passes) / 2)}` : ''}`,
    ];
  };
  const heading = ['', ...versions.flatMap(({ label }) => [`skua, ${label}`, topic.against, 'Speed'])];
  return {
    rows: [heading, ...labels.map((label) => [label, ...versions.flatMap((it) => cellsOf(label, it))])],
    textColumns: 1,
  };
}

/** Says how far the ratios of one pass came back in the other, or nothing if there was only one. */
export function describeRepeats(results: Results): string[] {
  const real = (pass: Results): [string, number][] => realTasks(pass).map(({ name, overPeer }) => [name, overPeer]);
  const groups = { 'real tasks against the best peer': real, 'other ratios': speedsOf(TOPICS) };
  return Object.entries(groups).flatMap(([what, speedsIn]) => {
    const gaps = [...speedsByPass(results, speedsIn)].map(([label, speeds]) => ({ label, gap: gapOf(speeds) }));
    if (gaps.length === 0) return [];
    const [widest] = gaps.sort((a, b) => b.gap - a.gap);
    const close = gaps.filter(({ gap }) => gap <= 0.1).length;
    const median = quantile(
      gaps.map(({ gap }) => gap),
      0.5,
    );
    return (
      `Of ${gaps.length} ${what}, ${close} repeated within 10% between passes. ` +
      `The median gap was ${percent(median)}, and the widest ${percent(widest.gap)} ("${widest.label}").`
    );
  });
}
