/** Starts the calls of `pool.iterate`, and ends those whose reader has gone or whose pool is closing. */
import type { IterateOptions } from '../api/pool-types.js';
import { checkOptions } from '../options/checks.js';
import type { Timers } from '../platform/timers.js';
import type { Admission } from './admission/admission.js';
import type { Backpressure } from './admission/backpressure.js';
import { ITERATE_CHECKS } from './admission/run-options.js';
import { Iteration } from './calls/iteration.js';
import type { Reject } from './items/item.js';
import { boundProgress } from './items/progress.js';
import type { PoolStatus } from './items/status.js';

interface Parts {
  admission: Admission;
  backpressure: Backpressure;
  status: PoolStatus;
  timers: Timers;
  wakeAckLoop(): void;
}

/** An iterator that has been dropped half read would keep its worker for ever. */
const dropped = new FinalizationRegistry<Iteration>((iteration) => iteration.leave());

/** What the caller gets. The pool does not hold it, so that it can be collected. */
class TaskValues implements AsyncIterableIterator<unknown> {
  readonly #iteration: Iteration;
  readonly #leave: () => Promise<void>;

  constructor(iteration: Iteration, leave: () => Promise<void>) {
    this.#leave = leave;
    this.#iteration = iteration;
    dropped.register(this, iteration);
  }

  next(): Promise<IteratorResult<unknown>> {
    return this.#iteration.next(this);
  }

  async return(value?: unknown): Promise<IteratorResult<unknown>> {
    await this.#leave();
    return { value, done: true };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#leave();
  }
}

export class Iterations {
  /** How many readers have left their loops, and wait for their tasks to stop. */
  leaving = 0;
  private readonly parts: Parts;
  private readonly open = new Set<Iteration>();

  constructor(parts: Parts) {
    this.parts = parts;
  }

  /** Never throws: the first `next` rejects. */
  start(name: string, input: unknown, options: IterateOptions): AsyncIterableIterator<unknown> {
    const { admission, backpressure } = this.parts;
    const reader = new Iteration((item, error, reason) => admission.cancel(item, error, reason), options?.signal);
    const resolve = (): void => {
      this.open.delete(reader);
      reader.succeeded();
    };
    const reject: Reject = (error, why) => {
      this.open.delete(reader);
      reader.failed(error, why);
    };
    try {
      checkOptions(options, ITERATE_CHECKS);
      const terms = { watched: true, reader, onProgress: options.onProgress && boundProgress(options.onProgress) };
      this.open.add(reader);
      reader.item = admission.run(admission.taskFor(name, options), input, options, terms, resolve, reject);
      backpressure.announce();
    } catch (error) {
      reject(error);
    }
    return new TaskValues(reader, () => this.leave(reader));
  }

  /** The item has settled by the time that its task stops, so nothing else would keep the process alive for the reader. */
  private async leave(reader: Iteration): Promise<void> {
    this.leaving++;
    this.parts.wakeAckLoop();
    await reader.leave();
    this.leaving--;
    this.parts.wakeAckLoop();
  }

  /** A generator may be endless, or its reader may wait for `close`, so each gets only so long to finish. */
  closeAfter(ms: number): void {
    const { timers, status } = this.parts;
    for (const iteration of this.open) timers.after(ms, () => iteration.cancel(status.refusal(), 'closed'));
  }
}
