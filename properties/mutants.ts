/** `npm run mutants [words]`: plants each fault in the shipped protocol, and shows the run that catches it. */
import { inParallel, matching } from './explorer/batch.js';
import { MUTANTS } from './explorer/mutants.js';
import { exploreInThread } from './explorer/thread.js';

const mutants = matching(MUTANTS, process.argv.slice(2));
let survivors = 0;

await inParallel(mutants, async (mutant) => {
  const { violation, states } = await exploreInThread(mutant.scenario, mutant);
  const caught = violation !== undefined && mutant.breaks.test(violation.message);
  const verdict = caught ? 'Caught' : `SURVIVED (expected ${mutant.breaks})`;
  if (!caught) survivors++;
  console.log(`${verdict}: ${mutant.name} (${mutant.file}, in "${mutant.scenario.name}")`);
  console.log(`${violation?.trace ?? `  Nothing is broken in ${states} states.`}\n`);
});

console.log(`${mutants.length - survivors} of ${mutants.length} mutants caught.`);
if (survivors > 0) process.exitCode = 1;
