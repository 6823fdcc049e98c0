/** The public types of a store's figures. */
import type { RunState } from '../store/contract.js';

/** How many stored runs are in each state. Pruning lowers the final ones. */
export type StateCounts = Record<RunState, number>;

/** One task, as jobs and steps together, or one workflow. `completed` and `failed` only grow. */
export interface NameStats {
  queued: number;
  /** For a workflow: every instance that has started and not finished. */
  running: number;
  completed: number;
  failed: number;
  /** Time since the last success, or since the store was made if there has been none. */
  stalenessMs: number;
  /** For a workflow with versions: the open instances of each version that has any. */
  versions?: Record<string, number>;
}

/** One task. */
export interface TaskStats extends NameStats {
  /** The part of `queued` that is not due yet. */
  delayed: number;
  /** Its dead letters on the list now. */
  deadLetters: number;
  paused: boolean;
}

/** One workflow. */
export interface WorkflowStats extends NameStats {
  /** The part of `running` that waits for a timer or a signal. */
  waiting: number;
  /** The part of `running` that waits for an operator. */
  parked: number;
}

/** A snapshot of a store. The first eight figures count jobs and steps, over the store's whole life. */
export interface DurableStats {
  queued: number;
  /** The part of `queued` that waits for its time or for a retry. The rest is the backlog. */
  delayed: number;
  /** Claimed by a process, which may hold a few ahead of its threads. */
  running: number;
  completed: number;
  failed: number;
  redelivered: number;
  deadLettered: number;
  /** Dead letters on the list now. */
  deadLetters: number;
  /** Acks of this process that the store refused, because their claim was lost or cancelled. */
  staleAcks: number;
  jobs: StateCounts;
  instances: StateCounts;
  tasks: Record<string, TaskStats>;
  workflows: Record<string, WorkflowStats>;
  schedules: Record<string, { nextRunAt: number | undefined; stalenessMs: number }>;
}
