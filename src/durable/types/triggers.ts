/** The public types of schedules, subscriptions and reconcilers, which start work without a caller. */
import type { AnyTasks, TaskName } from '../../api/task-types.js';
import type { StoredRunOptions } from './submitting.js';
import type { Workflows } from './workflows.js';

/** What a schedule, a subscription or a reconciler starts, with the options of each run. */
export type Target<Tasks = AnyTasks, Flows = Workflows> = StoredRunOptions &
  ({ task: TaskName<Tasks>; workflow?: undefined } | { workflow: keyof Flows & string; task?: undefined });

/** When a schedule fires. */
export interface ScheduleTiming {
  cron: string;
  /** An IANA name. Default `'UTC'`. */
  timezone?: string;
  /** Times that passed while no app ran: start `'once'` for them all (the default), `'all'` of them, or `'skip'` them. */
  missed?: 'once' | 'all' | 'skip';
  /** A time that comes while the last run is unfinished: `'skip'` it (the default), `'queue'` it, or `'allow'` both. */
  overlap?: 'skip' | 'queue' | 'allow';
}

/** The second argument of `schedule`. */
export type ScheduleOptions<Tasks = AnyTasks, Flows = Workflows> = Target<Tasks, Flows> &
  ScheduleTiming & {
    input?: unknown;
    /** Time without a successful run after which `stale` fires. */
    staleAfterMs?: number;
  };

/** A stored schedule. */
export interface ScheduleStatus extends Required<ScheduleTiming> {
  name: string;
  task?: string;
  workflow?: string;
  nextRunAt: number | undefined;
  lastRunAt: number | undefined;
  lastRunId: string | undefined;
  /** Time since one of its runs last succeeded, or since it was made. */
  stalenessMs: number;
  staleAfterMs?: number;
}

/** Something that has fallen behind. */
export interface Repair {
  key: string;
  input?: unknown;
}

/** The second argument of `reconcile`. */
export type ReconcileOptions<Tasks = AnyTasks, Flows = Workflows> = Target<Tasks, Flows> & {
  /** The pause between the end of one pass and the start of the next. The first starts at once. */
  everyMs: number;
  find(): Iterable<Repair> | AsyncIterable<Repair> | PromiseLike<Iterable<Repair>>;
  /** How long a repaired key is left alone. Default: the app's. */
  dedupWindowMs?: number;
};
