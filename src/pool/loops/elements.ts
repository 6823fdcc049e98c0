import { now, SLICE_MS, setImmediate, soon } from '../../clock.js';
import type { Encoder } from '../../codec/index.js';
import type { FailedAttempt } from '../../errors.js';
import { CHUNK, HALT } from '../../protocol/format.js';
import { checkOptions } from '../checks.js';
import type { Coordinator } from '../coordinator.js';
import type { StoredInput } from '../inputs.js';
import type { Extras, Item, Outcomes } from '../item.js';
import { timeLimit } from '../policy.js';
import type { Blame } from '../recovery.js';
import { RUN_CHECKS } from '../run-options.js';
import type { MapOptions, RunOptions } from '../types.js';
import { type Lineage, Loop, type Settlers } from './loop.js';
import type { Consumer } from './results.js';
import { Source } from './source.js';

/** Long enough that a chunk's own cost is small beside its work, and short enough to balance. */
const CHUNK_MS = 0.4;
const CHUNK_BYTES = 64 * 1024;
/** Items kept in flight for each place on a worker, so that none waits for the coordinator. */
const CHUNKS_PER_SEAT = 8;
const SINGLES_PER_SEAT = 256;
const MAX_BYTES_IN_FLIGHT = 64 * 2 ** 20;

/** Consecutive inputs, encoded and not yet submitted. */
interface OpenChunk {
  readonly encoder: Encoder;
  start: number;
  count: number;
}

/** The engine of `map` and `stream`: pulls inputs, batches them by measured time, and hands outcomes to a consumer. */
export class Elements extends Loop {
  private readonly consumer: Consumer;
  private readonly source: Source;
  private readonly options: MapOptions<unknown>;
  /** Whether an option needs each element to be an item of its own. */
  private readonly singly: boolean;
  private readonly open: OpenChunk;
  private chunkSize = 1;
  private pulled = 0;
  private done = 0;
  private bytesInFlight = 0;
  private fillScheduled = false;
  private flushScheduled = false;
  /** Detaches the elements that wait on a key, whose items may have other callers. */
  private keyed: AbortController | undefined;
  private keyedWaiting = 0;
  /** Set once nothing more is to be pulled. */
  private drained = false;
  /** The index from which outcomes are no longer wanted. */
  private limit = Infinity;

  constructor(
    coordinator: Coordinator,
    name: string,
    inputs: unknown,
    options: MapOptions<unknown>,
    consumer: Consumer,
  ) {
    Source.check(inputs);
    const source = new Source(inputs);
    super(coordinator, name, options, consumer.finishesAlone);
    const { key, affinity, transfer, delayMs } = options;
    this.consumer = consumer;
    this.source = source;
    this.options = { ...options };
    this.singly =
      this.policy.maxAttempts === 1 ||
      timeLimit(this.policy) !== Infinity ||
      (key ?? affinity ?? transfer ?? delayMs) !== undefined;
    this.open = { encoder: coordinator.inputs.newEncoder(), start: 0, count: 0 };
  }

  /** Pulls and submits inputs while there is room, for one slice of time. */
  fill(): void {
    const { source } = this;
    const until = now() + SLICE_MS;
    try {
      while (!this.over && !this.drained && !source.pulling && this.hasRoom()) {
        if (source.asyncIterator !== undefined) this.pullAsync(source.asyncIterator);
        else if (source.indexed !== undefined) this.pullIndexed(source.indexed);
        else this.pullSync(source.iterator as Iterator<unknown>);
        if (now() < until) continue;
        this.fillSoon(setImmediate);
        break;
      }
    } catch (error) {
      this.stop(error);
    }
  }

  /** Later, since this is called from inside the coordinator, where a user's generator must not run. */
  fillSoon(schedule: (callback: () => void) => void = soon): void {
    if (this.fillScheduled) return;
    this.fillScheduled = true;
    schedule(() => {
      this.fillScheduled = false;
      this.fill();
    });
  }

  /** Gives up the elements from `index` on, and lets those before it finish. */
  cutAt(index: number, error: unknown): void {
    this.drained = true;
    this.limit = Math.min(this.limit, index);
    if (this.open.start >= index) this.open.count = 0;
    this.cancelFrom(index, error, 'abort');
    this.flush(this.open, {});
    this.source.close();
    this.endIfDone();
  }

  closeSource(): Promise<void> {
    return this.source.close();
  }

  override closing(): void {
    if (!this.finishesAlone && !this.drained) this.sourceFailed(this.coordinator.lifecycle.refusal());
  }

  protected failed(error: unknown): void {
    this.keyed?.abort(error);
    this.consumer.fail(error);
    this.source.close();
  }

  protected override batchFailed(start: number, error: unknown): void {
    if (start < this.limit) this.stop(error);
  }

  private hasRoom(): boolean {
    const { capacity } = this.group;
    const { meter } = this.coordinator;
    const inFlight = this.items.size + this.keyedWaiting;
    const most = capacity * (this.singly ? SINGLES_PER_SEAT : CHUNKS_PER_SEAT);
    if (inFlight >= most || (inFlight > capacity && this.bytesInFlight > MAX_BYTES_IN_FLIGHT)) return false;
    if (!this.consumer.hasRoom(this.pulled, capacity * CHUNKS_PER_SEAT * this.chunkSize)) return false;
    if (meter.hasRoom(() => this.group.hasFreeSeat())) return true;
    // The loop's own results will bring it back. With none to come, it waits for those of others.
    if (inFlight === 0) meter.whenLow(() => this.fillSoon(setImmediate));
    return false;
  }

  /** Chunks shrink towards a known end, so that the workers finish together. */
  private nextChunkSize(): number {
    const left = (this.source.length ?? Infinity) - this.pulled;
    return this.singly ? 1 : Math.max(1, Math.min(this.chunkSize, Math.ceil(left / (2 * this.group.capacity))));
  }

  private pullIndexed(inputs: ArrayLike<unknown>): void {
    const { open } = this;
    const end = Math.min(inputs.length, this.pulled + this.nextChunkSize());
    while (this.pulled < end && !this.drained && !this.over) {
      this.add(inputs[this.pulled]);
      if (open.encoder.size > CHUNK_BYTES) break;
    }
    this.flush(open, {});
    if (this.pulled >= inputs.length) this.sourceEnded();
  }

  private pullSync(iterator: Iterator<unknown>): void {
    const { open } = this;
    const until = now() + CHUNK_MS;
    for (let count = 1, size = this.nextChunkSize(); count <= size && !this.drained && !this.over; count++) {
      let step: IteratorResult<unknown>;
      try {
        step = iterator.next();
      } catch (error) {
        this.source.exhausted = true;
        this.sourceFailed(error);
        return;
      }
      if (step.done) this.sourceEnded();
      else this.add(step.value);
      // A slow source must not hold the event loop, but the clock costs more than a quick one's step.
      if (open.encoder.size > CHUNK_BYTES || ((count < 8 || count % 8 === 0) && now() > until)) break;
    }
    this.flush(open, {});
  }

  private async pullAsync(iterator: AsyncIterator<unknown>): Promise<void> {
    const { source, open } = this;
    source.pulling = true;
    try {
      do {
        const step = await iterator.next();
        if (this.over || this.drained) return;
        if (step.done) this.sourceEnded();
        else this.add(step.value);
        if (open.count >= this.chunkSize || open.encoder.size > CHUNK_BYTES) this.flush(open, {});
        else if (open.count === 1) this.flushWhenSourceWaits();
      } while (open.count > 0);
    } catch (error) {
      source.exhausted = true;
      this.sourceFailed(error);
    } finally {
      source.pulling = false;
    }
    this.fill();
  }

  /** If the event loop turns before a chunk is full, its source is slow, and what there is must not wait for it. */
  private flushWhenSourceWaits(): void {
    if (this.flushScheduled) return;
    this.flushScheduled = true;
    setImmediate(() => {
      this.flushScheduled = false;
      this.flush(this.open, {});
    });
  }

  private sourceEnded(): void {
    this.source.exhausted = true;
    this.flush(this.open, {});
    this.drained = true;
    this.endIfDone();
  }

  private sourceFailed(error: unknown): void {
    if (this.over || this.drained) return;
    this.flush(this.open, {});
    this.consumer.failAt(this.pulled, error);
  }

  private add(input: unknown): void {
    const { open } = this;
    const index = this.pulled++;
    if (open.count === 0) {
      open.start = index;
      if (!this.singly) this.beginBatch(open.encoder);
    }
    try {
      if (this.singly) {
        this.submitSingle(input, index);
        return;
      }
      open.encoder.append(input);
      open.count++;
    } catch (error) {
      this.flush(open, {});
      this.task.failed++;
      this.deliverFailure(index, error);
    }
  }

  private flush(chunk: OpenChunk, lineage: Lineage): void {
    const { encoder, start, count } = chunk;
    chunk.count = 0;
    if (count === 0 || this.over) return;
    const { size } = encoder;
    const settle = (item: Item): void => {
      this.bytesInFlight -= size;
      this.retireBatch(item);
    };
    try {
      this.submitBatch(
        encoder,
        CHUNK | (this.options.onError === 'collect' ? 0 : HALT),
        start,
        {
          weight: count,
          finished: (item, outcomes) => {
            settle(item);
            this.chunkFinished(item, start, count, outcomes);
          },
          lost: (item, position, failure, blame) => {
            settle(item);
            this.chunkLost(item, start, count, Math.min(Math.max(position, 0), count - 1), failure, blame);
          },
        },
        lineage,
      );
      this.bytesInFlight += size;
    } catch (error) {
      this.stop(error);
    }
  }

  private submitSingle(input: unknown, index: number): void {
    const { intake, keys } = this.coordinator;
    const { key, affinity, transfer, delayMs } = this.options;
    const options: RunOptions = {
      ...this.itemOptions,
      delayMs,
      key: key?.(input),
      affinity: affinity?.(input),
      transfer: transfer?.(input),
    };
    if ((key ?? affinity ?? transfer) !== undefined) checkOptions(options, RUN_CHECKS);
    if (options.key === undefined) {
      const item: Item = intake.submit(
        this.task,
        input,
        options,
        this.terms,
        ...this.tracked(() => item, this.settlersOf(index)),
      );
      this.items.set(item, index);
      return;
    }
    this.keyed ??= new AbortController();
    const [resolve, reject] = this.settlersOf(index).map((settle) => (outcome: unknown) => {
      this.keyedWaiting--;
      if (!this.over) settle(outcome);
    });
    this.keyedWaiting++;
    try {
      keys.submit(
        this.task,
        options.key,
        input,
        { ...options, signal: this.keyed.signal },
        this.terms,
        resolve,
        reject,
      );
    } catch (error) {
      this.keyedWaiting--;
      throw error;
    }
  }

  private settlersOf(index: number): Settlers {
    return [
      (result) => {
        if (this.singly) this.resize(SINGLES_PER_SEAT / CHUNKS_PER_SEAT);
        this.deliver(index, [result]);
      },
      (error) => this.deliverFailure(index, error),
    ];
  }

  private deliver(start: number, results: unknown[]): void {
    if (results.length === 0 || this.over) return;
    this.done += results.length;
    this.consumer.take(start, results);
    this.afterOutcome();
  }

  private deliverFailure(index: number, error: unknown): void {
    if (this.over || index >= this.limit) return;
    this.done++;
    this.consumer.takeFailure(index, error);
    this.afterOutcome();
  }

  private afterOutcome(): void {
    if (this.over) return;
    const total = this.source.exhausted && this.limit === Infinity ? this.pulled : this.source.length;
    this.onProgress?.({ done: this.done, total });
    this.fillSoon();
    this.endIfDone();
  }

  private endIfDone(): void {
    if (this.over || !this.drained || !this.consumer.hasAll(Math.min(this.pulled, this.limit))) return;
    this.keyed?.abort();
    this.consumer.finish();
    this.end();
  }

  /** Chunks grow by doubling, and only while the consumer keeps up: a larger one is no use to a slow reader. */
  private resize(fitting: number): void {
    const most = this.consumer.isWaiting() ? 2 * this.chunkSize : this.chunkSize;
    this.chunkSize = Math.max(1, Math.min(Math.floor(fitting), most, this.consumer.maxChunkSize));
  }

  private chunkFinished(
    item: Item,
    start: number,
    count: number,
    { values, failures, size, elapsedMs }: Outcomes,
  ): void {
    const done = values.length;
    this.resize(Math.min((done * CHUNK_MS) / elapsedMs, (done * 4 * CHUNK_BYTES) / size));
    this.countSuccesses(done - failures.length);
    const retries = this.policy.retryOnError !== false;
    const inputs = done < count || (retries && failures.length > 0) ? this.inputsOf(item, count) : [];
    const { attempt } = item.extras as Extras;
    let from = 0;
    for (const marked of failures) {
      const position = marked < 0 ? ~marked : marked;
      const cause = values[position];
      this.deliver(start + from, values.slice(from, position));
      from = position + 1;
      if (retries && marked >= 0 && this.wants(start + position)) {
        const lineage = { id: item.id + position, attempt };
        this.isolate(
          inputs[position],
          start + position,
          lineage,
          { reason: 'error', cause },
          'charged',
          this.settlersOf(start + position),
        );
      } else {
        this.task.failed++;
        this.deliverFailure(start + position, cause);
      }
    }
    this.deliver(start + from, from === 0 ? values : values.slice(from));
    this.resubmit(item, start, inputs, done, count, attempt);
  }

  /** Only an element that was alone in its chunk is charged; the one that was running is given that chance next. */
  private chunkLost(
    item: Item,
    start: number,
    count: number,
    position: number,
    failure: FailedAttempt,
    blame: Blame,
  ): void {
    const inputs = this.inputsOf(item, count);
    const { attempt } = item.extras as Extras;
    const ownBlame = count > 1 && blame === 'charged' ? 'bystander' : blame;
    if (this.wants(start + position)) {
      const lineage = { id: item.id + position, attempt };
      this.isolate(inputs[position], start + position, lineage, failure, ownBlame, this.settlersOf(start + position));
    }
    this.resubmit(item, start, inputs, 0, position, attempt + 1);
    this.resubmit(item, start, inputs, position + 1, count, attempt);
  }

  private wants(index: number): boolean {
    return !this.over && index < this.limit;
  }

  private inputsOf(item: Item, count: number): unknown[] {
    const decoder = this.coordinator.inputs.open(item.input as StoredInput);
    decoder.next();
    return Array.from({ length: count }, () => decoder.next());
  }

  private resubmit(item: Item, start: number, inputs: unknown[], from: number, to: number, attempt: number): void {
    if (from >= to) return;
    const encoder = this.coordinator.inputs.newEncoder();
    const size = Math.min(this.chunkSize, Math.ceil((to - from) / this.group.capacity));
    for (let first = from; first < to && this.wants(start + first); first += size) {
      const count = Math.min(size, to - first);
      this.beginBatch(encoder);
      for (let position = first; position < first + count; position++) encoder.append(inputs[position]);
      this.flush({ encoder, start: start + first, count }, { id: item.id + first, attempt });
    }
  }
}
