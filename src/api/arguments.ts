/** Turns the arguments of a call through `pool.tasks` into one input, and back. */

/** No argument, or one alone, needs no array, so that a number or a boolean still fits in its slot. */
export function inputOf(list: readonly unknown[]): unknown {
  if (list.length === 0) return undefined;
  return list.length === 1 && list[0] !== undefined && !Array.isArray(list[0]) ? list[0] : list;
}

export function argumentsOf(input: unknown): unknown[] {
  if (input === undefined) return [];
  return Array.isArray(input) ? input : [input];
}
