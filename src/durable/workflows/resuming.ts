/** Gives each parked instance one turn with this process's code, which may be the deploy that mends it. */
import { BackgroundLoop } from '../engine/background-loop.js';
import type { Engine } from '../engine/engine.js';

const RUNS_PER_CALL = 500;

export function startResuming(engine: Engine): BackgroundLoop {
  const { gateway, catalogue } = engine;
  let after: string | undefined;
  return new BackgroundLoop(engine, async () => {
    const query = { kinds: ['workflow'], state: 'parked', order: 'oldest', limit: RUNS_PER_CALL, after } as const;
    const parked = await gateway.call((store) => store.list(query));
    const known = parked.filter(({ name }) => catalogue.workflows.has(name));
    await Promise.all(known.map(({ id }) => gateway.call((store) => store.post(id, []))));
    after = parked.at(-1)?.id;
    return parked.length === RUNS_PER_CALL ? 0 : undefined;
  });
}
