/** The public types of what `openDurable` and `attach` give. */
import type { FailedAttempt } from '../../api/errors.js';
import type { AnyTasks, InputArguments, TaskInput, TaskName } from '../../api/task-types.js';
import type { FinalState, RunKind } from '../store/contract.js';
import type { DurableDeadLetter, DurableDeadLetters } from './dead-letters.js';
import type { HistoryEntry, ListFilter, Status } from './runs.js';
import type { DurableStats } from './stats.js';
import type { Accepted, EnqueueManyOptions, SubmitOptions } from './submitting.js';
import type { ReconcileOptions, ScheduleOptions, ScheduleStatus, Target } from './triggers.js';
import type { Workflows } from './workflows.js';

/** A store's readings and an operator's controls. */
export interface DurableOperator extends AsyncDisposable {
  stats(): Promise<DurableStats>;
  /** A page of jobs and instances. */
  list(filter?: ListFilter): Promise<Status[]>;
  /** The status of the newest job or instance with this idempotency key, if any. `name` is its task or workflow. */
  find(key: string, filter?: Pick<ListFilter, 'kind' | 'name'>): Promise<Status | undefined>;
  /** Rejects with `SKUA_NOT_FOUND` for an id that is unknown or has been pruned, as every method that takes one does. */
  status(id: string, options?: { input?: boolean }): Promise<Status>;
  /** The whole history, oldest first, or `limit` entries after the one whose `seq` is `after`, in that `order`. */
  history(id: string, page?: { after?: number; limit?: number; order?: 'oldest' | 'newest' }): Promise<HistoryEntry[]>;
  schedules(): Promise<ScheduleStatus[]>;
  /** Starts a run of a schedule now. Unless `overlap` is `'allow'`, an unfinished last run is given as a duplicate. */
  runSchedule(name: string): Promise<Accepted>;
  readonly deadLetters: DurableDeadLetters;
  /**
   * Answers an instance's `waitFor`, now or when it gets there. False if the instance has finished. With `wait`, from
   * `status(id).waitingFor`, it answers that one wait, and is false if the wait has been answered or has ended.
   */
  signal(id: string, name: string, value?: unknown, options?: { wait?: string }): Promise<boolean>;
  /** Cancels a job, or asks an instance to stop and compensate. False if it has finished. */
  cancel(id: string): Promise<boolean>;
  /** Has a parked instance try its code again, or the compensation that parked it. False if it is not parked. */
  resume(id: string): Promise<boolean>;
  /** Resumes every parked instance, or those of one workflow, and says how many. */
  resumeAll(filter?: { name?: string }): Promise<number>;
  /**
   * Runs a failed job again under its id, or lets a failed instance go on from its failed step. False if it had not
   * failed. Rejects with `SKUA_INVALID_OPTION` if another run holds its key.
   */
  retry(id: string): Promise<boolean>;
  /** Starts no more jobs or steps of a task, in any process, until `resumeTask`. False if it was paused already. */
  pauseTask(name: string): Promise<boolean>;
  /** False if the task was not paused. */
  resumeTask(name: string): Promise<boolean>;
  /** Writes a consistent copy of a SQLite store to a new file, while work goes on. */
  backup(path: string | URL): Promise<void>;
  close(): Promise<void>;
}

/** What `attach` gives. It submits work, waits for it and operates the store, and runs nothing. */
export interface DurableClient<Tasks = AnyTasks, Flows = Workflows> extends DurableOperator {
  /** Adds a job. Resolves once it is on disk. */
  enqueue<Name extends TaskName<Tasks>>(
    task: Name,
    ...rest: InputArguments<Tasks[Name], [options?: SubmitOptions]>
  ): Promise<Accepted>;
  /**
   * Adds a job for each input, in order and in batches. If it fails part of the way, the error's `accepted` has the
   * entries of the inputs that were stored.
   */
  enqueueMany<Name extends TaskName<Tasks>, Input extends TaskInput<Tasks[Name]>>(
    task: Name,
    inputs: Iterable<Input> | AsyncIterable<Input>,
    options?: EnqueueManyOptions<Input>,
  ): Promise<Accepted[]>;
  /** Adds an instance of a workflow. Resolves once it is on disk. */
  start<Name extends keyof Flows & string>(
    workflow: Name,
    ...rest: InputArguments<Flows[Name], [options?: SubmitOptions]>
  ): Promise<Accepted>;
  /** Waits for a job or an instance to end, and gives its result or throws its error. */
  result<Result = unknown>(id: string): Promise<Result>;
  /** Starts every subscriber of the event, all in one transaction. */
  publish(event: string, payload?: unknown, options?: { key?: string }): Promise<Accepted[]>;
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
export interface DurableApp<Tasks = AnyTasks, Flows = Workflows> extends DurableClient<Tasks, Flows> {
  /** Stores or replaces a schedule. It fires, across restarts, until `unschedule`. */
  schedule(name: string, options: ScheduleOptions<Tasks, Flows>): Promise<void>;
  /** Says whether there was such a schedule. */
  unschedule(name: string): Promise<boolean>;
  /** Stores a subscription: each `publish` of the event starts the target with the payload, until `unsubscribe`. */
  subscribe(event: string, target: Target<Tasks, Flows>): Promise<void>;
  /** Says whether there was such a subscription. */
  unsubscribe(event: string, target: Target): Promise<boolean>;
  /** Calls `find` again and again in this process, and starts the target for each key that is not already in hand. */
  reconcile(name: string, options: ReconcileOptions<Tasks, Flows>): Promise<{ stop(): void }>;
  on<Event extends keyof DurableEvents>(event: Event, listener: Listener<Event>): this;
  once<Event extends keyof DurableEvents>(event: Event, listener: Listener<Event>): this;
  off<Event extends keyof DurableEvents>(event: Event, listener: Listener<Event>): this;
  /** Lets running work finish for `timeoutMs` (default 30,000), then releases the rest. The pool stays open. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}
