/** Counts times in buckets, and defines the buckets' bounds. */

/** Upper bounds in seconds for times in a pool, where a task may take a microsecond or minutes. */
export const POOL_BOUNDS = [
  0.00001, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30,
  60, 300,
];

/** Upper bounds in seconds for times in a store, where a workflow may take days. */
export const STORE_BOUNDS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 900, 3600, 21_600, 86_400, 604_800];

/** Weighted counts of values by upper bound. */
export class Histogram {
  readonly bounds: readonly number[];
  /** One for each bound, and one for what is past the last. Not cumulative. */
  readonly counts: Float64Array;
  count = 0;
  sum = 0;

  constructor(bounds: readonly number[]) {
    this.bounds = bounds;
    this.counts = new Float64Array(bounds.length + 1);
  }

  add(value: number, weight = 1): void {
    let bucket = 0;
    while (bucket < this.bounds.length && value > this.bounds[bucket]) bucket++;
    this.counts[bucket] += weight;
    this.count += weight;
    this.sum += value * weight;
  }

  /** The value that `share` of the weight does not exceed, interpolated within its bucket. */
  quantile(share: number): number | undefined {
    if (this.count === 0) return undefined;
    let wanted = share * this.count;
    for (const [bucket, upper] of this.bounds.entries()) {
      const count = this.counts[bucket];
      const lower = this.bounds[bucket - 1] ?? 0;
      if (count > 0 && wanted <= count) return lower + ((upper - lower) * wanted) / count;
      wanted -= count;
    }
    return this.bounds.at(-1);
  }
}
