/** The `ctx` that a task gets as its second argument. It shows the documented fields, and nothing of the worker. */
import type { ForkHandle } from '../api/task-types.js';
import type { HostFunctions } from './host-calls.js';

export type Fork = (name: string, input: unknown) => ForkHandle<unknown>;

/** Does the work behind a context. */
export interface ContextSource {
  readonly aborted: boolean;
  readonly signal: AbortSignal;
  readonly fork: Fork;
  readonly host: HostFunctions;
  readonly hostSync: HostFunctions;
  heartbeat(): void;
  progress(value: unknown): void;
}

/** The key under which a context holds itself. Private fields do not reach a proxy, an heir or a copy, and this does. */
const ORIGINAL = Symbol('original');

/** The values are plain properties, which loggers and spreads see. The rest is made only for a task that asks. */
export class TaskContext {
  attempt: number;
  itemId: number;
  key: string | undefined;
  workerId: number;
  context: unknown;
  readonly [ORIGINAL]: TaskContext;
  readonly #source: ContextSource;
  /** Kept here after its first use, which spares each fork two calls. */
  #fork: Fork | undefined;

  constructor(source: ContextSource, attempt: number, itemId: number, workerId: number, context: unknown) {
    this.attempt = attempt;
    this.itemId = itemId;
    this.key = undefined;
    this.workerId = workerId;
    this.context = context;
    this[ORIGINAL] = this;
    this.#source = source;
  }

  /** The descriptor is read, and not the property, because a proxy may wrap whatever is read through it. */
  static #sourceOf(context: object): ContextSource {
    if (#source in context) return context.#source;
    const original = Object.getOwnPropertyDescriptor(context, ORIGINAL)?.value;
    return TaskContext.#sourceOf(original ?? Object.getPrototypeOf(context));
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

  get host(): HostFunctions {
    return TaskContext.#sourceOf(this).host;
  }

  get hostSync(): HostFunctions {
    return TaskContext.#sourceOf(this).hostSync;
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

  [Symbol.for('nodejs.util.inspect.custom')](): object {
    return Object.fromEntries(Object.entries(this));
  }
}
