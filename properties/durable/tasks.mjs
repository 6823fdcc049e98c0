import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { workerData } from 'node:worker_threads';
import { retryAfter } from 'skua/task';

const { JOURNAL } = process.env;
const note = ({ key }, what = '') => appendFileSync(JOURNAL, `${key} ${what}\n`);

/** Which of the shared counters, if any, must never pass 1 under these options. */
function counterOf({ limit, affinity } = {}) {
  if (limit?.concurrency) return 0;
  return affinity ? 1 : undefined;
}

export async function work({ value, ms, fails, asksForRetry, options }, context) {
  const counter = counterOf(options);
  const crowded = counter !== undefined && Atomics.add(workerData, counter, 1) > 0;
  note(context, crowded ? 'crowded' : '');
  context.progress(value);
  if (ms) await sleep(ms);
  if (counter !== undefined) Atomics.sub(workerData, counter, 1);
  if (asksForRetry && context.attempt === 1) throw retryAfter(ms);
  if (fails) throw new Error('failed');
  return value;
}

export function undo({ input, result }, context) {
  note(context, input.value === result ? 'undo' : 'mismatch');
}

export function paused(_, context) {
  note(context, existsSync(`${JOURNAL}.resumed`) ? '' : 'early');
  return context.context;
}

export function mendable(_, context) {
  if (!existsSync(`${JOURNAL}.mended`)) throw new Error('not mended');
  return context.context;
}

export function fromWeb(value, context) {
  note(context);
  return value;
}
