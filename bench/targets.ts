import { formatCount, formatDuration, formatNumber } from '../src/toolkit/figures.js';
import { OTHER_BUILD, PEERS } from './contenders/index.js';
import type { Plan } from './plan.js';
import { LARGE_MOVE, SHARED_VIEW, WORKLOADS } from './real/workloads.js';
import { geometricMean, type RealTask, realTasks } from './report/real-work.js';
import type { Results, Standing } from './results.js';
import { CRASH_TASKS } from './scenarios/crashes.js';
import { backlogSizes, backlogs } from './scenarios/memory.js';
import { METRICS, type Metric } from './scenarios/scenario.js';

/** One of the project's goals, beside what this run measured. */
export interface Verdict {
  figure: string;
  against: string;
  value: number;
  measured: string;
  target: string;
  /** `undefined` for a control, which is shown beside the goals and has none. */
  met: boolean | undefined;
}

type Format = (value: number) => string;
type Goal = { atLeast: number } | { atMost: number };

const times: Format = (value) => `${formatNumber(value)}×`;

function verdict(figure: string, against: string, value: number, goal: Goal | undefined, format = times): Verdict {
  if (goal === undefined) return { figure, against, value, measured: format(value), target: 'none', met: undefined };
  const [target, met] =
    'atLeast' in goal
      ? [`≥ ${format(goal.atLeast)}`, value >= goal.atLeast]
      : [`≤ ${format(goal.atMost)}`, value <= goal.atMost];
  return { figure, against, value, measured: format(value), target, met };
}

function ratio(figure: string, value: number, other: Standing, goal: Goal): Verdict {
  return verdict(figure, other.contender, value / other.value, goal);
}

/** skua against the best of `others` in the same case. */
function comparer(results: Results, others: string[], metric: Metric = 'rate') {
  return (figure: string, scenario: string, caseName: string, goal: Goal): Verdict =>
    ratio(
      figure,
      results.median(scenario, caseName, 'skua', metric),
      results.best(scenario, caseName, others, metric),
      goal,
    );
}

/** The case in which skua does worst against the best peer, and any others that miss the target too. */
function weakest(results: Results, what: string, scenarios: string[], leftOut: string[] = []): Verdict[] {
  const againstPeers = comparer(results, PEERS);
  return scenarios
    .flatMap((scenario) => results.caseNames(scenario).map((name) => [scenario, name]))
    .filter(([, name]) => !leftOut.includes(name))
    .map(([scenario, name]) => againstPeers(`${what}: ${name}`, scenario, name, { atLeast: 0.95 }))
    .filter(({ value }) => !Number.isNaN(value))
    .sort((a, b) => a.value - b.value)
    .filter(({ met }, rank) => rank === 0 || !met);
}

function realWork(results: Results): Verdict[] {
  const againstPeers = comparer(results, PEERS);
  const tasks = realTasks(results);
  // A mean over some of the tasks would not be the figure that the target is about.
  const complete = results.caseNames('real').length === WORKLOADS.length;
  const mean = (figure: (task: RealTask) => number): number => (complete ? geometricMean(tasks, figure) : Number.NaN);
  return [
    verdict(
      'real tasks, geometric mean',
      'the best peer of each',
      mean((task) => task.overPeer),
      { atLeast: 2 },
    ),
    ...weakest(results, 'weakest real task', ['real'], [LARGE_MOVE.name]),
    verdict(
      "main thread's CPU a real call, geometric mean",
      'the best peer of each',
      mean((task) => task.mainCpu / task.peerMainCpu),
      { atMost: 0.35 },
    ),
    verdict(
      'real tasks, geometric mean of the speed-up',
      'bare-threads',
      mean((task) => task.overSerial / task.bareOverSerial),
      undefined,
    ),
    againstPeers('a view on shared memory', 'real', SHARED_VIEW.name, { atLeast: 2.5 }),
    againstPeers('16 MB moved and read', 'real', LARGE_MOVE.name, { atLeast: 0.95 }),
  ];
}

function dataWork(results: Results): Verdict[] {
  const figure = (name: string, metric: Metric, contender = 'skua'): number =>
    results.median('data', name, contender, metric);
  const speedUp = (name: string): number => figure(name, 'time', 'serial') / figure('group-by', 'time');
  const added = (name: string): number => figure(name, 'p99') - figure('route, idle', 'p99');
  const sharing = figure('map, shared constant', 'rate') / figure('map, no constant', 'rate');
  return [
    verdict('group-by over 600,000 lines', 'serial, by readline', speedUp('group-by'), { atLeast: 1.5 }),
    verdict('the same group-by', 'serial, read whole', speedUp('group-by, read whole'), { atLeast: 1.5 }),
    verdict('map with a shared constant', 'no constant', sharing, { atLeast: 0.5 }),
    verdict(
      "added to a light route's p99 by nice workers",
      'an idle server',
      added('route, busy and nice'),
      { atMost: 2 },
      formatDuration,
    ),
    verdict('the same without nice', 'an idle server', added('route, busy'), undefined, formatDuration),
  ];
}

function messaging(results: Results): Verdict[] {
  const compare = (figure: string, against: string, name: string, byHand: string, atLeast: number): Verdict => {
    const speed = results.median('messages', name, 'skua') / results.median('messages', byHand, 'bare-threads');
    return verdict(figure, against, speed, { atLeast });
  };
  return [
    compare('generator values/s', 'a port, each acknowledged', 'values', 'values', 10),
    compare('the same from an async generator', 'a port, each acknowledged', 'values, async generator', 'values', 10),
    compare('the same values', 'a port that sends ahead', 'values', 'values, sent ahead', 10),
    ...results
      .caseNames('messages')
      .filter((name) => name.includes('calls'))
      .map((name) => compare(`to the host, ${name}`, 'a port RPC', name, name, 3)),
  ];
}

/** With `--other-build`: every rate and time of this build, as a speed against the other's. */
function otherBuild(results: Results): Verdict[] {
  return results.cells
    .filter(({ contender }) => contender === OTHER_BUILD)
    .flatMap(({ scenario, case: name, metrics }) =>
      (['rate', 'time', 'p50'] as const).map((metric) => {
        const share = results.median(scenario, name, 'skua', metric) / (metrics[metric]?.median ?? Number.NaN);
        return verdict(`speed, ${scenario}: ${name}`, OTHER_BUILD, metric === 'rate' ? share : 1 / share, {
          atLeast: 0.95,
        });
      }),
    );
}

const LARGEST_COPIES = ['16 MB Buffer', '16 MB string'];

function throughput(results: Results): Verdict[] {
  const againstPeers = comparer(results, PEERS);
  const againstBare = comparer(results, ['bare-threads']);
  const plainPeer = results.best('options', 'none', PEERS);
  return [
    againstPeers('no-op tasks/s', 'noop', 'no-op', { atLeast: 30 }),
    againstPeers('small object echoed', 'echo', 'small object', { atLeast: 10 }),
    againstPeers('100 records echoed', 'payload', '100 records', { atLeast: 4 }),
    againstPeers('1 KB string echoed', 'echo', '1 KB string', { atLeast: 8 }),
    againstBare('10 µs tasks', 'length', '10 µs', { atLeast: 0.88 }),
    againstBare('100 µs tasks', 'length', '100 µs', { atLeast: 0.96 }),
    ...weakest(results, 'weakest payload up to 1 MB', ['echo', 'payload'], [...LARGEST_COPIES, '16 MB moved']),
    ...LARGEST_COPIES.map((name) => againstPeers(`${name} copied`, 'payload', name, { atLeast: 0.95 })),
    ...weakest(results, 'weakest task length', ['length']),
    ...['tasks, no argument', 'tasks, two integers'].map((name) =>
      verdict(name, 'run', results.median('functions', name, 'skua') / results.median('functions', 'run', 'skua'), {
        atLeast: 0.8,
      }),
    ),
    ...results
      .caseNames('options')
      .filter((name) => name !== 'none')
      .map((name) => ratio(`tasks/s with ${name}`, results.median('options', name, 'skua'), plainPeer, { atLeast: 5 })),
  ];
}

function responsiveness(results: Results, { cores }: Plan): Verdict[] {
  const cpu = comparer(results, ['piscina'], 'cpu');
  const crowded = formatCount(cores * 2, 'thread');
  const extraLag = (name: string): number =>
    results.median('load', name, 'skua', 'lag') - results.median('load', name, 'bare-threads', 'lag');
  const restartMs = results.median('restart', 'exit to next attempt', 'skua', 'time');
  return [
    comparer(results, PEERS, 'p50')('round trip p50', 'latency', 'back to back', { atMost: 0.2 }),
    comparer(results, ['piscina'], 'time')('cold start', 'start', 'first result', { atMost: 1 }),
    ...results
      .caseNames('load')
      .map((name) =>
        verdict(`added loop lag p99, ${name}`, 'bare-threads', extraLag(name), { atMost: 2 }, formatDuration),
      ),
    cpu('CPU at 100 tasks/s', 'quiet', '100 a second', { atMost: 1 }),
    cpu(`CPU at 100 tasks/s, ${crowded}`, 'quiet', 'the same, 2 threads a core', { atMost: 1 }),
    comparer(results, ['piscina'], 'cpuPerTask')(`CPU per 100 µs task, ${crowded}`, 'threads', crowded, { atMost: 1 }),
    verdict(
      'CPU when idle',
      'one core',
      results.median('quiet', 'idle', 'skua', 'cpu'),
      { atMost: 0.005 },
      METRICS.cpu.format,
    ),
    verdict('restart after a crash', '', restartMs, { atMost: 10 }, formatDuration),
    ...['1% exit once', '1% throw once'].map((name) =>
      verdict(
        `tasks not completed, ${name}`,
        '',
        CRASH_TASKS - results.median('crashes', name, 'skua', 'completed'),
        { atMost: 0 },
        String,
      ),
    ),
  ];
}

function layers(results: Results): Verdict[] {
  const compare = (figure: string, scenario: string, name: string, [own, other]: string[], atLeast: number): Verdict =>
    ratio(figure, results.median(scenario, name, own), results.best(scenario, name, [other]), { atLeast });
  return [
    ...results
      .caseNames('piscina')
      .map((name) =>
        compare(`skua/piscina, ${name}`, 'piscina', name, ['skua/piscina', 'piscina'], name === 'no-op' ? 10 : 1),
      ),
    compare('no-op tasks/s with metrics on', 'metrics', 'no-op', ['skua+metrics', 'skua'], 0.85),
  ];
}

function parallelLoops(results: Results, { threads }: Plan): Verdict[] {
  const mapRate = results.median('map', 'map', 'skua');
  const chunked = results
    .caseNames('map')
    .filter((name) => name.startsWith('chunks'))
    .map((name) => results.best('map', name, PEERS))
    .sort((a, b) => b.value - a.value);
  const time = (name: string, contender = 'skua'): number => results.median('fork', name, contender, 'time');
  const many = formatCount(threads, 'thread');
  const scaling = (program: string): Verdict =>
    verdict(`${program}, speed on ${many}`, '1 thread', time(`${program}, 1 thread`) / time(`${program}, ${many}`), {
      atLeast: 0.9 * threads,
    });
  const evenness = (name: string): number =>
    results.median('range', name, 'bare-threads', 'time') / results.median('range', name, 'skua', 'time');
  return [
    ratio('map, against a promise each', mapRate, results.best('map', 'a promise each', PEERS), { atLeast: 100 }),
    ...chunked.slice(0, 1).map((best) => ratio('map, against chunks by hand', mapRate, best, { atLeast: 1 })),
    verdict('fib(32), time on 1 thread', 'serial', time('fib(32), 1 thread') / time('fib(32), plain', 'serial'), {
      atMost: 5,
    }),
    scaling('fib(32)'),
    scaling('14 queens'),
    ...results
      .caseNames('range')
      .map((name) => verdict(`skewed range, ${name}`, 'a perfect split', evenness(name), { atLeast: 0.9 })),
  ];
}

/** "Flat" and "linear" as numbers. Work that grew with the square of a backlog would come to 5. */
const FLAT = { atMost: 1.1 };
const LINEAR = { atMost: 2 };
const NOTHING_LEFT_MB = { atMost: 5 };

function memory(results: Results): Verdict[] {
  const megabytes = METRICS.restingMb.format;
  const resting = (contender: string): number => results.median('memory', 'resident', contender, 'restingMb');
  const soak = (name: string, metric: Metric): number => results.median('soak', name, 'skua', metric);
  const growth = backlogs().flatMap((backlog) => {
    const [small, large] = backlogSizes(backlog).map(({ name }) => name);
    const figure = (name: string, metric: Metric): number => results.median('growth', name, 'skua', metric);
    const perItem = (metric: Metric): Verdict =>
      verdict(`${METRICS[metric].label}, ${large}`, small, figure(large, metric) / figure(small, metric), LINEAR);
    const left = verdict(`left behind by ${large}`, '', figure(large, 'leftMb'), NOTHING_LEFT_MB, megabytes);
    return [perItem('itemTime'), perItem('itemBytes'), ...(backlog.name.startsWith('distinct') ? [left] : [])];
  });
  return [
    verdict(
      'added memory at rest',
      'bare-threads',
      resting('skua') - resting('bare-threads'),
      { atMost: 10 },
      megabytes,
    ),
    ...results
      .caseNames('soak')
      .map((name) =>
        verdict(`memory of ${name}`, 'its first tenth', soak(name, 'finalMb') / soak(name, 'earlyMb'), FLAT),
      ),
    ...growth,
  ];
}

/** The goals for which this run has the figures. */
export function judge(results: Results, plan: Plan): Verdict[] {
  const groups = [realWork, dataWork, throughput, messaging, responsiveness, parallelLoops, layers, memory, otherBuild];
  return groups.flatMap((group) => group(results, plan)).filter(({ value }) => !Number.isNaN(value));
}
