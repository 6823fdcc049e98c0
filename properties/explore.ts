/** `npm run explore [words]`: explores each scenario, or those whose names have the words, to its bounds. */
import { inParallel, matching } from './explorer/batch.js';
import { DEEP, QUICK, SLOW } from './explorer/scenarios.js';
import { exploreInThread } from './explorer/thread.js';

const words = process.argv.slice(2);
const scenarios = words.length > 0 ? matching([...QUICK, ...DEEP, ...SLOW], words) : [...DEEP, ...QUICK];
let total = 0;
let failures = 0;

console.log('| Scenario | Workers | Items | Preemptions | States |\n|---|---|---|---|---|');
await inParallel(scenarios, async (scenario) => {
  const { name, workers, items, preemptions = 'any' } = scenario;
  const { violation, states } = await exploreInThread(scenario);
  total += states;
  console.log(`| ${name} | ${workers} | ${items.length} | ${preemptions} | ${states.toLocaleString('en')} |`);
  if (!violation) return;
  failures++;
  console.log(`\n${violation.trace}\n`);
});

console.log(`\n${total.toLocaleString('en')} states; ${failures} of ${scenarios.length} scenarios broke a promise.`);
if (failures > 0) process.exitCode = 1;
