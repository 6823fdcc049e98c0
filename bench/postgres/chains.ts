// Workflows in which each step takes the result of the one before, measured in the same way for every contender.
import type { Cost, Site } from './site.js';

export interface ChainsOptions {
  /** The length of the chain that runs alone. */
  steps: number;
  /** How many short chains run at once. */
  instances: number;
}

/** The costs are for each step, from the start of a workflow to its result. */
export interface Chains {
  alone: Cost;
  together: Cost;
}

const SHORT_CHAIN = 5;

/** `run` starts a workflow that counts its steps, and gives its result. */
export async function measureChains(
  site: Site,
  { steps, instances }: ChainsOptions,
  run: (steps: number) => Promise<number>,
): Promise<Chains> {
  async function checked(length: number): Promise<void> {
    const counted = await run(length);
    if (counted !== length) throw new Error(`A chain of ${length} steps counted ${counted}`);
  }
  // This warms up the code and the connections.
  await checked(steps);
  return {
    alone: await site.measure(steps, () => checked(steps)),
    together: await site.measure(instances * SHORT_CHAIN, () =>
      Promise.all(Array.from({ length: instances }, () => checked(SHORT_CHAIN))),
    ),
  };
}
