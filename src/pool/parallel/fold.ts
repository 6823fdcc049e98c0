/** Folds the results of a `reduce` in the order of their inputs, whatever order they arrive in. */
import { isThenable } from '../../api/thenable.js';
import { invalidOption } from '../../options/checks.js';

export type Combine = (left: unknown, right: unknown) => unknown;

/** Where one result belongs. They form a list, since a part that is cut smaller needs more places in the middle. */
export interface Place {
  next: Place | undefined;
  /** No value for a part without inputs, or else one. */
  result: [] | [unknown] | undefined;
}

export class Fold {
  /** What has been folded so far, if anything has. */
  result: [] | [unknown];
  /** The places that have not been folded. */
  pending = 0;
  private readonly combine: Combine;
  private folded: Place = { next: undefined, result: [] };
  private last = this.folded;

  constructor(combine: Combine, initial: unknown) {
    this.combine = combine;
    this.result = initial === undefined ? [] : [initial];
  }

  /** A new place just behind one that is still empty, or else behind all. */
  add(before = this.last): Place {
    const place: Place = { next: before.next, result: undefined };
    before.next = place;
    if (before === this.last) this.last = place;
    this.pending++;
    return place;
  }

  /** Throws what `combine` throws. */
  fill(place: Place, result: [] | [unknown]): void {
    place.result = result;
    for (let due = this.folded.next; due?.result !== undefined; due = due.next) {
      const right = due.result;
      due.result = [];
      this.folded = due;
      this.pending--;
      if (right.length === 1)
        this.result = this.result.length === 1 ? [this.combined(this.result[0], right[0])] : right;
    }
  }

  private combined(left: unknown, right: unknown): unknown {
    const { combine } = this;
    const result = combine(left, right);
    if (!isThenable(result)) return result;
    // The refusal is the call's one error, whatever becomes of the promise.
    Promise.resolve(result).catch(() => {});
    throw invalidOption('combine must give its result at once, not a promise. Do async work in the task');
  }
}
