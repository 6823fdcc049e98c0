// DBOS with its default settings, on the same database. It exports no telemetry, and this version has no admin server.
import { DBOS } from '@dbos-inc/dbos-sdk';
import { type Chains, type ChainsOptions, measureChains } from './chains.js';
import type { Site } from './site.js';
import { increment } from './tasks.js';

/** Its steps run on the thread of the workflow, which spares it the trip to a pool. */
const chain = DBOS.registerWorkflow(
  async (steps: number): Promise<number> => {
    let count = 0;
    for (let step = 0; step < steps; step++) count = await DBOS.runStep(async () => increment(count), { name: 'step' });
    return count;
  },
  { name: 'chain' },
);

export function dbosChains(site: Site, options: ChainsOptions): Promise<Chains> {
  return site.withSchema(async (schema) => {
    DBOS.setConfig({
      name: 'bench',
      systemDatabaseUrl: site.url,
      systemDatabaseSchemaName: schema,
      enableOTLP: false,
      tracingEnabled: false,
      logLevel: 'error',
    });
    await DBOS.launch();
    try {
      return await measureChains(site, options, chain);
    } finally {
      await DBOS.shutdown();
    }
  });
}
