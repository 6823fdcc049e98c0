/** Finds the simulated runs that reach each fault, so that no time goes on runs in which a fault cannot show. */
import { buildSimulator, type Edit } from '../simulator/build/bundle.js';
import { findFailure } from '../simulator/campaign.js';
import type { MechanicalFault } from './mechanical.js';

const SEED = 1;
const RUNS_SEARCHED = 2000;
const MOST_RUNS_OF_ONE_FAULT = 150;

/** Has each fault's statement set its own flag. An assignment adds no call, and so no place for a switch of threads. */
function probing(faults: MechanicalFault[]): Edit {
  return (file, source) => {
    const insertions = faults.flatMap(({ file: own, site: { start, end, isStatement } }, index) => {
      const probe = `globalThis.faultsReached[${index}] = 1`;
      const [before, after] = isStatement ? [`{ ${probe}; `, ' }'] : [`(${probe}, `, ')'];
      // Sites that share a place must nest: one ends before another begins, and the inner of two ends first.
      const ends = [
        { at: start, order: source.length - end, text: start === end ? before + after : before },
        { at: end, order: -start - 1, text: start === end ? '' : after },
      ];
      return own === file ? ends : [];
    });
    insertions.sort((a, b) => b.at - a.at || b.order - a.order);
    return insertions.reduce((text, { at, text: added }) => text.slice(0, at) + added + text.slice(at), source);
  };
}

export interface Reach {
  seed: number;
  runsOf: Map<MechanicalFault, number[]>;
}

/** Throws if a run fails, since no fault has been planted. */
export async function findReach(faults: MechanicalFault[]): Promise<Reach> {
  const reached = new Uint8Array(faults.length);
  Object.assign(globalThis, { faultsReached: reached });
  const play = (await buildSimulator(probing(faults)))();
  // What runs as the modules load counts for every run.
  const atLoad = reached.slice();
  const runsOf = new Map(faults.map((fault) => [fault, [] as number[]]));
  for (let run = 0; run < RUNS_SEARCHED; run++) {
    reached.set(atLoad);
    const failure = await findFailure(play, { seed: SEED, from: run, runs: 1 });
    if (failure) throw new Error(`With no fault planted, run ${run} must pass, but: ${failure.problem}`);
    for (const [index, runs] of [...runsOf.values()].entries()) {
      if (reached[index] === 1 && runs.length < MOST_RUNS_OF_ONE_FAULT) runs.push(run);
    }
  }
  return { seed: SEED, runsOf };
}
