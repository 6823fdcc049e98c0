// The work that the web processes hand over.

export function countPrimes(limit: number): number {
  const composite = new Uint8Array(limit + 1);
  let primes = 0;
  for (let number = 2; number <= limit; number++) {
    if (composite[number]) continue;
    primes++;
    for (let multiple = number * number; multiple <= limit; multiple += number) composite[multiple] = 1;
  }
  return primes;
}
