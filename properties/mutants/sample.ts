/** Takes mechanical faults through the checks, cheapest first, and stops for each at the first that catches it. */
import { dirname } from 'node:path';
import { QUICK } from '../explorer/scenarios.js';
import { exploreInThread } from '../explorer/thread.js';
import { buildSimulator } from '../simulator/build/bundle.js';
import { findFailure } from '../simulator/campaign.js';
import { editOf, type Fault } from './fault.js';
import type { Journal } from './journal.js';
import type { MechanicalFault } from './mechanical.js';
import { findReach, type Reach } from './reach.js';
import { Copy } from './real-tests.js';
import { HARMLESS } from './survivors.js';

/** The share of the faults that must be caught. Those that are known to be harmless count as missed. */
const LEAST_CAUGHT = 0.9;

/** Says how the check fails with a fault, if it does. */
type Trial = (fault: MechanicalFault) => Promise<string | undefined> | string | undefined;

interface Check {
  name: string;
  prepare(faults: MechanicalFault[]): Promise<Trial> | Trial;
}

async function simulate(fault: MechanicalFault, { seed, runsOf }: Reach): Promise<string | undefined> {
  const runs = runsOf.get(fault) ?? [];
  if (runs.length === 0) return undefined;
  const simulator = await buildSimulator(editOf(fault));
  try {
    const play = simulator();
    for (const from of runs) {
      const failure = await findFailure(play, { seed, from, runs: 1 });
      if (failure) return `run ${from}, ${failure.problem.split('\n')[0]}`;
    }
    return undefined;
  } catch (error) {
    return `the pool's modules throw ${error}`;
  }
}

async function explore(fault: Fault): Promise<string | undefined> {
  if (!fault.file.startsWith('src/protocol')) return undefined;
  for (const scenario of QUICK) {
    const { violation } = await exploreInThread(scenario, fault, 'explore').catch((error) => ({ violation: error }));
    if (violation) return `"${scenario.name}", ${violation.message}`;
  }
  return undefined;
}

function checksIn(copy: Copy): Check[] {
  const testsIn = (foldersOf: (fault: Fault) => string[]) => (): Trial => (fault) =>
    copy.firstFailure(foldersOf(fault), fault);
  return [
    {
      name: 'the simulator',
      prepare: (faults) => findReach(faults).then((reach) => (fault) => simulate(fault, reach)),
    },
    {
      name: 'the tests beside it',
      prepare: testsIn(({ file }) => [file.startsWith('src/protocol') ? 'src/protocol/' : `${dirname(file)}/`]),
    },
    { name: 'the explorer', prepare: () => explore },
    { name: 'the tests of the pool', prepare: testsIn(() => ['src/pool/', 'src/worker/']) },
  ];
}

/** Says whether enough of the faults were caught, by the first `depth` of the checks. */
export async function huntSample(faults: MechanicalFault[], depth: number, journal: Journal): Promise<boolean> {
  const copy = new Copy();
  const uncaught = (): MechanicalFault[] => faults.filter(({ id }) => journal.catchOf(id) === undefined);
  for (const { name: check, prepare } of checksIn(copy).slice(0, depth)) {
    const untried = uncaught().filter(({ id }) => !journal.has(id, check) && !(id in HARMLESS));
    const trial = untried.length > 0 ? await prepare(untried) : undefined;
    for (const fault of untried) {
      const failure = await trial?.(fault);
      journal.add({ id: fault.id, check, failure });
      if (failure !== undefined) console.log(`Caught ${fault.id} ${fault.name}\n  ${failure}`);
    }
    console.log(`\n${faults.filter(({ id }) => journal.catchOf(id)?.check === check).length} caught by ${check}.\n`);
  }
  const left = uncaught();
  for (const { id, name } of left) console.log(`SURVIVED ${id} ${name}${id in HARMLESS ? `\n  ${HARMLESS[id]}` : ''}`);
  console.log(`${faults.length - left.length} of ${faults.length} mutants caught.`);
  return faults.length - left.length >= LEAST_CAUGHT * faults.length;
}
