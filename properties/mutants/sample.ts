/** Takes mechanical faults through the checks, cheapest first, and stops for each at the first that catches it. */
import { dirname } from 'node:path';
import { QUICK } from '../explorer/scenarios.js';
import { exploreInThread } from '../explorer/thread.js';
import { buildSimulator } from '../simulator/build/bundle.js';
import { findFailure } from '../simulator/campaign.js';
import { editOf, type Fault } from './fault.js';
import type { MechanicalFault } from './mechanical.js';
import { Copy } from './real-tests.js';
import { HARMLESS } from './survivors.js';

/** The share of the faults that must be caught. Those that are known to be harmless count as missed. */
const LEAST_CAUGHT = 0.9;
const FEW_RUNS = 60;
const MANY_RUNS = 1000;

interface Check {
  name: string;
  /** Says how the check fails, if it does. Without a fault it must pass. */
  run(fault?: Fault): Promise<string | undefined> | string | undefined;
}

async function simulate(from: number, runs: number, fault?: Fault): Promise<string | undefined> {
  const simulator = await buildSimulator(fault && editOf(fault));
  try {
    const failure = await findFailure(simulator, { seed: 1, from, runs });
    return failure && `run ${failure.run}, ${failure.problem.split('\n')[0]}`;
  } catch (error) {
    return `the pool's modules throw ${error}`;
  }
}

async function explore(fault?: Fault): Promise<string | undefined> {
  if (fault && !fault.file.startsWith('src/protocol')) return undefined;
  for (const scenario of QUICK) {
    const { violation } = await exploreInThread(scenario, fault, 'explore');
    if (violation) return `"${scenario.name}", ${violation.message}`;
  }
  return undefined;
}

function checksIn(copy: Copy): Check[] {
  return [
    { name: `${FEW_RUNS} simulated runs`, run: (fault) => simulate(0, FEW_RUNS, fault) },
    { name: 'the tests beside it', run: (fault) => fault && copy.firstFailure([`${dirname(fault.file)}/`], fault) },
    { name: `${MANY_RUNS} simulated runs`, run: (fault) => simulate(FEW_RUNS, MANY_RUNS - FEW_RUNS, fault) },
    { name: 'the explorer', run: explore },
    {
      name: 'the tests of the pool',
      run: (fault) => copy.firstFailure(['src/protocol/', 'src/pool/', 'src/worker/'], fault),
    },
  ];
}

/** Says whether enough of the faults were caught, by the first `depth` of the checks. */
export async function huntSample(faults: MechanicalFault[], depth: number): Promise<boolean> {
  const copy = new Copy();
  let left = faults;
  try {
    for (const { name, run } of checksIn(copy).slice(0, depth)) {
      if (left.length === 0) break;
      const baseline = await run();
      if (baseline !== undefined) throw new Error(`With no fault planted, ${name} must pass, but: ${baseline}`);
      const missed: MechanicalFault[] = [];
      for (const fault of left) {
        const failure = await run(fault);
        if (failure === undefined) missed.push(fault);
        else console.log(`Caught ${fault.id} ${fault.name}\n  ${failure}`);
      }
      console.log(`\n${left.length - missed.length} of ${left.length} caught by ${name}.\n`);
      left = missed;
    }
  } finally {
    copy.remove();
  }
  for (const { id, name } of left) console.log(`SURVIVED ${id} ${name}${id in HARMLESS ? `\n  ${HARMLESS[id]}` : ''}`);
  console.log(`${faults.length - left.length} of ${faults.length} mutants caught.`);
  return 1 - left.length / faults.length >= LEAST_CAUGHT;
}
