/** The program's first argument as a whole number. Ends the program with a message if it is anything else. */
export function integerArgument(name: string, fallback: number, min: number, max: number): number {
  const text = process.argv[2];
  const value = text === undefined ? fallback : Number(text);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  console.error(`The ${name} must be a whole number from ${min} to ${max}, not "${text}".`);
  return process.exit(2);
}

/** Runs `work`, and prints how long it took. */
export async function timed<Result>(label: string, work: () => Result | Promise<Result>): Promise<Result> {
  const start = performance.now();
  const result = await work();
  console.log(`${label.padEnd(28)}${(performance.now() - start).toFixed(0).padStart(6)} ms`);
  return result;
}
