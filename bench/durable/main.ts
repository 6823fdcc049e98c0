// `npm run bench:durable`: durable work on SQLite. `--write-docs` puts its figures in docs/figures.md, and
// `--quick` only tries the machinery.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, type } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { defaultDriver } from '../../src/durable/store/sqlite/driver.js';
import { formatCount, formatDuration, formatNumber, quantile } from '../../src/toolkit/figures.js';
import { formatTable } from '../../src/toolkit/terminal.js';
import { writeStoreDocs } from '../report/docs.js';

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const flag = { type: 'boolean', default: false } as const;
const { values } = parseArgs({ options: { 'write-docs': flag, quick: flag } });
if (values.quick && values['write-docs']) throw new Error('The figures of --quick are not for the docs.');
const sizes = values.quick
  ? { rounds: 1, jobs: 400, shortJobs: 20, many: 600, rowsMs: 20, steps: 20, flushes: 5, backlog: 20_000 }
  : {
      rounds: 3,
      jobs: 60_000,
      shortJobs: 8000,
      many: 100_000,
      rowsMs: 700,
      steps: 10_000,
      flushes: 2000,
      backlog: 1_000_000,
    };

const driver = defaultDriver();
const load = loadavg()[0];
// Not in the temporary directory, which is often in memory, where a sync costs nothing.
mkdirSync(here('../../.cache'), { recursive: true });
const folder = mkdtempSync(here('../../.cache/durable-'));
let files = 0;

function measure(name: string, size: number, store = join(folder, `${++files}.db`)): Record<string, number> {
  const env = { ...process.env, DRIVER: driver };
  return JSON.parse(
    execFileSync(process.execPath, [here('./measure.mjs'), name, store, `${size}`], { env, encoding: 'utf8' }),
  );
}

const row = (measured: string, figure: string, target = '', met?: boolean) => [
  measured,
  figure,
  target,
  met === undefined ? '' : met ? 'yes' : 'no',
];
const median = (samples: Record<string, number>[], field: string) =>
  quantile(
    samples.map((sample) => sample[field]),
    0.5,
  );

function throughput(): string[][] {
  const rounds = Array.from({ length: sizes.rounds }, () => ({
    rows: measure('rows', sizes.rowsMs).perSecond,
    jobs: measure('jobs', sizes.jobs).perSecond,
  }));
  const [rows, jobs] = [median(rounds, 'rows'), median(rounds, 'jobs')];
  const short = Array.from({ length: sizes.rounds }, () => measure('shortJobs', sizes.shortJobs));
  const ofBarePool = median(short, 'ratio');
  return [
    row('A loop that commits one row at a time', `${formatNumber(rows)}/s`),
    row(
      'No-op jobs, enqueue to stored ack, 4,000 in flight',
      `${formatNumber(jobs)}/s, ${(jobs / rows).toFixed(1)}× the loop`,
      '≥ 15×',
      jobs >= 15 * rows,
    ),
    row('Jobs of 1 ms, against the bare pool', `${ofBarePool.toFixed(2)}×`, '≥ 0.9×', ofBarePool >= 0.9),
  ];
}

function manyJobs(): string[][] {
  const rounds = Array.from({ length: sizes.rounds }, () => measure('many', sizes.many));
  const [ms, addedMb, stallMs] = ['ms', 'addedMb', 'stallMs'].map((field) => median(rounds, field));
  return [
    row(`One enqueueMany of ${formatCount(sizes.many, 'job')} with keys, which run meanwhile`, formatDuration(ms)),
    row('Resident memory that it adds at its peak', `${addedMb.toFixed(0)} MB`, '< 100 MB', addedMb < 100),
    row("The event loop's longest stall", formatDuration(stallMs), '≤ 50 ms', stallMs <= 50),
  ];
}

function longWorkflow(): string[][] {
  const before = measure('flush', sizes.flushes);
  const { shortMs, longMs } = measure('steps', sizes.steps);
  const flushMs = (before.ms + measure('flush', sizes.flushes).ms) / 2;
  const stepMs = longMs / sizes.steps;
  const ratio = longMs / shortMs;
  return [
    row(`A workflow of ${formatCount(sizes.steps / 10, 'step')} in a row`, formatDuration(shortMs)),
    row(
      `One of ${formatCount(sizes.steps, 'step')}`,
      `${formatDuration(longMs)}, ${ratio.toFixed(1)}×`,
      '≤ 12×',
      ratio <= 12,
    ),
    row('A flush: one 4 KB write and its fsync', formatDuration(flushMs)),
    row(
      'A step of that workflow',
      `${formatDuration(stepMs)}, ${(stepMs / flushMs).toFixed(1)} flushes`,
      '≤ 4 flushes',
      stepMs <= 4 * flushMs,
    ),
  ];
}

function largeBacklog(): string[][] {
  const store = join(folder, 'backlog.db');
  measure('fill', sizes.backlog, store);
  const rounds = Array.from({ length: sizes.rounds }, () => measure('open', sizes.backlog, store));
  const [ms, addedMb, totalMb] = ['ms', 'addedMb', 'totalMb'].map((field) => median(rounds, field));
  return [
    row(
      `Opening ${formatCount(sizes.backlog, 'waiting job')}, to the first ack`,
      formatDuration(ms),
      '< 1 s',
      ms < 1000,
    ),
    row('Resident memory that this adds', `${addedMb.toFixed(0)} MB`, '< 100 MB', addedMb < 100),
    row('The whole process then, with its pool', `${totalMb.toFixed(0)} MB`),
  ];
}

try {
  const rows = [
    ['Measured', 'Figure', 'Target', 'Met'],
    ...throughput(),
    ...manyJobs(),
    ...longWorkflow(),
    ...largeBacklog(),
  ];
  const setting =
    `${formatCount(availableParallelism(), 'core')} of ${cpus()[0]?.model.trim()}, ${type()} ${process.arch}, ` +
    `Node ${process.versions.node} with the ${driver} driver, on ${new Date().toISOString().slice(0, 10)}, ` +
    `with a load average of ${load.toFixed(1)} at the start.`;
  console.log(`${setting}\n\n${formatTable(rows, 4)}`);
  if (values['write-docs']) {
    const table = { rows: rows.map((cells) => cells.slice(0, 2)), textColumns: 1 };
    writeStoreDocs(here('../..'), 'durable', { setting, tables: [{ table }] });
  }
} finally {
  rmSync(folder, { recursive: true });
}
