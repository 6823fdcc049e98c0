import { isDeepStrictEqual } from 'node:util';
import type { compress, Outcome, Part } from './tasks.js';

export type Result = ReturnType<typeof compress>;

export interface Audit {
  /** Parts without a result that an accepted ack stands behind. */
  lost: number;
  /** Items for which more than one ack was accepted. */
  doubleAcked: number;
  /** Parts whose result differs from the serial run's. */
  different: Part[];
}

/**
 * Follows each part by identity, so that one loss and one duplicate cannot cancel out. `acks` has the number of acks
 * accepted for each item: counting results would show nothing, since a promise ignores being settled again.
 */
export function audit(
  parts: Part[],
  expected: Outcome[],
  results: (Result | undefined)[],
  acks: Map<number, number>,
): Audit {
  const unclaimed = new Set<number | undefined>(acks.keys());
  return {
    lost: parts.filter((_, index) => !unclaimed.delete(results[index]?.itemId)).length,
    doubleAcked: [...acks.values()].filter((count) => count > 1).length,
    different: parts.filter(
      (_, index) => results[index] && !isDeepStrictEqual(results[index].outcome, expected[index]),
    ),
  };
}
