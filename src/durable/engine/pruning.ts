/** Deletes jobs and instances that have been finished for longer than the app keeps them. */
import { BackgroundLoop } from './background-loop.js';
import type { Engine } from './engine.js';

/** Few enough that other calls do not wait long behind one transaction. */
const RUNS_PER_CALL = 500;
const LEAST_PRUNE_PAUSE_MS = 1000;

export function startPruning(engine: Engine, retentionMs: number): BackgroundLoop {
  return new BackgroundLoop(engine, async () => {
    if (retentionMs === Number.POSITIVE_INFINITY) return undefined;
    // At least a moment, so that whoever waits for a result reads it first.
    const olderThanMs = Math.ceil(Math.max(retentionMs, LEAST_PRUNE_PAUSE_MS));
    const pruned = await engine.gateway.call((store) => store.prune(olderThanMs, RUNS_PER_CALL));
    return pruned === RUNS_PER_CALL ? 0 : olderThanMs;
  });
}
