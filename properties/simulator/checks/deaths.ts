/** Counts what was in flight on the threads that died, to show that each feature does meet a death. */
import { isTransfer } from './payloads.js';
import { type Call, record, type WorkerRecord } from './record.js';

const FEATURES: Record<string, (call: Call) => boolean> = {
  'a shared value': ({ plan }) => plan.input === 'shared',
  'a shared view': ({ plan }) => plan.input === 'view',
  'a transfer': ({ plan }) => isTransfer(plan.input),
  'a sticky broadcast': ({ name }) => name === 'configure',
  'a generator': ({ plan }) => plan.method === 'iterate',
  'a host call': ({ plan }) => plan.host !== undefined,
  'a fork': ({ plan }) => plan.children > 0,
};

export function countDeath({ claims, guests }: WorkerRecord): void {
  const calls = claims.flatMap(({ call, ackedAt }) => (ackedAt === Infinity ? call : []));
  for (const [feature, isIn] of Object.entries(FEATURES)) if (calls.some(isIn)) record.count(`deaths in ${feature}`);
  if (guests > 0) record.count('deaths in a stolen child');
}
