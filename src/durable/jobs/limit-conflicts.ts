/**
 * Reports work that runs under other numbers than its limit asked for. A step, a scheduled run or a retry has no caller
 * to refuse, and failing it would let a deploy that only changes a number undo every open instance.
 */
import type { Settings } from '../records.js';
import type { Claim } from '../store/contract.js';
import { isSameLimit, limitConflict } from '../store/rate.js';

/** Beyond this many, a conflict may be reported a second time. */
const MAX_REMEMBERED = 1000;

export class LimitConflicts {
  readonly #report: (error: unknown) => void;
  readonly #reported = new Set<string>();

  constructor(report: (error: unknown) => void) {
    this.#report = report;
  }

  /** Reports each conflict once, however many runs have it. */
  check({ name, limit: inForce }: Claim, { limit: wanted }: Settings): void {
    if (!inForce || !wanted || isSameLimit(wanted, inForce)) return;
    const error = limitConflict(wanted, inForce, `The task "${name}" runs under the numbers in force.`);
    if (this.#reported.has(error.message)) return;
    if (this.#reported.size === MAX_REMEMBERED) this.#reported.clear();
    this.#reported.add(error.message);
    this.#report(error);
  }
}
