import type { TaskContext } from 'skua';

/** Counts the primes below `limit` the slow way, as a stand-in for rendering a page or resizing a photo. */
export function countPrimes(limit: number, ctx: TaskContext): number {
  let count = 0;
  for (let candidate = 2; candidate < limit; candidate++) {
    // A task that stops by itself keeps its thread. One that does not is terminated after `graceMs`.
    if (candidate % 1024 === 0 && ctx.aborted) throw new Error('nobody is waiting for this count');
    if (isPrime(candidate)) count++;
  }
  return count;
}

function isPrime(candidate: number): boolean {
  for (let divisor = 2; divisor * divisor <= candidate; divisor++) {
    if (candidate % divisor === 0) return false;
  }
  return true;
}
