/** Runs a scenario, and describes the run that breaks a promise if there is one. */
import { type AnyScenario, programOf } from './actors/programs.js';
import { Machine } from './engine/machine.js';
import { type Burst, runBursts, shorten, simplestFailure } from './engine/schedule.js';
import { type Failure, search } from './engine/search.js';
import { formatFailure } from './engine/trace.js';

export interface Report {
  states: number;
  /** The broken promise, and the steps that lead to it. */
  violation?: { message: string; trace: string };
}

function explain(machine: Machine, failure: Failure): Report['violation'] {
  return { message: failure.message, trace: formatFailure(machine, shorten(machine, failure)) };
}

/** Checks every run of a scenario. */
export function explore(scenario: AnyScenario): Report {
  const machine = new Machine(programOf(scenario));
  const { states, failure } = search(machine, { preemptions: scenario.preemptions });
  return failure
    ? { states, violation: explain(machine, simplestFailure(machine, scenario.preemptions) ?? failure) }
    : { states };
}

/** Checks one run of a scenario. */
export function runSchedule(scenario: AnyScenario, bursts: Burst[]): Report['violation'] {
  const machine = new Machine(programOf(scenario));
  const failure = runBursts(machine, bursts);
  return failure && { message: failure.message, trace: formatFailure(machine, failure) };
}

/** Like `explore`, but quicker where a violation is expected, since it tries the simplest runs first. */
export function hunt(scenario: AnyScenario): Report {
  const machine = new Machine(programOf(scenario));
  const failure = simplestFailure(machine, scenario.preemptions);
  return failure ? { states: 0, violation: explain(machine, failure) } : explore(scenario);
}
