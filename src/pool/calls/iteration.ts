/**
 * The caller's side of `pool.iterate`: it holds a generator's values until the reader takes them, and gives the worker
 * credit for more. When a later attempt starts again, it skips as many values as the reader has had, and compares
 * their digest.
 */
import { abortError, SkuaError } from '../../api/errors.js';
import type { Channel } from '../../codec/channel.js';
import { type AttemptName, CREDIT, type Header, LOST, WINDOW, weightOf } from '../../codec/channel-format.js';
import { lostByPort } from '../../codec/port-payload.js';
import { now } from '../../platform/clock.js';
import { afterTransition } from '../items/callbacks.js';
import type { CancelReason, Item, Membership, Reject, ValueReader } from '../items/item.js';
import { LinkedList } from '../items/linked-list.js';

type Result = IteratorResult<unknown, undefined>;
type Cancel = (item: Item, error: unknown, reason: CancelReason) => void;

interface Held {
  value: unknown;
  header: Header;
  weight: number;
  previous: Held | undefined;
  next: Held | undefined;
}

export class Iteration implements ValueReader {
  item: Item | undefined = undefined;
  private readonly cancelItem: Cancel;
  private readonly signal: AbortSignal | undefined;
  private held = new LinkedList<Held>();
  private readonly waiters: { resolve: (result: Result) => void; reject: Reject; iterator: object }[] = [];
  /** Set once no more values will come. */
  private ending: { failed: boolean; error: unknown } | undefined;
  private handedOver = 0;
  /** That of the last value that was handed over, with the digest of all of them. */
  private lastHeader: Header | undefined;

  // The rest is about the latest attempt that has sent a value.
  private source: (AttemptName & { channel: Channel }) | undefined;
  private toSkip = 0;
  /** The weight of the values for which the worker has had no credit, and how much of that has been taken. */
  private owed = 0;
  private taken = 0;
  private hasBeenActive = false;
  private activeAt = 0;
  /** Resolves when an attempt that was taken away has stopped. */
  private stopped: Promise<void> | undefined;

  constructor(cancel: Cancel, signal: AbortSignal | undefined) {
    this.cancelItem = cancel;
    this.signal = signal;
  }

  yielded(channel: Channel, header: Header, value: unknown, size: number): void {
    if (this.ending !== undefined) return;
    const { slot, itemId, attempt } = header;
    const weight = weightOf(size);
    if (attempt !== this.source?.attempt) this.restart({ slot, itemId, attempt, channel });
    this.owed += weight;
    this.hasBeenActive = true;
    if (this.toSkip > 0) this.skip(header, weight);
    else if (value === LOST) this.giveUp(lostByPort('yielded value'));
    else if (this.waiters.length > 0) this.waiters.shift()?.resolve(this.handOver(value, header, weight));
    else this.held.push({ value, header, weight, previous: undefined, next: undefined });
  }

  renewedAt(attempt: number): number {
    if (attempt !== this.source?.attempt) return 0;
    // The clock is read here, and not for every value, so a lease may last up to twice its length after the last one.
    if (this.hasBeenActive || this.owed >= WINDOW) this.activeAt = now();
    this.hasBeenActive = false;
    return this.activeAt;
  }

  fenced(): Membership {
    let end = (): void => {};
    this.stopped = new Promise((resolve) => {
      end = resolve;
    });
    return { end };
  }

  succeeded(): void {
    if (this.item?.extras.attempt !== this.source?.attempt) this.restart(undefined);
    if (this.toSkip > 0) this.end(true, this.divergence());
    else this.end(false, undefined);
  }

  /** The values that came before a task's own failure are still handed over, and those before a cancellation are not. */
  failed(error: unknown, why: Parameters<Reject>[1]): void {
    if (typeof why === 'string') this.held = new LinkedList();
    this.end(true, error);
  }

  /** `iterator` is held for as long as the call waits, since its reader may keep nothing but the promise. */
  next(iterator: object): Promise<Result> {
    if (this.ending !== undefined && this.held.first !== undefined && this.signal?.aborted) {
      this.held = new LinkedList();
      this.ending = { failed: true, error: abortError(this.signal.reason) };
    }
    const { first } = this.held;
    if (first !== undefined) {
      this.held.remove(first);
      return Promise.resolve(this.handOver(first.value, first.header, first.weight));
    }
    return new Promise((resolve, reject) => {
      this.waiters.push({ resolve, reject, iterator });
      if (this.ending !== undefined) this.answerWaiters();
    });
  }

  /** Ends the task for a reader that wants no more. Resolves once its `finally` has run, or its thread has gone. */
  async leave(): Promise<void> {
    this.ending = { failed: false, error: undefined };
    this.held = new LinkedList();
    this.answerWaiters();
    this.cancel(abortError(), 'abort');
    await this.stopped;
  }

  cancel(error: unknown, reason: CancelReason): void {
    if (this.item !== undefined) this.cancelItem(this.item, error, reason);
  }

  /** What an earlier attempt sent and the reader has not seen is dropped, so it need not come the same again. */
  private restart(source: Iteration['source']): void {
    this.source = source;
    this.held = new LinkedList();
    this.toSkip = this.handedOver;
    this.owed = this.taken = 0;
  }

  private skip({ first, second }: Header, weight: number): void {
    this.giveCredit(weight);
    if (--this.toSkip > 0 || (first === this.lastHeader?.first && second === this.lastHeader.second)) return;
    this.giveUp(this.divergence());
  }

  private giveUp(error: SkuaError): void {
    this.end(true, error);
    afterTransition(() => this.cancel(error, 'invalid'));
  }

  private divergence(): SkuaError {
    const problem =
      `Task "${this.item?.task.name}" started again after a failed attempt, and did not repeat the ${this.handedOver} ` +
      'values that had been read: make it yield the same values for the same input, or give it maxAttempts: 1';
    return new SkuaError('SKUA_DIVERGED', problem);
  }

  private handOver(value: unknown, header: Header, weight: number): Result {
    this.handedOver++;
    this.lastHeader = header;
    this.giveCredit(weight);
    return { value, done: false };
  }

  private giveCredit(weight: number): void {
    this.taken += weight;
    if (this.taken < WINDOW / 2 || this.ending !== undefined || this.source === undefined) return;
    const { channel, slot, itemId, attempt } = this.source;
    channel.send({ kind: CREDIT, slot, itemId, attempt, first: this.taken, second: 0 });
    this.owed -= this.taken;
    this.taken = 0;
    this.hasBeenActive = true;
  }

  private end(failed: boolean, error: unknown): void {
    this.ending ??= { failed, error };
    this.answerWaiters();
  }

  /** As with a generator, one call gets the error, and later ones hear that it is done. */
  private answerWaiters(): void {
    for (const { resolve, reject } of this.waiters.splice(0)) {
      if (this.ending?.failed) reject(this.ending.error);
      else resolve({ value: undefined, done: true });
      this.ending = { failed: false, error: undefined };
    }
  }
}
