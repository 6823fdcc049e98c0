export function noop(): void {}

export function increment(count: number): number {
  return count + 1;
}

/** A fixed amount of arithmetic, so that threads that share a core cannot look faster than they are. */
export function burn(rounds: number): number {
  let state = 1;
  for (let round = 0; round < rounds; round++) state = (Math.imul(state, 1664525) + 1013904223) ^ (state >>> 15);
  return state;
}

/** When the task began, by a clock that all threads share. */
export function startedAt(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
