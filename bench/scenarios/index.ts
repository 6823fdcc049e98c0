import type { Plan } from '../plan.js';
import { cacheLine } from './cache-line.js';
import { crashes, restart } from './crashes.js';
import { data } from './data.js';
import { taskFunctions } from './functions.js';
import { coldStart, fullLoad, quiet, roundTrip } from './latency.js';
import { metrics, piscinaLayer } from './layers.js';
import { map, skewedRange } from './loops.js';
import { growth, longRuns, memory } from './memory.js';
import { messages } from './messages.js';
import { largePayloads, smallPayloads } from './payload.js';
import { examples, forkJoin } from './programs.js';
import { realWork } from './real.js';
import type { Scenario } from './scenario.js';
import { noop, runOptions, taskLength, threadSweep } from './throughput.js';

/** Every scenario, in the order in which they run and are reported. */
export function buildScenarios(plan: Plan): Scenario[] {
  return [
    realWork,
    data,
    noop,
    smallPayloads,
    roundTrip,
    quiet,
    fullLoad,
    taskLength,
    piscinaLayer,
    runOptions,
    taskFunctions,
    messages,
    threadSweep(plan),
    map,
    largePayloads,
    skewedRange,
    forkJoin(plan),
    examples(plan),
    cacheLine,
    metrics,
    coldStart,
    crashes,
    restart,
    memory,
    longRuns,
    growth(),
  ];
}
