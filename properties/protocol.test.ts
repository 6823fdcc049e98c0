import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { programOf } from './explorer/actors/programs.js';
import { Machine } from './explorer/engine/machine.js';
import { search } from './explorer/engine/search.js';
import { QUICK, scenarioNamed } from './explorer/scenarios.js';
import { exploreInThread } from './explorer/thread.js';
import { POOL_MUTANTS } from './mutants/pool.js';
import { MUTANTS } from './mutants/protocol.js';

describe('every interleaving keeps the promises', () => {
  test.each(QUICK)('$name', { timeout: 300_000 }, async (scenario) => {
    const { violation, states } = await exploreInThread(scenario);
    if (violation) expect.fail(`\n${violation.trace}\n\nReplay: npm run explore -- ${scenario.name}`);
    expect(states).toBeGreaterThan(100);
  });
});

describe('the reduction reaches the same states of rest as a search of every single step', () => {
  function statesOfRest(scenario, reduce) {
    const machine = new Machine(programOf(scenario));
    const rests = new Set();
    const { states, failure } = search(machine, { reduce, onRest: () => rests.add(machine.memory.join()) });
    expect(failure).toBeUndefined();
    return { states, rests };
  }

  const blocking = ['pipe with a blocked reader', 'send window and a full sink'];

  test.each(['own lanes', 'cancel', 'cancel after a kill', 'kill, at most once', 'fork', ...blocking])('%s', (name) => {
    const [reduced, whole] = [true, false].map((reduce) => statesOfRest(scenarioNamed(name), reduce));
    expect(reduced.states).toBeLessThan(whole.states);
    expect(reduced.rests.size).toBe(whole.rests.size);
    expect([...whole.rests].filter((rest) => !reduced.rests.has(rest))).toHaveLength(0);
  });
});

describe('mutants', () => {
  test('each still applies to the source', () => {
    for (const mutant of [...MUTANTS, ...POOL_MUTANTS]) {
      const source = readFileSync(new URL(`../${mutant.file}`, import.meta.url), 'utf8');
      expect(mutant.plant(source)).not.toBe(source);
    }
  });

  test('one is caught with a counter-example that names the steps', async () => {
    const mutant = MUTANTS.find(({ name }) => name === 'a withdrawal without CAS');
    const { violation } = await exploreInThread(mutant.scenario, mutant);
    expect(violation.message).toMatch(mutant.breaks);
    expect(violation.trace).toMatch(/cancels A: stops before writing slot 0.*slot 0 = claimed by 0/s);
    expect(violation.trace.split('\n').length).toBeLessThan(20);
  });
});
