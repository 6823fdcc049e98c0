/** Faults that lie between the protocol and the pool, each with the check of the simulator that must catch it. */
import { type Fault, type Replacements, replacing } from './fault.js';

export interface PoolMutant extends Fault {
  breaks: RegExp;
}

function mutant(name: string, file: string, breaks: RegExp, ...replacements: Replacements): PoolMutant {
  return { ...replacing(name, `src/${file}`, replacements), breaks };
}

export const POOL_MUTANTS: PoolMutant[] = [
  mutant('a termination whatever doom says', 'pool/dispatch/fences.ts', /is healthy/, [
    'if (!slotTable.doom(slot)) return;',
    'slotTable.doom(slot);',
  ]),
  mutant('no reply to a cancelled fetch', 'pool/dispatch/port-inputs.ts', /is healthy/, [
    "thread.post({ type: 'input', slot, id: item.id, payload: undefined });",
    '',
  ]),
  mutant('a grace that begins before the input is sent', 'pool/dispatch/fences.ts', /is healthy/, [
    'if (!awaitsInput) fenced.grace',
    'fenced.grace',
  ]),
  mutant(
    'handles posted to a thread that has already started',
    'pool/group.ts',
    /without cause|is wrong|is said to have thrown/,
    ['handles: pool.handles.announcements(),', 'handles: [],'],
    [
      'extension.onWorker?.(',
      'for (const message of pool.handles.announcements()) thread.post(message);\nextension.onWorker?.(',
    ],
  ),
];
