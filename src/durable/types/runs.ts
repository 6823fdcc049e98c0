/** The public types that describe stored jobs and instances. */
import type { FinalState, RunKind, RunState } from '../store/contract.js';

/** Something that an instance is waiting for. */
export interface Wait {
  type: 'signal' | 'sleep';
  /** For a signal, the name to answer with. */
  name: string;
  /** For a signal, the option `wait` that answers this wait and no later one: `approval`, then `approval#2`. */
  wait?: string;
  /** It has its signal, or has ended, and the instance has yet to go on. */
  answered?: true;
  /** When the sleep ends or the wait times out. */
  until?: number;
}

/** The `progress` of an instance. Each list holds at most 100. */
export interface InstanceProgress {
  /** What has been started and has not ended. Only `status` gives its last `ctx.progress`, and whether a pause holds it. */
  steps: {
    type: 'step' | 'child' | 'compensation';
    name: string;
    task: string;
    id: string;
    progress?: unknown;
    paused?: true;
  }[];
  maps: { name: string; done: number; total: number }[];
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
  /** While `pending`: the time before which it does not start, after any delay, backoff or `retryAfter`. It may be past. */
  dueAt?: number;
  /** It is `pending`, and its task is paused. */
  paused?: true;
  /** The instance that started this one. */
  parentId?: string;
  /** Once `completed`. */
  result?: unknown;
  /** Why it is `failed`, `cancelled` or `parked`. */
  error?: unknown;
  /** An instance's open sleeps and waits, the first 100. */
  waitingFor?: Wait[];
  /** A job's last `ctx.progress`, or for an instance an `InstanceProgress`. */
  progress?: unknown;
  /** The version of its workflow that an instance runs. */
  version?: number;
  /** For a job that is on the list of dead letters, its own id. For a parked instance, that of its failed compensation. */
  deadLetterId?: string;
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

/** One line of a history. A job has an `attempt` for each failure that used one up, and a `job` line when it ends or is retried. */
export interface HistoryEntry {
  /** From 1. Pass the last one as `after` for the next page. */
  seq: number;
  at: number;
  /** What the line is about. `workflow` is the instance itself: a cancellation, the error that undoes it, or a retry. */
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
  event: 'started' | FinalState | 'elapsed' | 'received' | 'discarded' | 'retried';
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
