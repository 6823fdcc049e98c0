/** The public types of a store's dead letters. */
import type { FailedAttempt } from '../../api/errors.js';
import type { Page } from './runs.js';

/** A job that used up its attempts, or a compensation that did. */
export interface DurableDeadLetter {
  id: string;
  task: string;
  /** The idempotency key that the job was enqueued with. */
  key?: string;
  input: unknown;
  attempts: readonly FailedAttempt[];
  /** When it became a dead letter. */
  at: number;
  /** For a compensation, the instance that it has parked. */
  instanceId?: string;
}

/** The dead letters in a store. They are never pruned. */
export interface DurableDeadLetters {
  list(page?: Page & { task?: string }): Promise<DurableDeadLetter[]>;
  /**
   * Takes the letter off the list and queues it with fresh attempts. With `wait`, the default on an app, resolves to the
   * job's result; without it, the default after `attach`, resolves once that is stored. Unlike `retry` and `replayAll`,
   * it does so even if another run holds the letter's key.
   */
  replay(id: string, options?: { wait?: boolean }): Promise<unknown>;
  /** Takes the letter off the list, and says whether it was there. An instance goes on without a discarded compensation. */
  discard(id: string): Promise<boolean>;
  /**
   * Queues every letter that is on the list now, or those of one task, and says how many. It waits for no results. A
   * letter whose key another run holds stays on the list.
   */
  replayAll(filter?: { task?: string }): Promise<number>;
  /** Discards every letter that is on the list now, or those of one task, and says how many. */
  discardAll(filter?: { task?: string }): Promise<number>;
}
