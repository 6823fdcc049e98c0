/** Plays many scenarios, and shrinks and tells the first that breaks a promise. */
import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { inspect } from 'node:util';
import fc from 'fast-check';
import type { Play, Simulator } from './build/bundle.js';
import type { Verdict } from './checks/record.js';
import { type Scenario, scenarios } from './scenario.js';

/** A run depends on the seed and its own number alone, so any stretch of runs can be played anywhere. */
export interface Runs {
  seed: number;
  from: number;
  runs: number;
}

export interface Failure {
  run: number;
  problem: string;
}

const STORY_LINES = 50;
const RUNS_BETWEEN_TURNS = 50;

function parametersOf(seed: number, run: number): fc.Parameters<[Scenario]> {
  return { seed: createHash('sha256').update(`${seed}/${run}`).digest().readInt32LE(), numRuns: 1, unbiased: true };
}

export function scenarioOf(seed: number, run: number): Scenario {
  return fc.sample(fc.tuple(scenarios), parametersOf(seed, run))[0][0];
}

/** The first run that breaks a promise, if any. `counts` gains how often each thing of interest happened. */
export async function findFailure(
  play: Play,
  { seed, from, runs }: Runs,
  counts: Verdict['counts'] = {},
): Promise<Failure | undefined> {
  for (let run = from; run < from + runs; run++) {
    const verdict = play(scenarioOf(seed, run));
    if (verdict.problem !== undefined) return { run, problem: verdict.problem };
    for (const [what, count] of Object.entries(verdict.counts)) counts[what] = (counts[what] ?? 0) + count;
    // What a `WeakRef` points to is kept until the turn ends.
    if (run % RUNS_BETWEEN_TURNS === 0) await setImmediate();
  }
  return undefined;
}

/** Leaves out the fields that say nothing. */
function brief(value: unknown): string {
  const json = JSON.stringify(value, (_, field) =>
    field === false || field?.length === 0 || field === Infinity ? undefined : field,
  );
  return inspect(JSON.parse(json), { depth: Infinity, breakLength: Infinity, compact: true });
}

/** Shrinks a failing run to the least scenario that breaks the same promise, and tells what happens in that. */
export function explain(simulator: Simulator, seed: number, { run, problem }: Failure): string {
  const kindOf = (text: string | undefined): string | undefined => text?.replace(/[\d.]+/g, '').slice(0, 60);
  let play = simulator();
  const isKept = (scenario: Scenario): boolean => {
    const verdict = play(scenario);
    if (verdict.problem !== undefined) play = simulator();
    return kindOf(verdict.problem) !== kindOf(problem);
  };
  const { counterexample } = fc.check(fc.property(scenarios, isKept), parametersOf(seed, run));
  const { script, reactions, ...setting } = counterexample?.[0] ?? scenarioOf(seed, run);
  const { story, problem: shrunk = `${problem} (which does not happen when the run is played alone)` } = play({
    script,
    reactions,
    ...setting,
  });
  return [
    `Run ${run} of seed ${seed} breaks a promise, ${shrunk}`,
    '',
    `  ${brief(setting)}`,
    ...[...script, ...reactions].map((step) => `  ${brief(step)}`),
    '',
    ...(story.length > STORY_LINES ? [`  … ${story.length - STORY_LINES} earlier steps`] : []),
    ...story.slice(-STORY_LINES),
    '',
    `Replay: npm run simulate -- --seed ${seed} --from ${run} --runs 1`,
  ].join('\n');
}
