/** `npm run properties -- [--seed S] [--runs N] [--path P] [files]`: replays or deepens the properties. */
import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { parseArgs } from 'node:util';

const USAGE = `Usage: npm run properties -- [--seed S] [--runs N] [--path P] [file…]

  --seed S   the seed that a failure printed, or "random" (default 1)
  --runs N   runs of each property (default: each has its own)
  --path P   go straight to the counter-example at this path; name its file too
  file…      only the test files whose paths contain these words (default: properties/)`;

/** A deep run may take hours. */
const LONGEST_TEST_MS = 2 ** 31 - 1;

function refuse(problem: string): never {
  console.error(`${problem}\n\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const text = { type: 'string' } as const;
  // `parseArgs` would take a negative seed for an option.
  const args = process.argv
    .slice(2)
    .join('\0')
    .replace(/--seed\0(?=-\d)/, '--seed=')
    .split('\0')
    .filter(Boolean);
  try {
    const options = { seed: text, runs: text, path: text, help: { type: 'boolean', short: 'h' } } as const;
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    return refuse((error as Error).message);
  }
}

const { values, positionals } = readArguments();
if (values.help) {
  console.log(USAGE);
  process.exit(0);
}
const seed = values.seed === 'random' ? String(Math.floor(Math.random() * 2 ** 31)) : values.seed;
const runs = values.runs?.replace(/(?<=\d)[_,](?=\d{3})/g, '');
if (seed !== undefined && !/^-?\d+$/.test(seed)) refuse(`--seed must be a whole number or "random", not "${seed}".`);
if (runs !== undefined && !/^[1-9]\d*$/.test(runs)) refuse(`--runs must be a whole number from 1 up, not "${runs}".`);
if (values.path !== undefined && !/^\d+(:\d+)*$/.test(values.path))
  refuse(`--path must look like 12:3:0, not "${values.path}".`);
if (values.seed === 'random') console.log(`Seed ${seed}`);

const { SKUA_SEED, SKUA_RUNS, SKUA_PATH } = process.env;
const { status } = spawnSync(
  process.execPath,
  [
    createRequire(import.meta.url).resolve('vitest/vitest.mjs'),
    'run',
    `--testTimeout=${LONGEST_TEST_MS}`,
    ...(positionals.length > 0 ? positionals : ['properties/']),
  ],
  {
    stdio: 'inherit',
    env: {
      ...process.env,
      SKUA_SEED: seed ?? SKUA_SEED,
      SKUA_RUNS: runs ?? SKUA_RUNS,
      SKUA_PATH: values.path ?? SKUA_PATH,
    },
  },
);
process.exitCode = status ?? 1;
