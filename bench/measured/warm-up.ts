import { setTimeout as sleep } from 'node:timers/promises';
import type { Plan } from '../plan.js';
import { startCpuMeter } from './meters.js';

/** A window must beat the best so far by this much to count as a gain. */
const GAIN = 1.05;
/** New threads have the pool's own code to compile, whatever the plan allows a case. */
const LONGEST_FOR_NEW_POOL_MS = 1500;
const PAUSE_MS = 10;
/** A process that uses more of a core than this in a pause is still compiling. */
const QUIET_SHARE = 0.5;

async function rateOver(windowMs: number, work: () => PromiseLike<unknown>): Promise<number> {
  const start = performance.now();
  let repeats = 0;
  do {
    await work();
    repeats++;
  } while (performance.now() - start < windowMs);
  return repeats / (performance.now() - start);
}

async function isCompiling(): Promise<boolean> {
  const readCpu = startCpuMeter();
  await sleep(PAUSE_MS);
  const { cpuMs, wallMs } = readCpu();
  return cpuMs / wallMs > QUIET_SHARE;
}

/**
 * Repeats `work` until it has stopped getting faster and V8 has stopped compiling it. The rule is the same for all, but
 * a fixed time would not do: with every core busy, code that is all JavaScript takes a second or so to be optimised.
 */
export async function warmUp(work: () => PromiseLike<unknown>, plan: Plan, poolIsNew: boolean): Promise<void> {
  const end = performance.now() + Math.max(plan.longestWarmUpMs, poolIsNew ? LONGEST_FOR_NEW_POOL_MS : 0);
  let best = 0;
  for (let steadySince = performance.now(); performance.now() < end; ) {
    const rate = await rateOver(plan.windowMs, work);
    let changing = best > 0 && rate > best * GAIN;
    best = Math.max(best, rate);
    while (performance.now() < end && (await isCompiling())) changing = true;
    if (changing) steadySince = performance.now();
    else if (performance.now() - steadySince >= plan.steadyWindows * plan.windowMs) return;
  }
}
