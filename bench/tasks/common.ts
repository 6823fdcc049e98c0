// The tasks that every contender runs. Nothing is imported, so that no pool's start or memory pays for another's.

export function noop(): void {}

export function echo(value: unknown): unknown {
  return value;
}

/** A fixed amount of arithmetic. Spinning on the clock instead would count time off the core as work. */
export function compute(steps: number): number {
  let state = 1;
  for (let step = 0; step < steps; step++) state = (Math.imul(state, 1664525) + 1013904223) ^ (state >>> 15);
  return state >> 2;
}

export function double(value: number): number {
  return value * 2;
}

export function doubleAll(values: number[]): number[] {
  return values.map(double);
}

/** Ends its thread on the first `fatalAttempts` attempts. The peers pass no context, and make one attempt. */
export function crash({ id, fatalAttempts }: { id: number; fatalAttempts: number }, ctx?: { attempt: number }): number {
  if ((ctx?.attempt ?? 1) <= fatalAttempts) process.exit(1);
  return id;
}
