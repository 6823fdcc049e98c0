/** One call to `run`, with its promise, its async resource and its abort listener. */
import { AsyncResource } from 'node:async_hooks';
import { now } from '../platform/clock.js';
import type { ItemHandle } from '../pool/extension.js';
import type { ThreadInfo } from './member.js';
import { isMovable, transferListOf } from './movable.js';
import { queueOptionsSymbol, valueSymbol } from './symbols.js';
import type { AbortSignalAny, PiscinaTask } from './types.js';

/** The checked arguments of `run`. */
export interface Request {
  input: unknown;
  filename: string;
  name: string;
  transferList: readonly object[] | undefined;
  signal: AbortSignalAny | undefined;
}

/** A thread, with the calls that it has been given. */
export type Member = ThreadInfo<Call>;

let nextTaskId = 0;

/** One call to `run`, until it settles. A custom queue holds these, and a load balancer is shown them. */
export class Call extends AsyncResource implements PiscinaTask {
  readonly taskId = nextTaskId++;
  readonly created = now();
  readonly filename: string;
  readonly name: string;
  readonly isAbortable: boolean;
  readonly promise: Promise<unknown>;
  /** The input, until the pool has captured it. Custom queues read it under this name. */
  task: unknown;
  transferList: readonly object[] | undefined;
  /** Set once the pool has it. */
  item: ItemHandle | undefined = undefined;
  /** The thread that it was given to, unless it waits, or is left to whichever thread is free first. */
  member: Member | undefined = undefined;
  /** Its neighbours among the calls in the shared queue. */
  previous: Call | undefined = undefined;
  next: Call | undefined = undefined;
  settled = false;
  #resolve!: (result: unknown) => void;
  #reject!: (error: unknown) => void;
  #stopListening: (() => void) | undefined;

  constructor({ input, filename, name, transferList, signal }: Request, triggerAsyncId: number) {
    super('Piscina.Task', { triggerAsyncId, requireManualDestroy: true });
    const movable = isMovable(input);
    this.task = movable ? input[valueSymbol] : input;
    this.transferList = movable ? [...(transferList ?? []), ...transferListOf(input)] : transferList;
    this.filename = filename;
    this.name = name;
    this.isAbortable = signal !== undefined;
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  get [queueOptionsSymbol](): object | null {
    return (this.task as Partial<PiscinaTask> | null | undefined)?.[queueOptionsSymbol] ?? null;
  }

  listen(signal: AbortSignalAny, onAbort: () => void): void {
    if ('addEventListener' in signal) {
      signal.addEventListener('abort', onAbort, { once: true });
      this.#stopListening = () => signal.removeEventListener('abort', onAbort);
    } else {
      signal.once('abort', onAbort);
      this.#stopListening = () => signal.off('abort', onAbort);
    }
  }

  settle(failed: boolean, outcome: unknown): void {
    this.settled = true;
    this.runInAsyncScope(failed ? this.#reject : this.#resolve, undefined, outcome);
    this.emitDestroy();
    this.#stopListening?.();
  }
}
