/** The public types of `skua/durable`. */
import type { FailedAttempt } from '../api/errors.js';
import type { AttemptOptions, Priority, Settled } from '../api/pool-types.js';
import type { AnyTasks, InputArguments, TaskInput, TaskName, TaskResult } from '../api/task-types.js';
import type { FinalState, RunKind, RunState } from './store/contract.js';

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

/** The options of `wf.step` and `wf.child`. */
export interface StepOptions<Tasks = AnyTasks> extends StoredRunOptions {
  delayMs?: number;
  /** The task that undoes this step if the workflow fails or is cancelled. It gets `{ input, result }`. */
  compensate?: TaskName<Tasks>;
}

/** The options of `wf.map`. `deadlineMs` covers the call, the others each element. */
export interface WorkflowMapOptions<Tasks = AnyTasks> extends StepOptions<Tasks> {
  /** `'throw'`, the default, withdraws the rest at the first failure; `'collect'` gives a `Settled` for each element. */
  onError?: 'throw' | 'collect';
  /** The most elements that are unfinished at once. Default 1,000. */
  concurrency?: number;
}

/** The options of `wf.waitFor`. */
export interface WaitOptions<Value> {
  timeoutMs?: number;
  /** The answer after a timeout. Without it, a timeout throws `SKUA_TIMEOUT`. */
  fallback?: Value;
}

// biome-ignore lint/suspicious/noExplicitAny: the caller knows what its workflows take and give.
type Untyped = any;

/** A workflow's second argument: all that workflow code may await. Name the task module's type to type the steps. */
export interface WorkflowContext<Tasks = AnyTasks> {
  /** The instance's id. */
  readonly id: string;
  /** The idempotency key that the instance was started with. */
  readonly key: string | undefined;
  /** When the instance was accepted, in milliseconds since 1970. */
  readonly createdAt: number;
  /** Runs a task on the pool and records its outcome. A recorded step never runs again. */
  step<Name extends TaskName<Tasks>>(
    name: string,
    task: Name,
    ...rest: InputArguments<Tasks[Name], [options?: StepOptions<Tasks>]>
  ): Promise<TaskResult<Tasks[Name]>>;
  /** Runs a task on each input, as a step each, and gives every outcome in order. */
  map<Name extends TaskName<Tasks>>(
    name: string,
    task: Name,
    inputs: Iterable<TaskInput<Tasks[Name]>>,
    options: WorkflowMapOptions<Tasks> & { onError: 'collect' },
  ): Promise<Settled<TaskResult<Tasks[Name]>>[]>;
  /** Runs a task on each input, as a step each, and gives the results in order. */
  map<Name extends TaskName<Tasks>>(
    name: string,
    task: Name,
    inputs: Iterable<TaskInput<Tasks[Name]>>,
    options?: WorkflowMapOptions<Tasks>,
  ): Promise<TaskResult<Tasks[Name]>[]>;
  /** Runs another workflow as an instance of its own. */
  child<Result = Untyped>(
    name: string,
    workflow: string,
    input?: unknown,
    options?: StepOptions<Tasks>,
  ): Promise<Result>;
  /** Calls `compute` on the main thread and records what it gives: a clock reading, a random value. */
  memo<Value>(name: string, compute: () => Value | PromiseLike<Value>): Promise<Value>;
  /** Waits this many milliseconds, or until this time, across restarts. */
  sleep(name: string, until: number | Date): Promise<void>;
  /** The value of the next signal of this name, which may have come already. */
  waitFor<Value = Untyped>(name: string, options?: WaitOptions<Value>): Promise<Value>;
}

/** Workflow functions by name. */
export type Workflows = Record<string, (input: Untyped, wf: WorkflowContext<Untyped>) => unknown>;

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

/** A job that used up its attempts, or a compensation that did. */
export interface DurableDeadLetter {
  id: string;
  task: string;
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
   * job's result; without it, the default after `attach`, resolves once that is stored.
   */
  replay(id: string, options?: { wait?: boolean }): Promise<unknown>;
  /** Takes the letter off the list, and says whether it was there. An instance goes on without a discarded compensation. */
  discard(id: string): Promise<boolean>;
}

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
}

/** A snapshot of a store. The first seven figures count jobs and steps, over the store's whole life. */
export interface DurableStats {
  /** Delayed work and work that waits for a retry too. */
  queued: number;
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
  tasks: Record<string, NameStats>;
  workflows: Record<string, NameStats>;
  schedules: Record<string, { nextRunAt: number | undefined; stalenessMs: number }>;
}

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

/** What `attach` gives: a store's readings and an operator's controls. It runs nothing. */
export interface DurableOperator extends AsyncDisposable {
  stats(): Promise<DurableStats>;
  /** A page of jobs and instances. */
  list(filter?: ListFilter): Promise<Status[]>;
  /** Rejects with `SKUA_NOT_FOUND` for an id that is unknown or has been pruned, as every method that takes one does. */
  status(id: string, options?: { input?: boolean }): Promise<Status>;
  /** The whole history, oldest first, or `limit` entries after the one whose `seq` is `after`. */
  history(id: string, page?: { after?: number; limit?: number }): Promise<HistoryEntry[]>;
  schedules(): Promise<ScheduleStatus[]>;
  /** Starts a run of a schedule now. Unless `overlap` is `'allow'`, an unfinished last run is given as a duplicate. */
  runSchedule(name: string): Promise<Accepted>;
  readonly deadLetters: DurableDeadLetters;
  /** Answers an instance's `waitFor`, now or when it gets there. False if the instance has finished. */
  signal(id: string, name: string, value?: unknown): Promise<boolean>;
  /** Cancels a job, or asks an instance to stop and compensate. False if it has finished. */
  cancel(id: string): Promise<boolean>;
  /** Has a parked instance try its code again, as every `openDurable` does. False if it is not parked. */
  resume(id: string): Promise<boolean>;
  close(): Promise<void>;
}

/** An app's events and their arguments. Each is about work that this process did. */
export interface DurableEvents {
  /** A job, a step or an instance ended. `durationMs` runs from its acceptance. */
  finished: [event: { id: string; kind: RunKind; name: string; state: FinalState; durationMs: number }];
  redelivery: [event: FailedAttempt & { id: string; task: string; attempt: number; charged: boolean; delayMs: number }];
  deadLetter: [letter: DurableDeadLetter];
  parked: [event: { id: string; workflow: string; error: unknown }];
  /** Once for each spell without a success. It has `task` or `schedule`. */
  stale: [event: { task?: string; schedule?: string; stalenessMs: number }];
  /** Background work failed and will be tried again. With no listener, this is a process warning. */
  error: [error: unknown];
}

type Listener<Event extends keyof DurableEvents> = (...args: DurableEvents[Event]) => void;

/** What `openDurable` gives. */
export interface DurableApp<Tasks = AnyTasks, Flows = Workflows> extends DurableOperator {
  /** Adds a job. Resolves once it is on disk. */
  enqueue<Name extends TaskName<Tasks>>(
    task: Name,
    ...rest: InputArguments<Tasks[Name], [options?: SubmitOptions]>
  ): Promise<Accepted>;
  /** Adds an instance of a workflow. Resolves once it is on disk. */
  start<Name extends keyof Flows & string>(
    workflow: Name,
    ...rest: InputArguments<Flows[Name], [options?: SubmitOptions]>
  ): Promise<Accepted>;
  /** Waits for a job or an instance to end, and gives its result or throws its error. */
  result<Result = unknown>(id: string): Promise<Result>;
  /** Stores or replaces a schedule. It fires, across restarts, until `unschedule`. */
  schedule(name: string, options: ScheduleOptions<Tasks, Flows>): Promise<void>;
  /** Says whether there was such a schedule. */
  unschedule(name: string): Promise<boolean>;
  /** Stores a subscription: each `publish` of the event starts the target with the payload, until `unsubscribe`. */
  subscribe(event: string, target: Target<Tasks, Flows>): Promise<void>;
  /** Says whether there was such a subscription. */
  unsubscribe(event: string, target: Target): Promise<boolean>;
  /** Starts every subscriber of the event, all in one transaction. */
  publish(event: string, payload?: unknown, options?: { key?: string }): Promise<Accepted[]>;
  /** Calls `find` again and again in this process, and starts the target for each key that is not already in hand. */
  reconcile(name: string, options: ReconcileOptions<Tasks, Flows>): Promise<{ stop(): void }>;
  on<Event extends keyof DurableEvents>(event: Event, listener: Listener<Event>): this;
  once<Event extends keyof DurableEvents>(event: Event, listener: Listener<Event>): this;
  off<Event extends keyof DurableEvents>(event: Event, listener: Listener<Event>): this;
  /** Lets running work finish for `timeoutMs` (default 30,000), then releases the rest. The pool stays open. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}
