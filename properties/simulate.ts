/** `npm run simulate`: plays generated scenarios on the real pool in virtual time, and tells the first that fails. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { parseArguments, parseInteger, UsageError } from '../src/toolkit/command.js';
import { buildSimulator } from './simulator/build/bundle.js';
import { explain, findFailure, type Runs } from './simulator/campaign.js';

const USAGE = `Usage: npm run simulate -- [--seed S] [--runs N] [--from R] [--jobs J]

  --seed S   decides every run (default 1)
  --runs N   how many runs (default 1000)
  --from R   the number of the first run (default 0)
  --jobs J   how many processes share the runs (default 1)`;
const RUNS_BETWEEN_REPORTS = 10_000;

async function simulate({ seed, from, runs }: Runs): Promise<boolean> {
  const simulator = await buildSimulator();
  // Each copy of the pool's modules takes V8 thousands of runs to optimise.
  const play = simulator();
  const counts: Record<string, number> = {};
  for (let done = 0; done < runs; ) {
    const stretch = { seed, from: from + done, runs: Math.min(RUNS_BETWEEN_REPORTS, runs - done) };
    const failure = await findFailure(play, stretch, counts);
    if (failure !== undefined) {
      console.log(explain(simulator, seed, failure));
      return false;
    }
    done += stretch.runs;
    const { user, system } = process.cpuUsage();
    const rate = Math.round((done * 1e6) / (user + system));
    console.log(
      `Runs ${from} to ${from + done - 1} of seed ${seed} keep every promise (${rate} for each second of CPU).`,
    );
  }
  for (const what of Object.keys(counts).sort())
    console.log(`${counts[what].toLocaleString('en').padStart(12)} ${what}`);
  return true;
}

async function share({ seed, from, runs }: Runs, jobs: number): Promise<boolean> {
  const edge = (job: number): number => from + Math.floor((runs * job) / jobs);
  const exits = Array.from({ length: jobs }, (_, job) =>
    once(
      fork(process.argv[1], [`--seed=${seed}`, `--from=${edge(job)}`, `--runs=${edge(job + 1) - edge(job)}`]),
      'exit',
    ),
  );
  return (await Promise.all(exits)).every(([code]) => code === 0);
}

try {
  const text = (fallback: string) => ({ type: 'string', default: fallback }) as const;
  const { values, positionals } = parseArguments(process.argv.slice(2), {
    ...{ seed: text('1'), runs: text('1000'), from: text('0'), jobs: text('1') },
    help: { type: 'boolean', short: 'h' },
  });
  if (positionals.length > 0) throw new UsageError(`"${positionals[0]}" is not an option.`);
  const whole = (name: 'seed' | 'runs' | 'from', least: number): number =>
    parseInteger(`--${name}`, values[name].replace(/(?<=\d)[_,](?=\d{3})/g, ''), least, Number.MAX_SAFE_INTEGER);
  const runs = { seed: whole('seed', 0), from: whole('from', 0), runs: whole('runs', 1) };
  const jobs = Math.min(parseInteger('--jobs', values.jobs, 1, 256), runs.runs);
  if (values.help) console.log(USAGE);
  else if (!(await (jobs === 1 ? simulate(runs) : share(runs, jobs)))) process.exitCode = 1;
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  console.error(`${error.message}\n\n${USAGE}`);
  process.exitCode = 2;
}
