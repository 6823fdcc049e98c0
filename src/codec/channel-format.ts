// The records that a running task and the coordinator exchange through their channel (channel.ts).

import { PIPE_BYTES } from '../protocol/queue/pipe.js';

/** Two pipes: first the one to the coordinator, then the one to the worker. */
export const CHANNEL_BYTES = 2 * PIPE_BYTES;

/** Worker: a generator's value. `first` and `second` are a digest of all its values so far. */
export const YIELDED = 0;
/** Worker: a call to the host, numbered `first`. The value is a list of the arguments and then the function's name. */
export const HOST_CALL = 1;
/** Worker: the same, and the thread is blocked until it has the answer. */
export const BLOCKING_HOST_CALL = 2;
/** Coordinator: what the call numbered `first` returned. */
export const HOST_RETURNED = 3;
export const HOST_THREW = 4;
/** Coordinator: the reader has taken values that weigh `first`, so the generator may go on. */
export const CREDIT = 5;
/** Coordinator: a host function waits for the item whose hint is `first`, at the depth `second`. */
export const NESTED_ITEM = 6;

/** What is delivered in place of a value that the receiving thread's port could not rebuild. */
export const LOST = Symbol('lost');

/** The `itemId` of a sticky broadcast that runs while its thread starts, and so is in no slot. */
export const NO_ITEM = 0;

/** The attempt that a record comes from or is meant for. */
export interface AttemptName {
  slot: number;
  itemId: number;
  attempt: number;
}

export interface Header extends AttemptName {
  kind: number;
  first: number;
  second: number;
}

/** A generator waits while the values that its reader has not taken weigh this much. */
export const WINDOW = 2 ** 18;

/** A value weighs more than its bytes, so that about a thousand of the smallest fill the window. */
export function weightOf(size: number): number {
  return size + 256;
}
