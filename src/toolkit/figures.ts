/** Sums up measurements, and writes them as people read them. */

const THREE_DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3, notation: 'compact' });

/** A measurement to three digits, which is all that one is good for: `0.0123`, `456`, `78.9k`, `1.23M`. */
export function formatNumber(value: number): string {
  return COMPACT.format(value).replace('K', 'k');
}

/** A time in the unit that suits it. */
export function formatDuration(ms: number): string {
  const size = Math.abs(Number(ms.toPrecision(3)));
  if (size >= 1000) return `${THREE_DIGITS.format(ms / 1000)} s`;
  if (size >= 1) return `${THREE_DIGITS.format(ms)} ms`;
  if (size >= 0.001 || size === 0) return `${THREE_DIGITS.format(ms * 1000)} µs`;
  return `${THREE_DIGITS.format(ms * 1e6)} ns`;
}

/** `1 thread`, `2 threads`, `30,000 files`. */
export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/** The value that `share` of the samples do not exceed, interpolated between its neighbours. */
export function quantile(samples: readonly number[], share: number): number {
  const sorted = Float64Array.from(samples).sort();
  const position = (sorted.length - 1) * share;
  const below = sorted[Math.floor(position)];
  return below + (sorted[Math.ceil(position)] - below) * (position % 1);
}
