export function noop() {}

/** Arithmetic, and not a wait for the clock, so that time in which the thread has no core is not counted as work. */
export function compute(rounds) {
  let hash = 1;
  for (let round = 0; round < rounds; round++) hash = Math.imul(hash, 0x01000193) ^ round;
  return hash;
}

export function increment(number) {
  return number + 1;
}
