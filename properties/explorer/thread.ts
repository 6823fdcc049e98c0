/** Explores in a thread of its own, on a bundle of the source in which a fault may have been planted. */
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { build, type Plugin } from 'esbuild';
import type { Scenario } from './actors/scenario.js';
import { type Mutant, mutate } from './mutants.js';
import type { Report } from './report.js';

function planting(mutant: Mutant): Plugin {
  const filter = new RegExp(`src/protocol/${mutant.file}$`.replaceAll('/', '[\\\\/]'));
  return {
    name: 'mutant',
    setup: (bundler) =>
      bundler.onLoad({ filter }, async ({ path }) => ({
        contents: mutate(await readFile(path, 'utf8'), mutant),
        loader: 'ts',
      })),
  };
}

export async function exploreInThread(scenario: Scenario, mutant?: Mutant): Promise<Report> {
  const { outputFiles } = await build({
    stdin: {
      contents: `
        import { parentPort, workerData } from 'node:worker_threads';
        import { ${mutant ? 'hunt' : 'explore'} as run } from './report.js';
        parentPort.postMessage(run(workerData));`,
      resolveDir: fileURLToPath(new URL('.', import.meta.url)),
    },
    bundle: true,
    write: false,
    platform: 'node',
    logLevel: 'silent',
    plugins: mutant ? [planting(mutant)] : [],
  });
  const worker = new Worker(outputFiles[0].text, {
    eval: true,
    execArgv: [],
    workerData: scenario,
    resourceLimits: { maxYoungGenerationSizeMb: 96, maxOldGenerationSizeMb: 4096 },
  });
  const [report] = await once(worker, 'message');
  return report;
}
