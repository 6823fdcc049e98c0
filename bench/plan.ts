import { usableCores } from '../src/platform/cores.js';
import { compute } from './tasks/common.js';

/** How a run measures. Every process of the run gets the same one. */
export interface Plan {
  full: boolean;
  threads: number;
  cores: number;
  /** How many times the whole run is made, each time in new processes. */
  passes: number;
  /** Of each case, in each pass. */
  rounds: number;
  /** Only this many peers go on after a case's first round, and only the best after its first pass. All do if it is left out. */
  finalists?: number;
  /** The least time that one round of one case is timed for. */
  windowMs: number;
  /** The length of a round of real work, in windows. */
  realWindows: number;
  /** A warm-up goes on until this many windows in a row have brought no gain, or for `longestWarmUpMs`. */
  steadyWindows: number;
  longestWarmUpMs: number;
  /** The input for which the task `compute` takes a millisecond on this machine. */
  stepsPerMs: number;
  /** Pool options from the command line, laid over each contender's own. */
  settings: object;
  /** The folder of another build of skua to measure beside this one. */
  otherBuild?: string;
}

export const QUICK = { passes: 1, rounds: 3, windowMs: 50, realWindows: 4, steadyWindows: 2, longestWarmUpMs: 1500 };
export const FULL = { passes: 1, rounds: 11, windowMs: 80, realWindows: 4, steadyWindows: 6, longestWarmUpMs: 3000 };
/** Few rounds, and no time spent on peers that have lost. One process differs from the next, hence the passes. */
export const RECORDING = {
  passes: 2,
  rounds: 3,
  finalists: 2,
  windowMs: 100,
  realWindows: 6,
  steadyWindows: 2,
  longestWarmUpMs: 400,
};
export const COMPARISON = { ...RECORDING, passes: 4, windowMs: 150, longestWarmUpMs: 600 };

/** The fastest of many short trials, since another process can only slow one down. */
function calibrate(): number {
  const steps = 500_000;
  const results = new Set<number>();
  let fastestMs = Number.POSITIVE_INFINITY;
  for (let trial = 0; trial < 50; trial++) {
    const start = performance.now();
    results.add(compute(steps));
    fastestMs = Math.min(fastestMs, performance.now() - start);
  }
  return Math.round(steps / fastestMs);
}

export function makePlan(chosen: Pick<Plan, 'full' | 'threads' | 'settings'> & Partial<Plan>): Plan {
  return { ...(chosen.full ? FULL : QUICK), cores: usableCores(), stepsPerMs: calibrate(), ...chosen };
}
