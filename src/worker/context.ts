/** The `ctx` that a task gets as its second argument. It shows the documented fields, and nothing of the worker. */
import type { ForkHandle } from '../api/task-types.js';

export type Fork = (name: string, input: unknown) => ForkHandle<unknown>;

/** Does the work behind a context. */
export interface ContextSource {
  readonly aborted: boolean;
  readonly signal: AbortSignal;
  readonly fork: Fork;
  heartbeat(): void;
  progress(value: unknown): void;
}

/** The values are plain properties, which loggers and spreads see. The rest is made only for a task that asks. */
export class TaskContext {
  attempt: number;
  itemId: number;
  key: string | undefined;
  workerId: number;
  context: unknown;
  readonly #source: ContextSource;
  /** Kept here after its first use, which spares each fork two calls. */
  #fork: Fork | undefined;

  constructor(source: ContextSource, attempt: number, itemId: number, workerId: number, context: unknown) {
    this.attempt = attempt;
    this.itemId = itemId;
    this.key = undefined;
    this.workerId = workerId;
    this.context = context;
    this.#source = source;
  }

  /** A task may extend its context with `Object.create(ctx)`, which does not inherit private fields. */
  static #sourceOf(context: object): ContextSource {
    return #source in context ? context.#source : TaskContext.#sourceOf(Object.getPrototypeOf(context));
  }

  static #firstFork(context: object): Fork {
    const { fork } = TaskContext.#sourceOf(context);
    if (#fork in context) context.#fork = fork;
    return fork;
  }

  get aborted(): boolean {
    return TaskContext.#sourceOf(this).aborted;
  }

  get signal(): AbortSignal {
    return TaskContext.#sourceOf(this).signal;
  }

  // These are getters so that they still work when a task destructures its context.

  get heartbeat(): () => void {
    const source = TaskContext.#sourceOf(this);
    return () => source.heartbeat();
  }

  get progress(): (value: unknown) => void {
    const source = TaskContext.#sourceOf(this);
    return (value) => source.progress(value);
  }

  get fork(): Fork {
    return (#fork in this && this.#fork) || TaskContext.#firstFork(this);
  }
}
