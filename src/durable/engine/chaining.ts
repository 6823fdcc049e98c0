/**
 * How the runner of tasks and the runner of workflows hand steps to each other, so that a step in a chain costs one
 * commit: the outcome of one step, the turn that follows it and the claim of the next step are written together.
 */
import type { Ack, Claim, NewRun } from '../store/contract.js';

/** The task runner, as the workflow runner sees it. */
export interface StepRunner {
  /** Those of a turn's new runs that could start here at once, ahead of no other work. */
  startable(runs: readonly NewRun[]): NewRun[];
  /** Runs a step that was claimed in the transaction that created it. */
  adopt(claim: Claim, group: string | undefined): void;
  /** From now on, the last ack of each step is offered to `chain` first. */
  offerStepsTo(chain: Chain): void;
}

/**
 * Stores the ack that finishes a step, together with its parent's next turn, and calls `announce` if the claim held.
 * Gives nothing if it cannot, and then the ack is the caller's to store.
 */
export type Chain = (step: Claim, ack: Ack, announce?: () => void) => Promise<void> | undefined;
