import type { Pool } from 'skua';
import type * as tasks from './tasks.js';

const RUN_LENGTH = 131_072;

export function sharedNumbers(length: number): Float64Array {
  return new Float64Array(new SharedArrayBuffer(length * Float64Array.BYTES_PER_ELEMENT));
}

/**
 * Returns the numbers of `input` in order. `input` lies in shared memory, holds no NaN, and is left as it is.
 *
 * Shared memory is not rolled back after a crash, and an attempt that was given up may still be writing. So each pass
 * only reads the one before it, and writes to a buffer of its own: whoever writes an element, and however often,
 * writes the same value. Swapping two buffers back and forth would save memory, and lose that.
 */
export async function mergeSort(pool: Pool<typeof tasks>, input: Float64Array): Promise<Float64Array> {
  const { length } = input;
  const clamp = (index: number): number => Math.min(index, length);
  const startsEvery = (step: number): number[] => Array.from({ length: Math.ceil(length / step) }, (_, n) => n * step);

  let target = sharedNumbers(length);
  const runs = startsEvery(RUN_LENGTH).map((start) => ({
    source: input,
    target,
    start,
    end: clamp(start + RUN_LENGTH),
  }));
  await pool.map('sortRun', runs);

  for (let width = RUN_LENGTH; width < length; width *= 2) {
    const source = target;
    target = sharedNumbers(length);
    const merges = startsEvery(2 * width).map((at): tasks.Merge => {
      const middle = clamp(at + width);
      return { source, target, left: [at, middle], right: [middle, clamp(middle + width)], at };
    });
    await pool.map('merge', merges);
  }
  return target;
}
