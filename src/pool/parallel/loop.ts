import { AsyncResource } from 'node:async_hooks';
import type { FailedAttempt } from '../../api/errors.js';
import type { LoopProgress, RangeOptions, RunOptions } from '../../api/pool-types.js';
import type { Encoder } from '../../codec/index.js';
import type { SignalReason } from '../../codec/port-messages.js';
import { BYTES, TIMED } from '../../protocol/memory/format.js';
import { type Policy, policyOf } from '../../retry/policy.js';
import type { Terms } from '../admission/admission.js';
import { endWatch, startWatch, throwIfCancelled, type Watch } from '../admission/cancellation.js';
import type { Coordinator } from '../coordinator.js';
import type { Group } from '../dispatch/dispatcher.js';
import type { Batch, Extras, Item, Settle } from '../items/item.js';
import { boundProgress, type OnProgress } from '../items/progress.js';
import type { TaskRecord } from '../items/task-table.js';
import type { ActiveLoop } from '../lifecycle.js';
import type { Blame } from '../recovery/redelivery.js';

/** Where an item that was cut from an earlier one carries on. */
export interface Lineage {
  id?: number;
  attempt?: number;
}

/** What all parallel loops share: one call that stands for many items, and ends them all when it ends. */
export abstract class Loop implements ActiveLoop {
  readonly finishesAlone: boolean;
  readonly coordinator: Coordinator;
  readonly task: TaskRecord;
  readonly group: Group;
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
  constructor(coordinator: Coordinator, name: string, options: RangeOptions, finishesAlone: boolean) {
    const { lifecycle, tasks, intake, settings, timers } = coordinator;
    if (!lifecycle.isOpen) throw lifecycle.refusal();
    const { leaseMs, timeoutMs, maxAttempts, retryOnError, backoff, priority, group } = options;
    this.coordinator = coordinator;
    this.finishesAlone = finishesAlone;
    this.task = tasks.get(name);
    this.group = intake.groupOf(group);
    this.itemOptions = { leaseMs, timeoutMs, maxAttempts, retryOnError, backoff, priority, group };
    this.policy = policyOf(settings.policy, options);
    const caller = coordinator.observers.watchSubmissions ? new AsyncResource('skua.loop') : undefined;
    this.terms = { watched: true, admitted: true, caller, captured: { context: settings.context?.capture() } };
    this.onProgress = options.onProgress && boundProgress(options.onProgress);
    throwIfCancelled(name, options);
    this.watch = startWatch(timers, name, options, (error, reason) => this.stop(error, reason));
    lifecycle.loops.add(this);
  }

  closing(): void {}

  /** Ends the call with an error, and cancels what is left of it. */
  stop(error: unknown, reason: SignalReason = 'abort'): void {
    if (this.over) return;
    this.over = true;
    this.failed(error);
    this.cancelFrom(-Infinity, error, reason);
    this.end();
  }

  protected abstract failed(error: unknown): void;

  protected end(): void {
    const { timers, lifecycle } = this.coordinator;
    this.over = true;
    endWatch(timers, this.watch);
    lifecycle.loops.delete(this);
    lifecycle.check();
  }

  protected cancelFrom(index: number, error: unknown, reason: SignalReason): void {
    for (const [item, start] of [...this.items].reverse()) {
      if (start >= index) this.coordinator.cancel(item, error, reason);
    }
  }

  /** Starts an encoder's content as a worker expects a batch's. */
  beginBatch(encoder: Encoder): void {
    encoder.reset();
    this.coordinator.inputs.appendContext(encoder, this.terms.captured?.context);
  }

  /** Submits the encoder's content as one item that `batch` answers for. */
  submitBatch(encoder: Encoder, format: number, start: number, batch: Batch, lineage: Lineage): void {
    const { intake } = this.coordinator;
    const terms = { ...this.terms, ...lineage };
    const item: Item = intake.prepare(this.task, this.itemOptions, terms, noResult, (error) => {
      this.items.delete(item);
      batch.failed(item, error);
    });
    (item.extras as Extras).batch = batch;
    item.format |= BYTES | TIMED | format;
    item.size = encoder.size;
    this.route(item);
    intake.accept(item, encoder, this.itemOptions, terms, batch.weight);
    this.items.set(item, start);
  }

  /** A chance to send a batch another way than the call asked for. */
  protected route(_item: Item): void {}

  /** Takes a batch off the books. Its parts are counted, and submitted again, by whoever calls this. */
  retireBatch(item: Item): void {
    this.items.delete(item);
    this.coordinator.retire(item);
  }

  countSuccesses(count: number): void {
    if (count === 0) return;
    this.task.completed += count;
    this.task.lastSuccessAt = this.coordinator.pump.time;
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
    const { intake, inputs, recovery } = this.coordinator;
    const terms = { ...this.terms, ...lineage };
    const item: Item = intake.prepare(this.task, this.itemOptions, terms, ...this.tracked(() => item, settle));
    const encoder = intake.capture(item, input, this.itemOptions, terms);
    if (encoder !== undefined) item.input = inputs.store(encoder);
    this.coordinator.enter(item, lineage.id === undefined ? 1 : 0);
    item.id = lineage.id ?? item.id;
    this.items.set(item, start);
    recovery.attemptFailed(item, failure, blame);
  }

  /** Settlers that first take their item off the list. */
  tracked(item: () => Item, [resolve, reject]: Settlers): Settlers {
    const leave = (settle: Settle) => (outcome: unknown) => {
      this.items.delete(item());
      if (!this.over) settle(outcome);
    };
    return [leave(resolve), leave(reject)];
  }
}

export type Settlers = [resolve: Settle, reject: Settle];

function noResult(): void {}
