/** Warns when one of V8's flags, which hold for the whole process, makes a thread's `resourceLimits` count for nothing. */
import type { ResourceLimits } from 'node:worker_threads';
import { warn } from '../items/callbacks.js';

const OVERRIDES = [
  ['maxOldGenerationSizeMb', /--max[-_](old[-_]space|heap)[-_]size[\w-]*/],
  ['maxYoungGenerationSizeMb', /--max[-_]semi[-_]space[-_]size/],
] as const;

/** The flags cannot change, so one warning of each serves every pool. */
const warnedOf = new Set<string>();

export function warnOfHeapFlags(limits: ResourceLimits | undefined): void {
  for (const [limit, pattern] of OVERRIDES) {
    if (limits?.[limit] === undefined || warnedOf.has(limit)) continue;
    const flag = pattern.exec(`${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS}`)?.[0];
    if (flag === undefined) continue;
    warnedOf.add(limit);
    warn(`resourceLimits.${limit} has no effect, because Node runs with ${flag}, which holds for every thread`);
  }
}
