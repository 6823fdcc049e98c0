/** Stands in for `src/platform/cores.ts`. */
import { machine } from '../machine/machine.js';

export * from '../../../src/platform/cores.js';

export function usableCores(): number {
  return machine.hardware.cores;
}
