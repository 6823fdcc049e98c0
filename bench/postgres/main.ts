// `npm run bench:postgres`: skua/postgres beside bare pg-boss and DBOS, on one database. docs/performance.md gives the method.
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg } from 'node:os';
import { parseArgs } from 'node:util';
import { createPool, type Pool } from 'skua';
import { formatCount } from '../../src/toolkit/figures.js';
import { formatTable } from '../../src/toolkit/terminal.js';
import { ROOT } from '../compile.js';
import { writeStoreDocs } from '../report/docs.js';
import { bareBacklog } from './bare.js';
import { dbosChains } from './dbos.js';
import { type Figures, type Series, sections, targets } from './report.js';
import { Site } from './site.js';
import { burnBacklog, noopBacklog, skuaChains, type Tasks, trickle } from './skua.js';
import { burn, noop } from './tasks.js';

const USAGE = 'Usage: npm run bench:postgres -- [--write-docs | --smoke]';
const FULL = { rounds: 3, noops: 40_000, burns: 1200, steps: 300, instances: 200, trickled: 150 };
/** Only shows that the benchmark works. */
const SMOKE = { rounds: 1, noops: 200, burns: 10, steps: 5, instances: 10, trickled: 10 };
const BATCH_SIZES = [100, 1000, 5000];
const BURN_MS = 5;

function readFlags(): { 'write-docs'?: boolean; smoke?: boolean } {
  try {
    const { values } = parseArgs({ options: { 'write-docs': { type: 'boolean' }, smoke: { type: 'boolean' } } });
    if (!(values.smoke && values['write-docs'])) return values;
  } catch {
    // The usage says all that the parser's error would.
  }
  console.error(USAGE);
  return process.exit(2);
}

/** The argument with which `burn` takes `BURN_MS` when nothing disturbs it. */
function calibrate(): number {
  const rounds = 1_000_000;
  const times = Array.from({ length: 50 }, () => {
    const start = performance.now();
    burn(rounds);
    return performance.now() - start;
  });
  return Math.round((rounds * BURN_MS) / Math.min(...times));
}

function versionOf(name: string): string {
  return JSON.parse(readFileSync(new URL(`../../node_modules/${name}/package.json`, import.meta.url), 'utf8')).version;
}

async function measure(site: Site, pool: Pool<Tasks>, size: typeof FULL): Promise<Figures> {
  const setting =
    `${formatCount(availableParallelism(), 'core')} of ${cpus()[0]?.model.trim()}, Node ${process.versions.node}, ` +
    `pg-boss ${versionOf('pg-boss')}, DBOS ${versionOf('@dbos-inc/dbos-sdk')}, ` +
    `PostgreSQL ${(await site.value("current_setting('server_version')")).split(' ')[0]} ` +
    `${process.env.DATABASE_URL ? 'at DATABASE_URL' : 'on the same cores'} with fsync ${await site.value("current_setting('fsync')")}, ` +
    `on ${new Date().toISOString().slice(0, 10)}, with a load average of ${loadavg()[0].toFixed(1)} at the start. ` +
    `The median of ${formatCount(size.rounds, 'round')}.`;

  const turns: (() => Promise<unknown>)[] = [];
  function series<Round>(label: string, run: () => Promise<Round>): Series<Round> {
    const rounds: Round[] = [];
    turns.push(async () => rounds.push(await run()));
    return { label, rounds };
  }
  const bareNoops = (loops: number) => (batchSize: number) =>
    series(`pg-boss, batches of ${batchSize.toLocaleString('en-US')}${loops > 1 ? `, ${loops} at once` : ''}`, () =>
      bareBacklog(site, { jobs: size.noops, batchSize, loops, work: noop }),
    );
  const burnRounds = calibrate();
  const figures = {
    setting,
    noop: {
      skua: series('skua', () => noopBacklog(site, pool, size.noops)),
      oneLoop: BATCH_SIZES.map(bareNoops(1)),
      twoLoops: [1000].map(bareNoops(2)),
    },
    burn: {
      skua: series('skua', () => burnBacklog(site, pool, size.burns, burnRounds)),
      bare: series('pg-boss, batches of 100', () =>
        bareBacklog(site, { jobs: size.burns, batchSize: 100, loops: 1, work: () => burn(burnRounds) }),
      ),
    },
    chains: {
      skua: series('skua', () => skuaChains(site, pool, size)),
      dbos: series('DBOS', () => dbosChains(site, size)),
    },
  };

  // Taking turns spreads any drift of the machine over all contenders.
  for (let round = 1; round <= size.rounds; round++) {
    console.error(`Round ${round} of ${size.rounds}`);
    for (const turn of turns) await turn();
  }
  return { ...figures, trickle: await trickle(site, pool, size.trickled) };
}

const flags = readFlags();
const site = await Site.open();
const pool = createPool<Tasks>(new URL('./tasks.ts', import.meta.url));
try {
  await pool.started();
  const figures = await measure(site, pool, flags.smoke ? SMOKE : FULL);
  const { setting } = figures;
  const tables = sections(figures);
  console.log(setting);
  for (const { caption, table } of [targets(figures), ...tables]) {
    console.log(`\n${caption}\n\n${formatTable(table.rows, table.textColumns)}`);
  }
  if (flags['write-docs']) writeStoreDocs(ROOT, 'postgres', { setting, tables });
} finally {
  await pool.destroy();
  await site.close();
}
