// The tasks that every contender runs. Nothing is imported, so that no pool's start or memory pays for another's.

export function noop(): void {}

export function echo(value: unknown): unknown {
  return value;
}

/**
 * A fixed amount of arithmetic. Spinning on the clock instead would count time off the core as work.
 *
 * It must cost the same in every tier of V8, so it has only shifts: `Math.imul` is several times slower in Node 24's
 * middle tier. No operation follows the loop, where Node 24 would deoptimise on every call after a long first one.
 */
export function compute(steps: number): number {
  let state = 1;
  for (let step = 0; step < steps; step++) state = (state << 5) ^ (state >> 7) ^ step;
  return state;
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
