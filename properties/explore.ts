/** `npm run explore [words]`: explores each scenario, or those whose names have the words, to its bounds. */
import type { Scenario } from './explorer/actors/scenario.js';
import { inParallel, matching } from './explorer/batch.js';
import { DEEP, QUICK } from './explorer/scenarios.js';
import { exploreInThread } from './explorer/thread.js';

function faultsOf(scenario: Scenario): string {
  const counts = {
    kill: scenario.kills,
    overflow: scenario.overflows,
    stall: scenario.stalls,
    throw: scenario.throws,
    retirement: scenario.retirements,
    eviction: scenario.evictions,
    timer: scenario.timers,
    hang: scenario.items.filter((item) => item.hangs).length,
    cancel: scenario.items.filter((item) => item.cancellable).length,
  };
  const faults = Object.entries(counts).filter(([, count]) => count);
  return faults.map(([fault, count]) => (count === 1 ? fault : `${count} ${fault}s`)).join(', ') || 'none';
}

const scenarios = matching([...DEEP, ...QUICK], process.argv.slice(2));
let total = 0;
let failures = 0;

console.log('| Scenario | Workers | Items | Faults | Preemptions | States |\n|---|---|---|---|---|---|');
await inParallel(scenarios, async (scenario) => {
  const { name, workers, items, preemptions = 'any' } = scenario;
  const { violation, states } = await exploreInThread(scenario);
  total += states;
  const cells = [name, workers, items.length, faultsOf(scenario), preemptions, states.toLocaleString('en')];
  console.log(`| ${cells.join(' | ')} |`);
  if (!violation) return;
  failures++;
  console.log(`\n${violation.trace}\n`);
});

console.log(`\n${total.toLocaleString('en')} states; ${failures} of ${scenarios.length} scenarios broke a promise.`);
if (failures > 0) process.exitCode = 1;
