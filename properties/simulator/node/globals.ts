/** The globals that the bundle gets in place of Node's. */
import { record } from '../checks/record.js';
import { simulatedAtomics } from '../machine/atomics.js';
import { SimulatedAbortController } from './emitter.js';
import { SimulatedPromise } from './promise.js';

const simulatedProcess: NodeJS.Process = Object.create(globalThis.process, {
  emitWarning: { value: (warning: Error) => record.warned(warning) },
});

export {
  SimulatedAbortController as AbortController,
  SimulatedPromise as Promise,
  simulatedAtomics as Atomics,
  simulatedProcess as process,
};
