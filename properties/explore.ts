/** `npm run explore [words]`: explores each scenario, or those whose names have the words, to its bounds. */
import type { AnyScenario } from './explorer/actors/programs.js';
import { inParallel, matching } from './explorer/batch.js';
import { DEEP, QUICK } from './explorer/scenarios.js';
import { exploreInThread } from './explorer/thread.js';

function faultCountsOf(scenario: AnyScenario): Record<string, number | undefined> {
  if ('records' in scenario) return { kill: scenario.kills };
  if ('messages' in scenario) {
    return { kill: scenario.kills, timeout: scenario.timeouts, 'full sink': scenario.fullSinks };
  }
  return {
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
}

function faultsOf(scenario: AnyScenario): string {
  const faults = Object.entries(faultCountsOf(scenario)).filter(([, count]) => count);
  return faults.map(([fault, count]) => (count === 1 ? fault : `${count} ${fault}s`)).join(', ') || 'none';
}

/** A pipe's records and a send window's messages count as items. */
function sizeOf(scenario: AnyScenario): [workers: number, items: number] {
  if ('records' in scenario) return [1, scenario.records.length];
  return 'messages' in scenario ? [1, scenario.messages] : [scenario.workers, scenario.items.length];
}

const scenarios = matching([...DEEP, ...QUICK], process.argv.slice(2));
let total = 0;
let failures = 0;

console.log('| Scenario | Workers | Items | Faults | Preemptions | States |\n|---|---|---|---|---|---|');
await inParallel(scenarios, async (scenario) => {
  const { name, preemptions = 'any' } = scenario;
  const { violation, states } = await exploreInThread(scenario);
  total += states;
  const cells = [name, ...sizeOf(scenario), faultsOf(scenario), preemptions, states.toLocaleString('en')];
  console.log(`| ${cells.join(' | ')} |`);
  if (!violation) return;
  failures++;
  console.log(`\n${violation.trace}\n`);
});

console.log(`\n${total.toLocaleString('en')} states; ${failures} of ${scenarios.length} scenarios broke a promise.`);
if (failures > 0) process.exitCode = 1;
