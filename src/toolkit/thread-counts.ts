/** Chooses the numbers of threads at which a benchmark measures. */
import { parseInteger, splitList, UsageError } from './command.js';

export const MAX_THREADS = 256;

/** The counts, once each and rising. 1 is always among them, since it is what a speed-up is measured against. */
const withBaseline = (counts: number[]): number[] => [...new Set([1, ...counts])].sort((a, b) => a - b);

/** The powers of two below `cores`, then `cores`, and twice that. */
export function defaultThreadCounts(cores: number): number[] {
  const counts = [cores, cores * 2];
  for (let count = 2; count < cores; count *= 2) counts.push(count);
  return withBaseline(counts.map((count) => Math.min(count, MAX_THREADS)));
}

/** Reads the value of `--threads`: counts and ranges, such as `1,2,4` or `1-4,8`. */
export function parseThreadCounts(list: string): number[] {
  const parse = (count: string): number => parseInteger('--threads', count, 1, MAX_THREADS);
  const counts = splitList(list).flatMap((entry) => {
    const range = /^(\d+)(?:-|\.\.)(\d+)$/.exec(entry);
    if (!range) return [parse(entry)];
    const [low, high] = [parse(range[1]), parse(range[2])].sort((a, b) => a - b);
    return Array.from({ length: high - low + 1 }, (_, offset) => low + offset);
  });
  if (counts.length === 0) throw new UsageError('--threads needs a list of counts, such as 1,2,4.');
  return withBaseline(counts);
}
