import type { Plan } from '../plan.js';
import { crashes, restart } from './crashes.js';
import { coldStart, fullLoad, quiet, roundTrip } from './latency.js';
import { map, skewedRange } from './loops.js';
import { growth, longRuns, memory } from './memory.js';
import { largePayloads, smallPayloads } from './payload.js';
import { examples, forkJoin } from './programs.js';
import type { Scenario } from './scenario.js';
import { noop, runOptions, taskLength, threadSweep } from './throughput.js';

/** Every scenario, in the order in which they run and are reported. */
export function buildScenarios(plan: Plan): Scenario[] {
  return [
    noop,
    runOptions,
    smallPayloads,
    largePayloads,
    taskLength,
    threadSweep(plan),
    roundTrip,
    quiet,
    fullLoad,
    coldStart,
    map,
    skewedRange,
    forkJoin(plan),
    examples(plan),
    crashes,
    restart,
    memory,
    longRuns(plan),
    growth(plan),
  ];
}
