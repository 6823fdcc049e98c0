/** Measures the throughput and the latency of one task on a pool of one size. */
import { createPool } from '../../index.js';
import { quantile } from '../../toolkit/figures.js';
import { Slices } from './slices.js';

export interface Workload {
  module: string;
  task: string;
  input: unknown;
  workerData: unknown;
  /** How long each thread count is timed for. */
  durationMs: number;
}

export interface Measurement {
  threads: number;
  tasksPerSecond: number;
  /** How far off the throughput may be, as a share of it. `null` if too few calls finished to tell. */
  noise: number | null;
  /** From `run` to its result, with one call in flight for each thread. */
  latencyP50Ms: number;
  latencyP99Ms: number;
}

/** Enough queued work that a thread does not run dry while the main thread waits for a core. */
const QUEUED_MS_PER_THREAD = 20;
const MAX_QUEUED_PER_THREAD = 512;
const MAX_LATENCY_SAMPLES = 1_000_000;

/** Keeps `callers` calls in flight for `durationMs`, and returns the calls completed per second. */
async function keepBusy(
  call: () => Promise<unknown>,
  callers: number,
  durationMs: number,
  slices?: Slices,
): Promise<number> {
  const start = performance.now();
  let completed = 0;
  const caller = async (): Promise<void> => {
    for (let elapsedMs = 0; elapsedMs < durationMs; completed++) {
      await call();
      elapsedMs = performance.now() - start;
      slices?.count(elapsedMs);
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return (completed * 1000) / (performance.now() - start);
}

/** Times the workload on a new pool of `threads`. Rejects with the first failure of the task. */
export async function measure(workload: Workload, threads: number): Promise<Measurement> {
  const { module, task, input, workerData, durationMs } = workload;
  // A crash must stop the measurement, not be retried and show as a slow task.
  const pool = createPool(module, { threads, workerData, maxAttempts: 1 });
  const call = (): Promise<unknown> => pool.run(task, input);
  const latencies: number[] = [];
  const timedCall = async (): Promise<void> => {
    const start = performance.now();
    await call();
    if (latencies.length < MAX_LATENCY_SAMPLES) latencies.push(performance.now() - start);
  };
  try {
    await pool.started();
    const warmRate = await keepBusy(call, threads, durationMs / 4);
    const queued = Math.ceil(((warmRate / threads) * QUEUED_MS_PER_THREAD) / 1000);
    const callers = threads * (1 + Math.min(queued, MAX_QUEUED_PER_THREAD));
    const timedMs = (durationMs * 2) / 3;
    const slices = new Slices(timedMs, threads);
    const tasksPerSecond = await keepBusy(call, callers, timedMs, slices);
    await keepBusy(timedCall, threads, durationMs / 3);
    return {
      threads,
      tasksPerSecond,
      noise: slices.noise(),
      latencyP50Ms: quantile(latencies, 0.5),
      latencyP99Ms: quantile(latencies, 0.99),
    };
  } finally {
    await pool.destroy();
  }
}
