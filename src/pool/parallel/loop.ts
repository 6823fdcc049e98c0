/** What all parallel loops share: one call that stands for many items, and ends them all when it ends. */
import { abortError, type FailedAttempt } from '../../api/errors.js';
import type { LoopProgress, RangeOptions, RunOptions } from '../../api/pool-types.js';
import type { Encoder } from '../../codec/index.js';
import { readValueBatch, type ValueBatch } from '../../codec/value-batch.js';
import type { Timers } from '../../platform/timers.js';
import { BYTES, TIMED } from '../../protocol/memory/format.js';
import { type Policy, policyOf } from '../../retry/policy.js';
import type { Admission, Terms } from '../admission/admission.js';
import type { Backpressure } from '../admission/backpressure.js';
import { Watch } from '../admission/cancellation.js';
import type { Keys } from '../admission/keys.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import type { Inputs, StoredInput } from '../items/inputs.js';
import type { Batch, Blame, CancelReason, Item, Reject, Resolve } from '../items/item.js';
import type { ItemStates } from '../items/item-states.js';
import type { Observers } from '../items/observers.js';
import { boundProgress, type OnProgress } from '../items/progress.js';
import type { PoolStatus } from '../items/status.js';
import type { TaskRecord } from '../items/task-table.js';
import type { Redelivery } from '../recovery/redelivery.js';

/** Where an item that was cut from an earlier one carries on. */
export interface Lineage {
  id?: number;
  attempt?: number;
}

/** What parallel loops need of their pool. */
export interface LoopParts {
  policy: Policy;
  status: PoolStatus;
  items: ItemStates;
  inputs: Inputs;
  observers: Observers;
  admission: Admission;
  keys: Keys;
  backpressure: Backpressure;
  redelivery: Redelivery;
  timers: Timers;
  /** The loops that have not ended. */
  running: Set<ParallelLoop>;
  loopEnded(): void;
}

export abstract class ParallelLoop {
  /** Whether it gets to its end with no help from its caller, so that `idle` and `close` wait for it. */
  readonly finishesAlone: boolean;
  readonly parts: LoopParts;
  readonly task: TaskRecord;
  readonly dispatcher: Dispatcher;
  /** The most attempts that its group can have in flight. */
  readonly capacity: number;
  readonly policy: Policy;
  /** The options that apply to each item. */
  readonly itemOptions: RunOptions;
  readonly terms: Terms;
  readonly onProgress: OnProgress<LoopProgress> | undefined;
  /** The unsettled items, each with the index at which it starts. */
  readonly items = new Map<Item, number>();
  over = false;
  private readonly watch: Watch;

  /** The options have been checked. */
  constructor(parts: LoopParts, name: string, options: RangeOptions, finishesAlone: boolean) {
    const { admission } = parts;
    const context = parts.status.isStopped ? undefined : admission.captureContext();
    const { leaseMs, timeoutMs, maxAttempts, retryOnError, backoff, graceMs, priority, group } = options;
    this.parts = parts;
    this.finishesAlone = finishesAlone;
    this.task = admission.taskFor(name, options);
    this.dispatcher = admission.groupNamed(group).dispatcher;
    this.capacity = this.dispatcher.group.capacity;
    this.itemOptions = { leaseMs, timeoutMs, maxAttempts, retryOnError, backoff, graceMs, priority, group };
    this.policy = policyOf(parts.policy, options);
    this.terms = { watched: true, admitted: true, ...admission.captureCall(), captured: { context } };
    this.onProgress = options.onProgress && boundProgress(options.onProgress);
    this.watch = new Watch(parts.timers, name, options, (error, reason) => this.stop(error, reason));
    parts.running.add(this);
  }

  /** Called when the pool has begun to close. */
  closing(): void {}

  /** Ends the call with an error, and cancels what is left of it. */
  stop(error: unknown, reason: CancelReason = 'abort'): void {
    if (this.over) return;
    this.over = true;
    this.failed(error);
    this.cancelFrom(-Infinity, error, reason);
    this.end();
  }

  protected abstract failed(error: unknown): void;

  /** Ends the call with whatever `step` throws. */
  protected attempting(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.stop(error);
    }
  }

  protected end(): void {
    this.over = true;
    this.watch.end();
    this.parts.running.delete(this);
    this.parts.loopEnded();
  }

  protected cancelFrom(index: number, error: unknown, reason: CancelReason): void {
    for (const [item, start] of [...this.items].reverse()) {
      if (start >= index) this.dispatcher.cancel(item, error, reason);
    }
  }

  /** Starts an encoder's content as a worker expects a batch's. */
  beginBatch(encoder: Encoder): void {
    encoder.reset();
    this.parts.inputs.appendContext(encoder, this.terms.captured?.context);
  }

  /** Submits the encoder's content as one item that `batch` answers for. */
  submitBatch(encoder: Encoder, format: number, start: number, batch: Batch, lineage: Lineage): void {
    const { admission } = this.parts;
    const terms = { ...this.terms, ...lineage };
    const item: Item = admission.prepare(this.task, this.itemOptions, terms, noResult, (error) => {
      this.items.delete(item);
      batch.failed(item, error);
    });
    item.ownExtras().batch = batch;
    item.format |= BYTES | TIMED | format;
    item.size = encoder.size;
    this.route(item);
    admission.accept(item, encoder, this.itemOptions, terms, batch.weight);
    this.track(item, start);
  }

  /** Fresh copies of the `count` inputs in the payload of a batch that has kept it. */
  valuesOf(item: Item, count: number): ValueBatch {
    const decoder = this.parts.inputs.open(item.input as StoredInput);
    decoder.next();
    return readValueBatch(decoder, count);
  }

  /** Lists an accepted item. A getter in its input may have ended the loop, which then has no use for it. */
  track(item: Item, start: number): void {
    this.items.set(item, start);
    if (this.over) this.dispatcher.cancel(item, abortError(), 'abort');
  }

  /** A subclass may send a batch another way than the call asked for. */
  protected route(_item: Item): void {}

  /** Ends a batch's item. Whoever calls this counts its parts, or submits them again. */
  dissolve(item: Item): void {
    this.items.delete(item);
    this.parts.items.dissolve(item);
  }

  countSuccesses(count: number): void {
    if (count === 0) return;
    this.task.completed += count;
    this.task.lastSuccessAt = this.parts.items.time;
  }

  /** Makes one call of a batch an item of its own, with this failed attempt as its first. */
  isolate(
    input: unknown,
    start: number,
    lineage: Lineage,
    failure: FailedAttempt,
    blame: Blame,
    settle: Settlers,
  ): void {
    if (this.over) return;
    const { admission, redelivery } = this.parts;
    const terms = { ...this.terms, ...lineage };
    const item: Item = admission.prepare(this.task, this.itemOptions, terms, ...this.tracked(() => item, settle));
    admission.acceptFailed(item, admission.capture(item, input, this.itemOptions, terms), { ...terms, ...lineage });
    this.items.set(item, start);
    redelivery.attemptFailed(item, failure, blame);
  }

  /** Settlers that first take their item off the list. */
  tracked(item: () => Item, [resolve, reject]: Settlers): Settlers {
    const leave = (settle: Resolve) => (outcome: unknown) => {
      this.items.delete(item());
      if (!this.over) settle(outcome);
    };
    return [leave(resolve), leave(reject)];
  }
}

export type Settlers = [resolve: Resolve, reject: Reject];

function noResult(): void {}
