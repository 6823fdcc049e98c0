import { createPool } from 'skua';
import type { PoolExtension } from '../../src/pool/extension.js';
import { ProgressBar } from '../../src/toolkit/terminal.js';
import type { Result } from './audit.js';
import { compress, type Outcome, type Part } from './tasks.js';

/** A worker is killed each time the run gets this far. */
const KILL_AT = [0.2, 0.4, 0.6, 0.8];
/** A lost item never settles, so the run gives up after this long without a result, and counts what is missing. */
const PATIENCE_MS = 30_000;
/** Opening a file costs about as much as compressing this many bytes. */
const BYTES_PER_OPEN = 2048;
const IN_FLIGHT_PER_THREAD = 256;

/** Returns a function to call for each finished part, which moves a progress bar and returns the share done. */
function trackProgress(parts: Part[], bar: ProgressBar): (part: Part, label: string) => number {
  const total = parts.reduce((sum, part) => sum + part.length + BYTES_PER_OPEN, 0);
  let done = 0;
  return (part, label) => {
    done += part.length + BYTES_PER_OPEN;
    bar.update(done / total, label);
    return done / total;
  };
}

export function runSerially(parts: Part[]): { outcomes: Outcome[]; ms: number } {
  const bar = new ProgressBar();
  const finished = trackProgress(parts, bar);
  const start = performance.now();
  const outcomes = parts.map((part) => {
    const { outcome } = compress(part);
    finished(part, 'serial');
    return outcome;
  });
  bar.clear();
  return { outcomes, ms: performance.now() - start };
}

export interface PoolRun {
  results: (Result | undefined)[];
  errors: unknown[];
  /** For each item, the acks that the pool accepted. */
  acks: Map<number, number>;
  threads: number;
  kills: number;
  redeliveries: number;
  ms: number;
}

export async function runWithKills(parts: Part[]): Promise<PoolRun> {
  const pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.js', import.meta.url), {
    // Enough that even an item that is hit by every kill gets through.
    maxAttempts: KILL_AT.length + 1,
  });
  await pool.started();
  const threads = pool.stats().workers.length;
  const run: PoolRun = { results: [], errors: [], acks: new Map(), threads, kills: 0, redeliveries: 0, ms: 0 };
  pool.on('redelivery', () => run.redeliveries++);
  pool.on('workerExit', ({ reason }) => {
    if (reason === 'killed') run.kills++;
  });
  // The pool's internal hook. Only an audit needs it: programs see each item settle once, through its promise.
  (Reflect.get(pool, Symbol.for('skua.extension')) as PoolExtension).observe({
    acked(itemId, _attempt, accepted) {
      if (accepted) run.acks.set(itemId, (run.acks.get(itemId) ?? 0) + 1);
    },
  });

  const bar = new ProgressBar();
  const finished = trackProgress(parts, bar);
  const watchdog = setTimeout(() => pool.destroy(), PATIENCE_MS);
  let killsOrdered = 0;
  const submit = async (index: number): Promise<void> => {
    const part = parts[index];
    run.results[index] = await pool.run('compress', part);
    watchdog.refresh();
    const share = finished(part, `skua: ${run.kills} killed, ${run.redeliveries} redelivered`);
    if (share >= KILL_AT[killsOrdered]) void pool.killWorker(killsOrdered++ % threads);
  };

  const start = performance.now();
  let next = 0;
  const feed = async (): Promise<void> => {
    while (next < parts.length) await submit(next++).catch((error) => run.errors.push(error));
  };
  await Promise.all(Array.from({ length: threads * IN_FLIGHT_PER_THREAD }, feed));
  run.ms = performance.now() - start;
  await pool.close();
  clearTimeout(watchdog);
  bar.clear();
  return run;
}
