/** Explores in a thread of its own, on a bundle of the source in which a fault may have been planted. */
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { build } from 'esbuild';
import { editOf, type Fault } from '../mutants/fault.js';
import { editing } from '../simulator/build/bundle.js';
import type { AnyScenario } from './actors/programs.js';
import type { Report } from './report.js';

/** A `hunt` tries the simplest runs first, which is quicker where a violation is expected. */
export async function exploreInThread(
  scenario: AnyScenario,
  fault?: Fault,
  how = fault ? 'hunt' : 'explore',
): Promise<Report> {
  const { outputFiles } = await build({
    stdin: {
      contents: `
        import { parentPort, workerData } from 'node:worker_threads';
        import { ${how} as run } from './report.js';
        parentPort.postMessage(run(workerData));`,
      resolveDir: fileURLToPath(new URL('.', import.meta.url)),
    },
    bundle: true,
    write: false,
    platform: 'node',
    logLevel: 'silent',
    plugins: fault ? [editing(editOf(fault))] : [],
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
