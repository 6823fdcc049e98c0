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

export interface Doom {
  id: number;
  fatalAttempts: number;
  by: 'exit' | 'uncaught error';
}

/** Ends its thread on the first `fatalAttempts` attempts. The peers pass no context, and make one attempt. */
export async function crash({ id, fatalAttempts, by }: Doom, ctx?: { attempt: number }): Promise<number> {
  if ((ctx?.attempt ?? 1) > fatalAttempts) return id;
  if (by === 'exit') process.exit(1);
  return new Promise(() => {
    setImmediate(() => {
      throw new Error('a bug in a callback');
    });
  });
}
