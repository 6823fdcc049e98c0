/** What the explorer explores. Nothing in this folder knows about the claim protocol. */
import type { Bus } from './bus.js';

/** A broken promise. Any other exception in an actor is reported in the same way. */
export class Violation extends Error {}

export function check(holds: boolean, message: string): asserts holds {
  if (!holds) throw new Violation(message);
}

/**
 * `prompt` happens unless the thread stalls; `eventual` may take any time, like a task or a timer; `optional` may
 * never happen, like a fault, so nothing may depend on it.
 */
export type Timing = 'prompt' | 'eventual' | 'optional';

/** Something that a thread may do next. `run` is ordinary synchronous code, cut into steps at its shared accesses. */
export interface Turn {
  name: string;
  timing: Timing;
  /** Possible only once this holds. It is called long after `turns`, so it must not read the actor's fields. */
  when?: (memory: Int32Array) => boolean;
  /** Possible only while this word is positive, and takes one from it. */
  budget?: number;
  run(): void;
}

/** A thread's code and private state. It must be deterministic, and keep its state in fields, not in closures. */
export interface Actor {
  /** Depends on private state alone. */
  turns(): Turn[];
}

/** The values of a thread's `life` word. */
export const EXITED = 0;
export const ALIVE = 1;
export const TERMINATING = 2;

export interface Thread {
  name: string;
  actor: Actor;
  /** The word that is not 0 while the thread has a wait pending. */
  waiter: number;
  /** If the thread can be killed, the word that says whether it lives. A kill puts its actor back as it began. */
  life?: number;
}

export interface Program {
  bus: Bus;
  /** Every word at the start, real and ghost. */
  memory: Int32Array;
  threads: Thread[];
  /** The words that count the kills and the stack overflows still to come. */
  kills: number;
  overflows: number;
  /** True of each word that a turn's `when` or `budget` depends on, and of every `waiter` and `life`. */
  isGuard(word: number): boolean;
  /** Objects that never change, and so are no part of an actor's state. */
  constants: object[];
  /** Runs whenever nothing prompt is left to do. */
  checkAtRest(): void;
  /** Runs whenever only optional turns are left. */
  checkAtEnd(): void;
  nameOf(word: number): string;
  describe(word: number, value: number): string;
}
