// The table that sums up the real-work scenario: a row for each task, and the geometric means beneath.
import { formatDuration, formatNumber } from '../../src/toolkit/figures.js';
import { PEERS } from '../contenders/index.js';
import { LARGE_MOVE } from '../real/workloads.js';
import type { Results } from '../results.js';

/** One task's figures. Times are milliseconds, and what was not measured is NaN. */
export interface RealTask {
  name: string;
  serialTime: number;
  overPeer: number;
  overSerial: number;
  bareOverSerial: number;
  mainCpu: number;
  /** The least of any peer, which need not be the fastest one. */
  peerMainCpu: number;
}

export function realTasks(results: Results): RealTask[] {
  return results
    .caseNames('real')
    .filter((name) => name !== LARGE_MOVE.name)
    .map((name) => {
      const rate = (contender: string): number => results.median('real', name, contender);
      return {
        name,
        serialTime: 1000 / rate('serial'),
        overPeer: rate('skua') / results.best('real', name, PEERS).value,
        overSerial: rate('skua') / rate('serial'),
        bareOverSerial: rate('bare-threads') / rate('serial'),
        mainCpu: results.median('real', name, 'skua', 'mainCpu'),
        peerMainCpu: results.best('real', name, PEERS, 'mainCpu').value,
      };
    });
}

export function geometricMean(tasks: RealTask[], figure: (task: RealTask) => number): number {
  return Math.exp(tasks.reduce((sum, task) => sum + Math.log(figure(task)), 0) / tasks.length);
}

const times = (value: number): string => `${formatNumber(value)}×`;

const COLUMNS: [heading: string, figure: Exclude<keyof RealTask, 'name'>, format: (value: number) => string][] = [
  ['Serial, a call', 'serialTime', formatDuration],
  ['skua ÷ best peer', 'overPeer', times],
  ['skua ÷ serial', 'overSerial', times],
  ['Bare threads ÷ serial', 'bareOverSerial', times],
  ["Main thread's CPU a call", 'mainCpu', formatDuration],
  ["The best peer's", 'peerMainCpu', formatDuration],
];

/** The heading, and then the rows. */
export function realWorkRows(results: Results): string[][] {
  const tasks = realTasks(results);
  const row = (label: string, of: RealTask[]): string[] => [
    label,
    ...COLUMNS.map(([, figure, format]) => {
      const value = geometricMean(of, (task) => task[figure]);
      return Number.isNaN(value) ? '' : format(value);
    }),
  ];
  return [
    ['Task', ...COLUMNS.map(([heading]) => heading)],
    ...tasks.map((task) => row(task.name, [task])),
    row('Geometric mean', tasks),
  ];
}
