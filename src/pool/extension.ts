/** The one door into the pool for the layers built on it: `skua/piscina`, `skua/durable` and `skua/observe`. */
import type { Worker, WorkerOptions } from 'node:worker_threads';
import type { FailedAttempt } from '../api/errors.js';
import type { RunOptions, WorkerExitEvent } from '../api/pool-types.js';
import type { startThread } from '../platform/threads.js';
import type { BudgetLimits } from '../retry/budget.js';
import type { Policy } from '../retry/policy.js';
import type { Placement } from './admission/admission.js';
import type { CancelReason } from './items/item.js';
import type { AttemptReport, Observer } from './items/observers.js';
import type { ScalingPolicy } from './threads/scaling.js';
import type { ThreadExit } from './threads/supervisor.js';

export { workerOfAffinity } from './admission/affinity.js';
export { LinkedList } from './items/linked-list.js';
export type { AttemptReport, Observer, Placement, ScalingPolicy };

/** The key both of `pool[EXTENSION]` and of an extra pool option. It is not part of the public API. */
export const EXTENSION: unique symbol = Symbol.for('skua.extension');

/** How a thread ended. `uncaught`: an error ended it, and not `process.exit`. */
export type WorkerExit = ThreadExit & { uncaught: boolean };

/** `createPool(module, { [EXTENSION]: { … } })`. */
export interface ExtensionOptions {
  /**
   * The task module's export `resolveTask(name)` returns, or resolves to, the function for any name, once for each
   * name and thread. This is how an item names a module of its own. If it throws, that is the item's error.
   */
  dynamicTasks?: boolean;
  /** A worker starts the items placed on it before any that were submitted after them. */
  ownLaneFirst?: boolean;
  /** A Buffer in an input or a result is never a slice of Node's pool, so that it can be transferred onward. */
  unpooledBuffers?: boolean;
  /** Takes the place of the pool's own policy, in a pool without groups. */
  scaling?: ScalingPolicy;
  /** Further options for `new Worker`. */
  workerOptions?: WorkerOptions;
  startThread?: typeof startThread;
  /** The cause that is given for a thread that has exited without an error. */
  exitError?(workerId: number, exitCode: number): unknown;
  /** Called for each new thread, before it has loaded. */
  onWorker?(worker: Worker, workerId: number): void;
  /** Called when a thread has loaded the module and run `setup`. */
  onWorkerReady?(worker: Worker, workerId: number): void;
  /** Called when the pool has decided that a thread is to end. */
  onWorkerStopping?(worker: Worker, reason: WorkerExitEvent['reason']): void;
  /** Called once the thread's attempts have been settled or redelivered, and before the policy replaces it. */
  onWorkerExit?(worker: Worker, exit: WorkerExit): void;
}

/** The pool's options with the defaults filled in. */
export interface PoolSettings extends Policy {
  /** The pool's own threads first, with `name` undefined. */
  groups: readonly { name: string | undefined; threads: number; concurrency: number }[];
  retryBudget: BudgetLimits;
  staleAfterMs: Readonly<Record<string, number>>;
  context: { capture(): unknown } | undefined;
}

/** How an item ended. `error` is what `run` would have rejected with. Nothing that a task throws changes the kind. */
export type Outcome =
  | { kind: 'returned'; value: unknown }
  | { kind: 'threw'; error: unknown }
  /** Its last attempt was taken from its worker, by a crash, an expired lease or a timeout. */
  | { kind: 'lost'; failure: FailedAttempt; error: unknown }
  /** The pool turned it away, or ended it after it had been `accepted` and might have started. */
  | { kind: 'refused'; reason: CancelReason | 'full'; accepted: boolean; error: unknown };

/** An item that the pool has accepted. */
export type ItemHandle = object;

/** The supervisor's controls, for a pool without groups. */
export interface ThreadControls {
  /** Starts a thread for this worker, or for any that has none. False if there is no room. Throws as `new Worker` does. */
  start(workerId?: number): boolean;
  /** Starts the threads that the scaling policy wants. */
  scale(): void;
  terminate(workerId: number): void;
  /** The attempts that a worker has claimed, and whose outcome is still awaited. */
  running(workerId: number): number;
}

export interface PoolExtension {
  readonly settings: PoolSettings;
  readonly threads: ThreadControls;
  /** `run` without the promise or the check of options. `settle` is called once, and must not throw. */
  start(
    task: string,
    input: unknown,
    options: Omit<RunOptions, 'key' | 'onProgress'>,
    placement: Placement,
    settle: (outcome: Outcome) => void,
  ): ItemHandle | undefined;
  /** What aborting its signal would do to a `watched` item, without the cost of an `AbortSignal` for each. */
  cancel(item: ItemHandle): void;
  /** Rejects an item, and if it is running terminates its thread with no grace period. Returns that worker, if any. */
  interrupt(item: ItemHandle, error: unknown): number | undefined;
  /** Rejects an item unless a worker has claimed it. */
  withdraw(item: ItemHandle, error: unknown): void;
  /** The module's tasks; empty until `started()` has resolved. */
  taskNames(): readonly string[];
  /** `stats().queued` without the rest of the snapshot. */
  queued(): number;
  /** The live threads. */
  workers(): { worker: Worker; workerId: number }[];
  /** Returns a function that stops the observing. */
  observe(observer: Observer): () => void;
}
