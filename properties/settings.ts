import fc from 'fast-check';

const DEFAULT_SEED = 1;

function integerFromEnvironment(name: string, fallback: number): number {
  const text = process.env[name]?.trim();
  if (!text) return fallback;
  if (!/^-?\d+$/.test(text)) throw new Error(`${name} must be a whole number, not "${text}"`);
  return Number(text);
}

/**
 * The parameters for `fc.assert`. `SKUA_SEED`, `SKUA_RUNS` and `SKUA_PATH` override the defaults, and a failure prints
 * the command that replays it.
 */
export function propertySettings<Values>(
  defaultRuns: number,
  replayCommand = (seed: number, runs: number): string => `npm run properties -- --seed ${seed} --runs ${runs}`,
): fc.Parameters<Values> {
  const seed = integerFromEnvironment('SKUA_SEED', DEFAULT_SEED);
  const numRuns = integerFromEnvironment('SKUA_RUNS', defaultRuns);
  if (numRuns < 1) throw new Error(`SKUA_RUNS must be at least 1, not ${numRuns}`);
  const path = process.env.SKUA_PATH?.trim();
  return {
    seed,
    numRuns,
    ...(path ? { path } : {}),
    // Unlike `asyncReporter`, this one serves synchronous and asynchronous properties alike.
    reporter(details) {
      if (!details.failed) return;
      const replay = replayCommand(seed, numRuns);
      throw new Error(`${fc.defaultReportMessage(details)}\n\nReplay: ${replay}`, { cause: details.errorInstance });
    },
  };
}
