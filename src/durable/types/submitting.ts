/** The public types for submitting work. */
import type { AttemptOptions, Priority } from '../../api/pool-types.js';

/** A bound on all jobs and steps with one `key`, in every process. It needs at least one of the two numbers. */
export interface Limit {
  key: string;
  /** The most that run at once. */
  concurrency?: number;
  /** The most attempts that start in a second, evenly spaced. It may be a fraction. */
  perSecond?: number;
}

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
  limit?: Limit;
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
  /** On PostgreSQL, a `pg` client with an open transaction. The work exists if and when that commits. */
  client?: { query(...args: never[]): unknown };
}

/** The options of `enqueueMany`. Those that are functions are called for each input. */
export interface EnqueueManyOptions<Input = unknown> extends Omit<SubmitOptions, 'key' | 'affinity' | 'limit'> {
  key?: (input: Input, index: number) => string | undefined;
  affinity?: SubmitOptions['affinity'] | ((input: Input, index: number) => SubmitOptions['affinity']);
  limit?: Limit | ((input: Input, index: number) => Limit | undefined);
}

/** Accepted work. With `duplicate`, `id` is the earlier run that holds the key, and nothing was added. */
export interface Accepted {
  id: string;
  duplicate: boolean;
}
