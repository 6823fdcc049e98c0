// Runs real threads under random kills, stalls, heap exhaustion and a blocked main thread, and audits every item.
import { parseArgs } from 'node:util';
import { Storm, type Summary, type Tally } from './storm.js';

const USAGE = `npm run chaos -- [options]
  --seed N          chooses the items and faults (default: random)
  --threads 2,4,16  one run for each pool size (default: 2,4,16)
  --seconds N       the length of each run (default: 10, or no limit with --items or --kills)
  --items N         end a run once it has had this many items…
  --kills N         …and this many kills
  --fault-every N   the mean number of items between two faults (default: 3500)`;

const REPORT_MS = 30_000;

function whole(name: string, text: string, least: number, most = Number.MAX_SAFE_INTEGER): number {
  const value = text.trim() === '' ? Number.NaN : Number(text.replaceAll('_', ''));
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new Error(`--${name} must be a whole number from ${least} to ${most}, not "${text}"`);
}

function readArguments() {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({
    options: {
      seed: text,
      threads: text,
      seconds: text,
      items: text,
      kills: text,
      'fault-every': text,
      help: { type: 'boolean' },
    },
  });
  const hasGoal = (values.items ?? values.kills) !== undefined;
  return {
    help: values.help,
    seed: whole('seed', values.seed ?? String(Math.floor(Math.random() * 2 ** 31)), 0, 2 ** 32 - 1),
    sizes: (values.threads ?? '2,4,16').split(',').map((size) => whole('threads', size, 1, 512)),
    seconds: hasGoal && values.seconds === undefined ? Infinity : whole('seconds', values.seconds ?? '10', 1),
    items: hasGoal ? whole('items', values.items ?? '0', 0) : Infinity,
    kills: whole('kills', values.kills ?? '0', 0),
    faultEvery: whole('fault-every', values['fault-every'] ?? '3500', 100),
  };
}

function counts(figures: object): string {
  return Object.entries(figures)
    .map(([name, count]) => `${name.replace(/[A-Z]/g, ' $&').toLowerCase()} ${count.toLocaleString('en-US')}`)
    .join(', ');
}

function print({ violations, examples, ...figures }: Summary): void {
  for (const line of [counts(figures), counts(violations), ...examples]) console.log(`  ${line}`);
}

async function main({ seed, sizes, seconds, items, kills, faultEvery }: ReturnType<typeof readArguments>) {
  let interrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => {
      interrupted = true;
    });
  }
  for (const threads of sizes) {
    if (interrupted) return;
    console.log(`Seed ${seed}, ${threads} threads`);
    const startedAt = performance.now();
    let reportAt = REPORT_MS;
    const isOver = (tally: Tally): boolean => {
      const elapsedMs = performance.now() - startedAt;
      if (elapsedMs > reportAt) {
        reportAt = elapsedMs + REPORT_MS;
        console.log(`  so far: ${counts({ items: tally.items, kills: tally.kills })}`);
      }
      return interrupted || elapsedMs >= seconds * 1000 || (tally.items >= items && tally.kills >= kills);
    };
    const summary = await new Storm({ seed, threads, faultEvery, isOver }).run();
    print(summary);
    const failed = Object.values(summary.violations).some((count) => count > 0);
    console.log(`  ${failed ? 'FAILED' : 'passed'} in ${Math.round((performance.now() - startedAt) / 1000)} s`);
    if (!failed) continue;
    const plan = `--seed ${seed} --threads ${threads} --fault-every ${faultEvery} --items ${summary.items}`;
    console.log(`The same items and faults again: npm run chaos -- ${plan}`);
    process.exitCode = 1;
  }
}

let settings: ReturnType<typeof readArguments>;
try {
  settings = readArguments();
} catch (error) {
  console.error(`${(error as Error).message}\n\n${USAGE}`);
  process.exit(2);
}
if (settings.help) console.log(USAGE);
else await main(settings);
