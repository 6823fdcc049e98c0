import { isDeepStrictEqual } from 'node:util';
import { formatDuration, formatNumber } from '../../src/toolkit/figures.js';
import type { Session } from '../measured/session.js';

/** The calls that are made at once and then awaited together, unless they are long or large. */
export const BATCH = 2000;

const megabytes = (value: number): string => `${Number(value.toFixed(1))} MB`;

/** Everything that a case can report. Times are milliseconds. */
export const METRICS = {
  rate: { label: 'per second', format: formatNumber },
  time: { label: 'time', format: formatDuration },
  p50: { label: 'p50', format: formatDuration },
  p99: { label: 'p99', format: formatDuration },
  lag: { label: 'loop lag p99', format: formatDuration },
  cpu: { label: 'of one core', format: (share: number) => `${formatNumber(share * 100)}%` },
  cpuPerTask: { label: 'CPU per task', format: formatDuration },
  mainCpu: { label: "main thread's CPU a call", format: formatDuration },
  restingMb: { label: 'at rest', format: megabytes },
  earlyMb: { label: 'after a tenth', format: megabytes },
  peakMb: { label: 'peak', format: megabytes },
  finalMb: { label: 'at the end', format: megabytes },
  itemTime: { label: 'time per item', format: formatDuration },
  itemBytes: { label: 'bytes per item', format: formatNumber },
  leftMb: { label: 'left behind', format: megabytes },
  completed: { label: 'completed', format: String },
  rejected: { label: 'rejected', format: String },
  hanging: { label: 'hanging', format: String },
  uncaught: { label: 'uncaught errors', format: String },
};

export type Metric = keyof typeof METRICS;
export type Figures = Partial<Record<Metric, number>>;

export interface Case {
  name: string;
  /** Who takes part, if not all of the scenario's contenders. */
  contenders?: string[];
  /** Left out of a quick run, unless that asks for the case or its scenario. */
  fullOnly?: boolean;
  /** In place of the scenario's. */
  maxRounds?: number;
  /** One round, inside the contender's process. Throws if a result is wrong. */
  measure(session: Session): Promise<Figures>;
}

export interface Scenario {
  /** What `--only` calls it. */
  name: string;
  title: string;
  /** How to read its table. */
  method: string;
  contenders: string[];
  cases: Case[];
  /** Each round gets a new process, because what came before would change the figure. */
  fresh?: boolean;
  /** Only outcomes are counted, so the contenders may run at the same time. */
  untimed?: boolean;
  /** It uses what an earlier release lacks, so `--other-build` stays out. */
  thisBuildOnly?: boolean;
  /** For figures that vary little and take long. */
  maxRounds?: number;
}

export const fullOnly = (measured: Case): Case => ({ ...measured, fullOnly: true });

export function checkEqual(actual: unknown, expected: unknown, what = 'the result'): void {
  if (actual !== expected && !isDeepStrictEqual(actual, expected)) throw new Error(`${what} is wrong`);
}

/** Each result must be the one for its own input, so that one loss and one duplicate cannot cancel out. */
export function checkEach(results: unknown[], count: number, expected: (index: number) => unknown): void {
  checkEqual(results.length, count, 'the number of results');
  for (let index = 0; index < count; index++) checkEqual(results[index], expected(index));
}

export function listOf<Value>(length: number, make: (index: number) => Value): Value[] {
  return Array.from({ length }, (_, index) => make(index));
}
