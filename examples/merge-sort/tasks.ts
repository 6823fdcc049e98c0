import type { TaskContext } from 'skua';

/** Views on shared memory: they reach a worker without being copied. */
export interface Buffers {
  source: Float64Array;
  target: Float64Array;
}

/** Puts `source[start..end)` into `target[start..end)`, sorted. */
export function sortRun({ source, target, start, end }: Buffers & { start: number; end: number }): void {
  // Sorted in a private copy: a late attempt that sorted in `target` would shuffle what its successor had finished.
  target.set(source.slice(start, end).sort(), start);
}

export interface Merge extends Buffers {
  /** Two sorted stretches of `source`, each as `[start, end)`. */
  left: [number, number];
  right: [number, number];
  /** Where in `target` their merger begins. */
  at: number;
}

/** Below this, splitting a merge gains less than it costs. */
const SERIAL_MERGE = 32_768;

/** Merges two sorted stretches. A large merge splits around a pivot, so that the last pass uses every core too. */
export function merge(job: Merge, ctx: TaskContext<typeof import('./tasks.js')>): void {
  const size = ([start, end]: [number, number]): number => end - start;
  if (size(job.left) + size(job.right) <= SERIAL_MERGE) {
    mergeSerially(job);
    return;
  }
  const [long, short] = size(job.left) >= size(job.right) ? [job.left, job.right] : [job.right, job.left];
  const longCut = (long[0] + long[1]) >>> 1;
  const shortCut = firstNotBelow(job.source, short, job.source[longCut]);
  const upperAt = job.at + (longCut - long[0]) + (shortCut - short[0]);

  const upper = ctx.fork('merge', { ...job, left: [longCut, long[1]], right: [shortCut, short[1]], at: upperAt });
  merge({ ...job, left: [long[0], longCut], right: [short[0], shortCut] }, ctx);
  upper.join();
}

function mergeSerially({ source, target, left: [left, leftEnd], right: [right, rightEnd], at }: Merge): void {
  while (left < leftEnd && right < rightEnd) {
    target[at++] = source[left] <= source[right] ? source[left++] : source[right++];
  }
  target.set(left < leftEnd ? source.subarray(left, leftEnd) : source.subarray(right, rightEnd), at);
}

function firstNotBelow(values: Float64Array, [low, high]: [number, number], pivot: number): number {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] < pivot) low = middle + 1;
    else high = middle;
  }
  return low;
}
