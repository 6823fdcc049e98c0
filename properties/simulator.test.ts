import { expect, test } from 'vitest';
import { buildSimulator } from './simulator/build/bundle.js';
import { explain, findFailure, scenarioOf } from './simulator/campaign.js';

const seed = Math.abs(Number(process.env.SKUA_SEED || 1));
const simulator = await buildSimulator();

test('the pool keeps every promise in simulated runs', async () => {
  const counts = {};
  const failure = await findFailure(simulator(), { seed, from: 0, runs: 100 }, counts);
  if (failure) expect.fail(`\n${explain(simulator, seed, failure)}`);
  const events = ['results', 'kills', 'stalls', 'redeliveries', 'dead letters', 'reactions', 'inputs by port'];
  const features = ['shared value', 'shared view', 'transfer', 'generator', 'host call', 'fork'];
  for (const what of [...events, 'sticky broadcasts', ...features.map((feature) => `deaths in a ${feature}`)]) {
    expect(counts[what], what).toBeGreaterThan(0);
  }
});

test('a run replays exactly, whatever was played before it', () => {
  const runs = [0, 1, 2, 3, 4, 5];
  const [forwards, backwards] = [simulator(), simulator()];
  const stories = runs.map((run) => forwards(scenarioOf(1, run)).story);
  expect(runs.toReversed().map((run) => backwards(scenarioOf(1, run)).story)).toEqual(stories.toReversed());
  expect(stories.flat().length).toBeGreaterThan(100);
});
