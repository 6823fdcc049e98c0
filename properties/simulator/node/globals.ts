/** The globals that the bundle gets in place of Node's. */
import { record } from '../checks/record.js';
import { simulatedAtomics } from '../machine/atomics.js';
import { SimulatedAbortController } from './emitter.js';
import { SimulatedPromise } from './promise.js';

const simulatedProcess: NodeJS.Process = Object.create(globalThis.process, {
  emitWarning: { value: (warning: Error) => record.warned(warning) },
});

/** A real one would act at times that no seed decides, and keep each run in memory until a full collection. */
class IdleFinalizationRegistry {
  register(): void {}
  unregister(): void {}
}

export {
  IdleFinalizationRegistry as FinalizationRegistry,
  SimulatedAbortController as AbortController,
  SimulatedPromise as Promise,
  simulatedAtomics as Atomics,
  simulatedProcess as process,
};
