import { existsSync, readFileSync } from 'node:fs';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

export const MB = 2 ** 20;

/** Returns a function that gives the processor time of all threads since now, and the time on the clock. */
export function startCpuMeter(): () => { cpuMs: number; wallMs: number } {
  const usage = process.cpuUsage();
  const start = performance.now();
  return () => {
    const { user, system } = process.cpuUsage(usage);
    return { cpuMs: (user + system) / 1000, wallMs: performance.now() - start };
  };
}

/** Its first field is the nanoseconds for which the thread that reads it has run. Linux has it. */
const SCHEDULER_STATS = '/proc/thread-self/schedstat';

function threadCpuMs(): number | undefined {
  // Node has this from 22.19 and 23.9.
  const usage = process.threadCpuUsage?.();
  if (usage) return (usage.user + usage.system) / 1000;
  return existsSync(SCHEDULER_STATS) ? Number.parseInt(readFileSync(SCHEDULER_STATS, 'latin1'), 10) / 1e6 : undefined;
}

/** Returns a function that gives this thread's processor time since now, or undefined if the system does not tell. */
export function startThreadCpuMeter(): () => number | undefined {
  const start = threadCpuMs();
  return () => (start === undefined ? undefined : (threadCpuMs() as number) - start);
}

const LAG_TIMER_MS = 1;

/** Returns a function that stops the meter, and gives the 99th percentile of how late a 1 ms timer has been. */
export function startLagMeter(): () => number {
  const histogram = monitorEventLoopDelay({ resolution: LAG_TIMER_MS });
  const start = performance.now();
  histogram.enable();
  return () => {
    histogram.disable();
    // A loop that never turned has no samples, and was late by the whole time.
    if (histogram.count === 0) return performance.now() - start;
    return Math.max(0, histogram.percentile(99) / 1e6 - LAG_TIMER_MS);
  };
}

let collect: (() => void) | undefined;

/** The process's memory after a full collection on the main thread. */
export function settledMemory(): NodeJS.MemoryUsage {
  // Asked for here and not by a flag, so that timed processes run exactly as users' do.
  if (!collect) setFlagsFromString('--expose-gc');
  collect ??= runInNewContext('gc') as () => void;
  collect();
  collect();
  return process.memoryUsage();
}
