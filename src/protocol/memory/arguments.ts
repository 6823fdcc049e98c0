/** Turns the arguments of a call through `pool.tasks` into one input and the bits of its format, and back. */
import { ARGUMENTS, PAIR } from './format.js';

/** Two integers of 26 bits make one that a float holds exactly. */
const SPAN = 2 ** 26;
const OFFSET = SPAN / 2;

const isSmall = (value: unknown): boolean =>
  typeof value === 'number' && Object.is(value | 0, value) && value >= -OFFSET && value < OFFSET;

export function formatOf(list: readonly unknown[]): number {
  return list.length === 2 && isSmall(list[0]) && isSmall(list[1]) ? ARGUMENTS | PAIR : ARGUMENTS;
}

/** No argument, one alone and a pair need no array. A number fits in its slot, which about halves the cost of a call. */
export function inputOf(list: readonly unknown[], format: number): unknown {
  if ((format & PAIR) !== 0) return ((list[0] as number) + OFFSET) * SPAN + (list[1] as number) + OFFSET;
  if (list.length === 0) return undefined;
  return list.length === 1 && list[0] !== undefined && !Array.isArray(list[0]) ? list[0] : list;
}

export function argumentsOf(input: unknown, format: number): unknown[] {
  if ((format & PAIR) !== 0) {
    const high = Math.floor((input as number) / SPAN);
    return [(high - OFFSET) | 0, ((input as number) - high * SPAN - OFFSET) | 0];
  }
  if (input === undefined) return [];
  return Array.isArray(input) ? input : [input];
}
