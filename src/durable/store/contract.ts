/**
 * What the durable engine needs from a database. The `conformance` folder is this contract as tests.
 *
 * - A **run** is a job, a workflow instance, or one step of an instance.
 * - An unfinished run has at most one **message** in the queue, which is due from some time on. Whoever **claims** the
 *   message may work on the run, alone, until it **acks**. For a job or a step that work is an attempt; for an instance
 *   it is a turn. Timers and backoff are messages that are due later.
 * - An instance has a log of **events**, which only grows until the instance restarts as its next **generation**.
 *   In front of the log is its **backlog**: events with a negative `seq`, which outlast restarts.
 * - An **attempt state** is what the engine remembers about a run between claims. Both schemas call its column `ledger`.
 * - A **definition** is a named, versioned value: a schedule or a subscription.
 *
 * The store knows nothing of retries, replay or cron: every `Uint8Array` here is the engine's, and comes back unchanged.
 * Strings are well-formed Unicode without NUL. Times are whole milliseconds since 1970 by the store's clock.
 *
 * Each method is one transaction, and resolves only when that is durable. Calls may overlap. A method that cannot reach
 * the database rejects with `SKUA_STORE_UNAVAILABLE`, whether or not it took effect, and the engine repeats it with the
 * same arguments. Every other failure is a `SkuaError` with another `SKUA_STORE_` code.
 */
export interface Store {
  /** Whether other processes work on this store too, and so may have tasks and groups that this one lacks. */
  readonly shared: boolean;
  /** How often the engine calls `renew`. `Infinity` where claims last as long as their process. */
  readonly renewEveryMs: number;

  /**
   * An id that no other run has had. Ids from one process sort, as strings, in the order they were made. A store that
   * cannot name runs by itself gives provisional ids, which `add` replaces in the `id` of each run that it creates.
   */
  newId(): string;
  now(): Promise<number>;

  /**
   * Creates runs, `pending` and each with its message. Gives, for each, the id that stands for it: its own, or that of
   * the run that holds its key, in which case nothing is created. A run whose id exists already is left as it is.
   * If a run's limit differs from the one in force for its key, the whole call rejects with `SKUA_LIMIT_CONFLICT`.
   *
   * `client` is the caller's open transaction, which then decides whether the runs exist; the engine does not repeat
   * such a call. A store that cannot join one rejects with `SKUA_INVALID_OPTION`.
   */
  add(runs: readonly NewRun[], options?: { client?: unknown }): Promise<string[]>;

  /**
   * Claims due messages: higher priority first, then oldest first, as far as the queue can tell across names. A
   * `pending` run becomes `running`; any other state stays. A claim that is neither acked nor renewed is lost when its
   * process ends or its lease runs out, and the message is due again. Messages that a pause, a limit or the request
   * holds back keep their place, and delay no others.
   */
  claim(request: ClaimRequest): Promise<Claimed>;

  /** Extends the leases of claims, and says for each whether it still holds. */
  renew(claims: readonly Fence[]): Promise<boolean[]>;

  /** Applies each ack whose claim still holds, and says which those were. Nothing of a refused ack is written. */
  ack(acks: readonly Ack[]): Promise<boolean[]>;

  /** Like `ack`, but each may bring the next decision and the next claims, so that a step in a chain is one commit. */
  advance(advances: readonly Advance[]): Promise<Advanced[]>;

  /**
   * Appends events, perhaps none, to an unfinished instance's log and wakes it: its message becomes due now, or, if it
   * is claimed, as soon as that claim is acked. False, with nothing written, if there is no such unfinished instance
   * or the guard does not hold.
   */
  post(id: string, events: readonly NewEvent[], guard?: PostGuard): Promise<boolean>;

  /** Finishes an unfinished job as `cancelled`, without an outcome; a claim on it no longer holds. Else false. */
  cancel(id: string): Promise<boolean>;

  /**
   * Makes a dead letter `pending` and due again, with this attempt state and no outcome or progress. It takes its key
   * back. If another run holds that, it goes without, or with `needsKey` stays as it is. False if nothing was revived.
   */
  revive(id: string, attemptState: Uint8Array, options?: { needsKey: boolean }): Promise<boolean>;

  /**
   * As `revive`, for any failed jobs or instances, all together. False, with nothing written, if one of them is any other
   * run, or the length of its log is not its `lastSeq`. If another run holds the key of one of them, the whole call
   * rejects with the error of `keyIsHeld`.
   */
  retry(retries: readonly Retry[]): Promise<boolean>;

  /**
   * Sets whether claims pass over a task's jobs and steps, and says whether that is a change. A change is reported as
   * `definitions`, and a resumption as `work` too.
   */
  pause(task: string, paused: boolean): Promise<boolean>;

  /**
   * Takes a dead letter off the list. A job stays, as `failed`. A step is deleted, and its parent is posted
   * `{ type: 'discarded', ref }`. False if the run is not a dead letter.
   */
  discard(id: string): Promise<boolean>;

  /** The runs with these ids. Any string may be asked for. `input` is left out unless it is wanted. */
  get(ids: readonly string[], options?: { input?: boolean }): Promise<(Run | undefined)[]>;

  /** Runs without their `input`, ordered by id. Takes time by the size of the page, not of the store. */
  list(query: RunQuery): Promise<Run[]>;

  /** Up to `limit` of an instance's events with a `seq` above `after`, in order. Fewer only at the log's end. */
  events(id: string, after: number, limit: number): Promise<StoredEvent[]>;

  /** All definitions. */
  definitions(): Promise<Definition[]>;

  /**
   * If the definition's version is `change.version`, replaces or deletes it and adds `change.runs` as `add` would.
   * Otherwise false, with nothing written. This is what makes a schedule fire once among many processes.
   */
  define(change: DefinitionChange): Promise<boolean>;

  summary(): Promise<Summary>;

  /**
   * Deletes up to `limit` runs that finished at least `olderThanMs` ago, with their logs, and says how many. It spares
   * dead letters and runs that still hold their key.
   */
  prune(olderThanMs: number, limit: number): Promise<number>;

  /**
   * Writes a consistent copy of the store to a new file. `SKUA_INVALID_OPTION` if the path is taken, or if the store is
   * not a file.
   */
  backup(path: string): Promise<void>;

  /** Reports what this process or any other has committed, until the returned function is called. */
  watch(listener: (change: Change) => void): () => void;

  /** Whether the store keeps the process alive while no call is under way. At first it does not. */
  keepAlive(wanted: boolean): void;

  /** Waits for the calls under way. Claims that were not acked are lost. Later calls reject with `SKUA_CLOSED`. */
  close(): Promise<void>;
}

/** What `openDurable` takes as `store`, besides a file's path: for instance, what `postgres(url)` returns. */
export interface StoreSource {
  /**
   * Connects and migrates. With `create: false`, a store that does not exist yet is `SKUA_NOT_FOUND`. The published
   * declarations have only the other signature, which keeps `Store` out of them.
   * @internal
   */
  open(options: { create: boolean }): Promise<Store>;
  /** For `openDurable` and `attach` to call. What it gives is private to skua. */
  open(options: { create: boolean }): Promise<unknown>;
}

export type RunKind = 'job' | 'workflow' | 'step';
export type FinalState = 'completed' | 'failed' | 'cancelled';
export type OpenState = 'pending' | 'running' | 'waiting' | 'parked';
/** Where a job or a workflow instance stands. */
export type RunState = OpenState | FinalState;

export interface NewRun {
  /** From `newId`. */
  id: string;
  kind: RunKind;
  /** The task, or for an instance the workflow. */
  name: string;
  group?: string;
  /** 1 is high, -1 low. */
  priority: -1 | 0 | 1;
  /**
   * Scoped to `kind` and `name`. A run holds its key while it is unfinished and for `keepKeyMs` after it has completed.
   * One that fails or is cancelled lets go at once.
   */
  key?: string;
  /** Finite, and given whenever `key` is. */
  keepKeyMs?: number;
  /** The message is due at the latest of now, now plus `delayMs`, and `runAt`. */
  delayMs?: number;
  runAt?: number;
  input: Uint8Array;
  options?: Uint8Array;
  /** For jobs and steps. */
  limit?: Limit;
  /** For jobs and steps: any text of up to 1024 bytes, by which a claim can pass over the run. */
  affinity?: string;
  /**
   * The instance that started this step or child, and its name for it. Whenever the run finishes, by any route, the same
   * transaction posts `{ type: its final state, ref, data: its outcome }` to the parent. A finished parent's log takes
   * that event too, without waking; a parent that is pruned, or is in another generation, gets nothing.
   */
  parent?: { id: string; ref: string; generation?: number };
}

/**
 * A bound on all jobs and steps with one key, whichever process claims them. The numbers of the run that brought the key
 * into use stay in force while any unfinished run has the key. Only `add` refuses other numbers: a run that comes by
 * any other way takes those in force.
 */
export interface Limit {
  key: string;
  /** How many claims may hold at once. */
  concurrency?: number;
  /** How many claims may be made in any second. They are spaced evenly, as `rate.ts` works out. */
  perSecond?: number;
}

export type LimitNumbers = Omit<Limit, 'key'>;

/** A run as it is stored. A step is deleted when it finishes, unless it is a dead letter. */
export interface Run extends Pick<NewRun, 'id' | 'kind' | 'name' | 'group' | 'key' | 'options' | 'parent'> {
  state: RunState;
  /** Whether it is on the list of dead letters. */
  dead: boolean;
  createdAt: number;
  finishedAt?: number;
  /** When the message of a `pending` run is due, or fell due. */
  dueAt?: number;
  /** It is a `pending` job or step, and its task is paused. */
  paused?: true;
  input?: Uint8Array;
  /** What the engine remembers between claims. */
  attemptState?: Uint8Array;
  outcome?: Uint8Array;
  progress?: Uint8Array;
  /** The version of its workflow that an instance is pinned to. */
  version?: number;
  /** How often an instance has restarted. Here and in `parent`, 0 is left out. */
  generation?: number;
}

export interface ClaimRequest {
  /** `task` covers jobs and steps. */
  queue: 'task' | 'workflow';
  /** Only runs with one of these names, and with exactly this group, or none if it is left out. */
  names: readonly string[];
  group?: string;
  /** An instance that is pinned to a version is claimed only if that is listed. */
  versions?: readonly { name: string; version: number }[];
  /** Runs with one of these affinities are passed over. */
  busyAffinities?: readonly string[];
  /** Only runs of priority 1. */
  urgentOnly?: true;
  limit: number;
  /** A store that can tell stops once the inputs that it has claimed add up to this. */
  maxBytes: number;
}

export interface Claimed {
  claims: Claim[];
  now: number;
  /**
   * With fewer claims than asked for: when to ask again, at the latest, if no `work` change comes first. That is when
   * the next matching message falls due or its rate allows it, or the next poll of a store that cannot tell. Left out if
   * there is no need.
   */
  retryAt?: number;
}

/** Names one claim. The token means something to the store alone, and no two claims of a run have the same. */
export interface Fence {
  id: string;
  token: string;
}

export interface Claim
  extends Fence,
    Pick<
      Run,
      'kind' | 'name' | 'key' | 'options' | 'parent' | 'attemptState' | 'createdAt' | 'version' | 'generation'
    > {
  input: Uint8Array;
  /** How many claims of this message were lost. Each `requeue`, `suspend` and `revive` starts again from 0. */
  lost: number;
  /** The numbers in force for the run's limit. The claim counts against them from now, so it should start at once. */
  limit?: LimitNumbers;
}

export interface Ack extends Fence {
  next: Next;
  /** Replaces the run's attempt state. */
  attemptState?: Uint8Array;
  /** Replaces the run's progress, which outlasts its end. */
  progress?: Uint8Array;
  /** Counters to raise by one. */
  count?: readonly string[];
  /** The rest is for instances, and is applied in this order, before `next`. These events wake nobody. */
  events?: readonly NewEvent[];
  /** Pins the instance to a version of its workflow: a whole number from 0 to 2 ** 31 - 1. */
  version?: number;
  /** Steps and children to create. They have no keys. */
  runs?: readonly NewRun[];
  /**
   * Steps to finish as `cancelled`, if they have not started: they are `pending`, have no attempt state and have lost
   * no claim. Any other id is passed over. The events that this posts wake the instance like any others.
   */
  withdraw?: readonly string[];
  /** Events for other instances, as by `post`. */
  posts?: readonly { id: string; event: NewEvent }[];
}

/** What becomes of a claimed run. */
export type Next =
  /** The claim goes on, with the same token; only the ack's other fields are written. */
  | { to: 'hold' }
  /** A job or step is `pending` again. It is due at `at`; without that it goes back to the queue's front if it can. */
  | { to: 'requeue'; at?: number }
  /**
   * An instance's turn is over. If it was woken since the claim, it is due now. Otherwise it is due at `at`, and
   * without that it has no message until it is woken.
   */
  | { to: 'suspend'; state: Exclude<OpenState, 'pending'>; at?: number }
  /** `dead` goes with `failed`, and lists the run as a dead letter. */
  | { to: 'finish'; state: FinalState; outcome?: Uint8Array; dead?: boolean }
  /**
   * An instance begins its next generation, `running` and due now. Its attempt state, progress and version are the
   * ack's, or none. Its log starts again from 1 with the ack's events, followed by the old events that `keep` selects.
   * The ack's runs belong to the old generation.
   */
  | { to: 'restart'; input: Uint8Array; options?: Uint8Array; keep: EventFilter; backlog?: BacklogChange };

/** Every `seq` in a backlog is above this, and below 0. */
export const BACKLOG_START = -(2 ** 48);

/** The caller numbers a backlog's events. Those to `remove` go first, so that their numbers may be used again. */
export interface BacklogChange {
  remove: readonly number[];
  add: readonly StoredEvent[];
}

/** Selects the events with a `seq` above `after` and one of these types. */
export interface EventFilter {
  after: number;
  types: readonly string[];
}

/** Holds if the instance is in this generation, and the filter selects none of its events. */
export interface PostGuard extends EventFilter {
  generation: number;
}

export interface Advance {
  ack: Ack;
  /**
   * With a step's finish: its parent's next turn, decided without a claim. It is applied only if the parent is `running`
   * and unclaimed, is in the step's generation, and had `lastSeq` events before the step's outcome. Otherwise the ack
   * counts all the same, and wakes the parent. Its `next` is `suspend`, `finish` or `restart`.
   */
  turn?: Omit<Ack, 'id' | 'token'> & { lastSeq: number };
  /** Steps among the new runs that this process will run at once. Those that are due, unpaused and unlimited are claimed. */
  claim?: readonly string[];
}

export interface Advanced {
  /** What `ack` would have said. */
  held: boolean;
  /** Whether `turn` was applied. */
  turned: boolean;
  claims: Claim[];
}

export interface Retry {
  id: string;
  /** Left out, the run has no attempt state. */
  attemptState?: Uint8Array;
  /** Appended to an instance's log. */
  events?: readonly NewEvent[];
  lastSeq?: number;
}

export interface NewEvent {
  type: string;
  ref: string;
  data?: Uint8Array;
}

export interface StoredEvent extends NewEvent {
  /** 1, 2, 3 and so on within a log. No event is visible before those below it are. */
  seq: number;
  at: number;
}

export interface RunQuery {
  kinds: readonly RunKind[];
  state?: RunState;
  name?: string;
  key?: string;
  /** Only dead letters. */
  dead?: true;
  order: 'oldest' | 'newest';
  /** Only runs that come after this id in that order. The run itself may be gone. */
  after?: string;
  limit: number;
}

export interface Definition {
  name: string;
  /** Above 0, and never the same twice for one name, even after a deletion. */
  version: number;
  value: Uint8Array;
}

export interface DefinitionChange {
  name: string;
  /** The version that was read, or 0 for a definition that does not exist. */
  version: number;
  /** Left out to delete. */
  value?: Uint8Array;
  runs?: readonly NewRun[];
}

export interface Summary {
  now: number;
  /** When the store was made. */
  createdAt: number;
  /** How many runs there are now. Combinations with none are left out. */
  runs: { kind: RunKind; name: string; state: RunState; count: number }[];
  /** How many instances are unfinished, by workflow and version. Those without a version have not been pinned. */
  versions: { name: string; version?: number; count: number }[];
  /** How many pending jobs and steps are not due yet, by task. Tasks with none are left out. */
  delayed: { name: string; count: number }[];
  deadLetters: number;
  deadLettersByTask: { name: string; count: number }[];
  /** The tasks that are paused. */
  paused: string[];
  /** What acks have counted, and when each counter last rose. Pruning does not lower them. */
  counters: { name: string; value: number; at: number }[];
}

/** A hint to look again. One too many is harmless; after a gap in which some may have been missed, send all three. */
export type Change =
  /** A message was created, became due sooner, or may no longer be held back. */
  | { type: 'work' }
  /** These jobs or instances finished; without `ids`, any may have. */
  | { type: 'finished'; ids?: readonly string[] }
  /** A definition or a task's pause has changed. */
  | { type: 'definitions' };

export function isFinal(state: RunState): state is FinalState {
  return state === 'completed' || state === 'failed' || state === 'cancelled';
}
