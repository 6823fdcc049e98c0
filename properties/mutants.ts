/** `npm run mutants`: plants faults in the shipped code, one at a time, to show that the checks can fail. */
import { parseArguments, parseInteger, UsageError } from '../src/toolkit/command.js';
import { inParallel, matching } from './explorer/batch.js';
import { exploreInThread } from './explorer/thread.js';
import { editOf } from './mutants/fault.js';
import { Journal } from './mutants/journal.js';
import { POOL_MUTANTS, type PoolMutant } from './mutants/pool.js';
import { MUTANTS, type Mutant } from './mutants/protocol.js';
import { buildSimulator } from './simulator/build/bundle.js';
import { explain, findFailure } from './simulator/campaign.js';

const USAGE = `Usage: npm run mutants -- [words]
       npm run mutants -- --sample N [--seed S] [--checks C] [--journal FILE] [id…]

  words           only the chosen faults whose names have these words
  --sample N      N mechanical faults instead of the chosen ones
  --seed S        decides which (default 1)
  --checks C      only the first C of the four checks
  --journal FILE  keeps each result in FILE, and repeats none that is there
  id…             only these of the sample`;
const MOST_RUNS = 20_000;

async function hunt(mutant: Mutant | PoolMutant): Promise<{ message?: string; trace: string }> {
  if ('scenario' in mutant) {
    const { violation, states } = await exploreInThread(mutant.scenario, mutant);
    return violation ?? { trace: `  Nothing is broken in ${states} states of "${mutant.scenario.name}".` };
  }
  const simulator = await buildSimulator(editOf(mutant));
  const failure = await findFailure(simulator(), { seed: 1, from: 0, runs: MOST_RUNS });
  if (failure === undefined) return { trace: `  Nothing is broken in ${MOST_RUNS} runs.` };
  return { message: failure.problem, trace: explain(simulator, 1, failure) };
}

async function huntChosen(words: string[]): Promise<boolean> {
  const mutants = matching([...MUTANTS, ...POOL_MUTANTS], words);
  let survivors = 0;
  await inParallel(mutants, async (mutant) => {
    const { message, trace } = await hunt(mutant);
    const caught = message !== undefined && mutant.breaks.test(message);
    if (!caught) survivors++;
    console.log(
      `${caught ? 'Caught' : `SURVIVED (expected ${mutant.breaks})`}: ${mutant.name} (${mutant.file})\n${trace}\n`,
    );
  });
  console.log(`${mutants.length - survivors} of ${mutants.length} mutants caught.`);
  return survivors === 0;
}

async function huntMechanical(
  size: number,
  seed: number,
  depth: number,
  journal: Journal,
  ids: string[],
): Promise<boolean> {
  // These load TypeScript and Babel, which the chosen faults do not need.
  const [{ mechanicalFaults }, { huntSample }] = await Promise.all([
    import('./mutants/mechanical.js'),
    import('./mutants/sample.js'),
  ]);
  const all = await mechanicalFaults(seed);
  const sample = all.slice(0, size).filter(({ id }) => ids.length === 0 || ids.includes(id));
  if (sample.length === 0) throw new UsageError(`The sample has no fault with the id ${ids.join(' or ')}.`);
  console.log(`${sample.length} of ${all.length} mechanical faults, by seed ${seed}.\n`);
  return huntSample(sample, depth, journal);
}

try {
  const { values, positionals } = parseArguments(process.argv.slice(2), {
    ...{ sample: { type: 'string' }, seed: { type: 'string' }, checks: { type: 'string' } },
    journal: { type: 'string' },
    help: { type: 'boolean', short: 'h' },
  });
  const { sample, seed = '1', checks = '4', journal, help } = values;
  if (sample === undefined && (values.seed ?? values.checks ?? journal) !== undefined)
    throw new UsageError('--seed, --checks and --journal need --sample.');
  const whole = (option: string, text: string, least: number): number =>
    parseInteger(option, text, least, Number.MAX_SAFE_INTEGER);
  if (help) console.log(USAGE);
  else if (sample === undefined) process.exitCode = Number(!(await huntChosen(positionals)));
  else {
    const depth = parseInteger('--checks', checks, 1, 4);
    const size = whole('--sample', sample, 1);
    const isEnough = await huntMechanical(size, whole('--seed', seed, 0), depth, new Journal(journal), positionals);
    process.exitCode = Number(!isEnough);
  }
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  console.error(`${error.message}\n\n${USAGE}`);
  process.exitCode = 2;
}
