/** Writes durations and long texts briefly. The dashboard's page bundles this file, so it uses nothing of Node's. */

const UNITS: readonly [name: string, ms: number][] = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
  ['ms', 1],
];

/** A time from microseconds to days, at a glance: `40 µs`, `2.5 s`, `17 min`, `3 d`. */
export function formatSpan(ms: number): string {
  const [unit, size] = UNITS.find(([, least]) => ms >= least) ?? ['µs', 0.001];
  const amount = Math.max(0, ms) / size;
  return `${amount < 10 ? Number(amount.toFixed(1)) : Math.floor(amount)} ${unit}`;
}

/** The text, or its start and an ellipsis. */
export function shorten(text: string, most: number): string {
  // A slice would keep the whole of a long text alive.
  return text.length <= most ? text : [...text.slice(0, most - 1).toWellFormed(), '…'].join('');
}
