/** Implements `pool.stream`: a loop over elements that pulls inputs only as fast as its results are read. */
import { abortError } from '../../api/errors.js';
import type { StreamOptions } from '../../api/pool-types.js';
import type { ValueBatch } from '../../codec/value-batch.js';
import { checkOptions } from '../../options/checks.js';
import { STREAM_CHECKS } from '../admission/run-options.js';
import type { Reject } from '../items/item.js';
import { Elements, sourceOfElements } from './elements.js';
import type { LoopParts } from './loop.js';
import { type Consumer, fulfilled, Reorder, rejected, withIndex } from './results.js';
import type { Source } from './source.js';

const DONE: IteratorResult<unknown> = Object.freeze({ done: true, value: undefined });

/** The results that a stream's reader has not taken yet, and the reads that wait for more. */
class Outlet implements Consumer {
  readonly finishesAlone = false;
  readonly maxChunkSize = 1024;
  elements: Elements | undefined;
  private readonly collects: boolean;
  private readonly order: Reorder | undefined;
  private readonly signal: AbortSignal | undefined;
  private runs: ValueBatch[] = [];
  private position = 0;
  private taken = 0;
  private consumed = 0;
  private readonly reads: { resolve: (step: IteratorResult<unknown>) => void; reject: Reject }[] = [];
  /** Whether a read has had to wait since this was last asked. */
  private starved = false;
  private ended = false;
  /** Thrown once the results before it have been read. */
  private failure: { index: number; error: unknown } | undefined;

  constructor({ onError, ordered, signal }: StreamOptions<never>) {
    this.signal = signal;
    this.collects = onError === 'collect';
    this.order = ordered === false ? undefined : new Reorder((run) => this.runs.push(run));
  }

  read(): Promise<IteratorResult<unknown>> {
    // The loop stops listening once it has all its results, but an abort still wins over those that are unread.
    if (this.ended && this.runs.length > 0 && this.signal?.aborted) this.fail(abortError(this.signal.reason));
    if (this.runs.length > 0) return Promise.resolve(this.shift());
    return new Promise((resolve, reject) => {
      this.starved = true;
      this.reads.push({ resolve, reject });
      this.answer();
    });
  }

  hasRoom(pulled: number, window: number): boolean {
    return pulled - this.consumed < window;
  }

  isWaiting(): boolean {
    const { starved } = this;
    this.starved = false;
    return starved || this.reads.length > 0;
  }

  take(start: number, results: ValueBatch): void {
    this.add(start, this.collects ? fulfilled(start, results) : results);
  }

  takeFailure(index: number, error: unknown): void {
    if (this.collects) {
      this.add(index, [rejected(index, error)]);
    } else if (this.order !== undefined) {
      this.failAt(index, withIndex(error, index));
    } else {
      this.failure = { index, error: withIndex(error, index) };
      this.elements?.cutAt(0, this.failure.error);
    }
  }

  failAt(index: number, error: unknown): void {
    if (index < (this.failure?.index ?? Infinity)) this.failure = { index, error };
    this.elements?.cutAt(index, error);
  }

  hasAll(count: number): boolean {
    return (this.order?.next ?? this.taken) >= count;
  }

  finish(): void {
    this.ended = true;
    this.answer();
  }

  fail(error: unknown): void {
    this.runs = [];
    this.failure = { index: 0, error };
    this.finish();
  }

  /** The reader has left. */
  abandon(): void {
    this.runs = [];
    this.failure = undefined;
    this.finish();
    this.elements?.stop(abortError());
    this.failure = undefined;
  }

  private add(start: number, run: ValueBatch): void {
    this.taken += run.length;
    if (this.order === undefined) this.runs.push(run);
    else this.order.add(start, run);
    this.answer();
  }

  private shift(): IteratorResult<unknown> {
    const [run] = this.runs;
    const value = run[this.position++];
    if (this.position === run.length) {
      this.runs.shift();
      this.position = 0;
      this.consumed += run.length;
      this.elements?.fillSoon();
    }
    return { done: false, value };
  }

  private answer(): void {
    while (this.reads.length > 0 && (this.runs.length > 0 || this.ended)) {
      const { resolve, reject } = this.reads.shift() as (typeof this.reads)[0];
      if (this.runs.length > 0) {
        resolve(this.shift());
      } else if (this.failure === undefined) {
        resolve(DONE);
      } else {
        reject(this.failure.error);
        this.failure = undefined;
      }
    }
  }
}

/** What `stream` returns. Nothing is checked, pulled or run before the first read. */
export class ElementStream implements AsyncIterableIterator<unknown> {
  #start: (() => Outlet) | undefined;
  #outlet: Outlet | undefined;
  #source: Source | undefined;

  constructor(parts: LoopParts, task: string, inputs: unknown, options: StreamOptions<never>) {
    this.#start = () => {
      checkOptions(options, STREAM_CHECKS);
      const outlet = new Outlet(options);
      this.#source = sourceOfElements(inputs);
      outlet.elements = new Elements(parts, task, this.#source, options, outlet);
      outlet.elements.fill();
      return outlet;
    };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<unknown>> {
    const start = this.#start;
    this.#start = undefined;
    try {
      this.#outlet ??= start?.();
    } catch (error) {
      return Promise.reject(error);
    }
    return this.#outlet?.read() ?? Promise.resolve(DONE);
  }

  async return(value?: unknown): Promise<IteratorResult<unknown>> {
    this.#start = undefined;
    this.#outlet?.abandon();
    await this.#source?.close();
    await this.#source?.release?.();
    return { done: true, value };
  }
}
