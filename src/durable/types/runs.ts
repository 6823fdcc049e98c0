/** The public types that describe stored jobs and instances. */
import type { FinalState, RunKind, RunState } from '../store/contract.js';

/** Something that an instance is waiting for. */
export interface Wait {
  type: 'signal' | 'sleep';
  /** For a signal, the name to answer with. */
  name: string;
  /** When the sleep ends or the wait times out. */
  until?: number;
}

/** Where a job or an instance stands. Times are milliseconds since 1970. */
export interface Status {
  id: string;
  /** `step` only for a compensation, looked up by its dead letter's id. */
  kind: RunKind;
  /** The task or the workflow. */
  name: string;
  key: string | undefined;
  state: RunState;
  createdAt: number;
  finishedAt?: number;
  /** The instance that started this one. */
  parentId?: string;
  /** Once `completed`. */
  result?: unknown;
  /** Why it is `failed`, `cancelled` or `parked`. */
  error?: unknown;
  /** An instance's open sleeps and waits, the first 100. */
  waitingFor?: Wait[];
  /** Only from `status(id, { input: true })`. */
  input?: unknown;
}

/** One page of a list, ordered by id. */
export interface Page {
  /** Default 100, at most 10,000. */
  limit?: number;
  /** The `id` of the previous page's last entry. */
  after?: string;
  /** Default `'oldest'` first. */
  order?: 'oldest' | 'newest';
}

/** The argument of `list`. */
export interface ListFilter extends Page {
  kind?: 'job' | 'workflow';
  state?: RunState;
  name?: string;
  key?: string;
}

/** One line of a history. A job has an `attempt` for each charged failure, and then one `job` line when it ends. */
export interface HistoryEntry {
  /** From 1. Pass the last one as `after` for the next page. */
  seq: number;
  at: number;
  /** What the line is about. `workflow` is the instance itself: a request to cancel it, or the error that undoes it. */
  type:
    | 'step'
    | 'compensation'
    | 'child'
    | 'map'
    | 'memo'
    | 'sleep'
    | 'wait'
    | 'signal'
    | 'workflow'
    | 'attempt'
    | 'job';
  /** What happened to it. `elapsed`: the time of a sleep, a wait or a map ran out. */
  event: 'started' | FinalState | 'elapsed' | 'received' | 'discarded';
  /** The name in the workflow's code, numbered if repeated, as in `poll#2`; a map's element is `pack[0]`. */
  name: string;
  /** The task, or a child's workflow. */
  task?: string;
  /** A child's id. */
  childId?: string;
  /** When a sleep, a wait or a map runs out. */
  until?: number;
  /** A result, or a signal's value. */
  result?: unknown;
  error?: unknown;
}
