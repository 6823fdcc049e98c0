import type { Range, TaskContext } from 'skua';
import { compute } from './common.js';

export { echo, noop } from './common.js';

export function add(left: number, right: number): number {
  return left + right;
}

export function plainFib(n: number): number {
  return n < 2 ? n : plainFib(n - 1) + plainFib(n - 2);
}

/** Forks at every level, with no cut-off: nearly all of its time is the cost of `fork` and `join`. */
export function fib(n: number, ctx: TaskContext): number {
  if (n < 2) return n;
  const child = ctx.fork('fib', n - 1);
  return fib(n - 2, ctx) + child.join();
}

/** The indices from `heavyStart` up to `heavyEnd` cost `heavySteps` each, and the others `lightSteps`. */
export interface Skew {
  heavyStart: number;
  heavyEnd: number;
  heavySteps: number;
  lightSteps: number;
}

export function skewedSum({ start, end, input }: Range<Skew>): number {
  let sum = 0;
  for (let index = start; index < end; index++) {
    sum += compute(index >= input.heavyStart && index < input.heavyEnd ? input.heavySteps : input.lightSteps);
  }
  return sum;
}

/** Dies on its first attempt, and says when its second began, on the clock that all threads share. */
export function restartedAt(_input: undefined, ctx: TaskContext): bigint {
  if (ctx.attempt === 1) process.exit(1);
  return process.hrtime.bigint();
}

export const GATE = { open: 0, arrived: 1, words: 2 };

/** Holds its thread until the main thread opens the gate. */
export function waitAtGate(gate: Int32Array): void {
  Atomics.add(gate, GATE.arrived, 1);
  Atomics.wait(gate, GATE.open, 0);
}

/** Raises a shared word `count` times, as fast as its cache line allows. */
export function raise({ word, count }: { word: Int32Array; count: number }): void {
  for (let step = 0; step < count; step++) Atomics.add(word, 0, 1);
}
