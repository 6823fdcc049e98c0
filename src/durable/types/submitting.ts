/** The public types for submitting work. */
import type { AttemptOptions, Priority } from '../../api/pool-types.js';

/** The run options that can be stored. What is left out comes from the pool that runs the task. */
export interface StoredRunOptions extends Omit<AttemptOptions, 'retryOnError'> {
  /** A predicate cannot be stored: give it to the pool, and leave this out. */
  retryOnError?: boolean;
  /** Fails with `SKUA_DEADLINE` this long after submission, waiting included. */
  deadlineMs?: number;
  priority?: Priority;
  group?: string;
  /** Equal values run on one worker, one at a time, in the order they are claimed. */
  affinity?: string | number;
}

/** The options of `enqueue` and `start`. An instance keeps `deadlineMs`, and passes the other run options to its steps. */
export interface SubmitOptions extends StoredRunOptions {
  /** An idempotency key, scoped to the task or workflow. */
  key?: string;
  /** How long `key` lasts after a success. Default: the app's. */
  dedupWindowMs?: number;
  delayMs?: number;
  /** Not before this time. */
  runAt?: Date | number;
}

/** Accepted work. With `duplicate`, `id` is the earlier run that holds the key, and nothing was added. */
export interface Accepted {
  id: string;
  duplicate: boolean;
}
