/** Drives a `map` or `stream`: how much is pulled from its source and when, and when the call is over. */
import type { MapOptions } from '../../api/pool-types.js';
import { type ValueBatch, ValueBatchWriter } from '../../codec/value-batch.js';
import { now, SLICE_MS, setImmediate, setTimeout, soon } from '../../platform/clock.js';
import { Chunk, type ChunkOwner } from './chunk.js';
import { type LoopParts, ParallelLoop, type Settlers } from './loop.js';
import type { Consumer } from './results.js';
import { Singles } from './singles.js';
import type { Inlet, Source } from './source.js';

/** Long enough that a chunk's own cost is small beside its work, and short enough to balance. */
const CHUNK_MS = 0.4;
/** One slow chunk may be only a pause of its thread, and one that is too large is soon handed back. */
const STEEPEST_SHRINK = 4;
const CHUNK_INPUT_BYTES = 64 * 1024;
const CHUNK_RESULT_BYTES = 256 * 1024;
/** Items kept in flight for each place on a worker, so that none waits for the coordinator. */
const CHUNKS_PER_CELL = 8;
const SINGLES_PER_CELL = 128;
const MAX_BYTES_IN_FLIGHT = 64 * 2 ** 20;
/** How often a loop looks for room in a queue that others have filled. */
const FULL_QUEUE_MS = 2;

export class Elements extends ParallelLoop implements Inlet, ChunkOwner {
  readonly collects: boolean;
  chunkSize = 1;
  private readonly consumer: Consumer;
  private readonly source: Source;
  private readonly singles: Singles;
  /** The latest inputs, which have not been submitted yet. */
  private readonly open: ValueBatchWriter;
  private pulled = 0;
  private done = 0;
  private total: number | undefined;
  private fillScheduled = false;
  /** Set once nothing more is to be pulled. */
  private drained = false;
  /** The index from which outcomes are no longer wanted. */
  private limit = Infinity;

  constructor(parts: LoopParts, name: string, source: Source, options: MapOptions<never>, consumer: Consumer) {
    super(parts, name, options, consumer.finishesAlone);
    this.collects = options.onError === 'collect';
    this.consumer = consumer;
    this.source = source;
    this.total = source.length;
    this.singles = new Singles(this, options as MapOptions<unknown>);
    this.open = new ValueBatchWriter(parts.inputs.newEncoder());
  }

  /** Pulls and submits inputs while there is room, for one slice of time. */
  fill(until = now() + SLICE_MS): void {
    const { source } = this;
    while (!this.drained && !source.pulling && this.hasRoom()) {
      // Chunks shrink towards a known end, so that the workers finish together.
      const share = Math.ceil(((source.length ?? Infinity) - this.pulled) / (2 * this.capacity));
      source.pull(Math.max(1, Math.min(this.chunkSize, share)), this)?.then(() => this.fill(until));
      if (now() < until) continue;
      this.fillSoon(setImmediate);
      return;
    }
  }

  /** Fills later, because the caller may be in a transition, where a user's generator must not run. */
  fillSoon(schedule: (callback: () => void) => void = soon): void {
    if (this.fillScheduled) return;
    this.fillScheduled = true;
    schedule(() => {
      this.fillScheduled = false;
      this.fill();
    });
  }

  add(input: unknown): boolean {
    if (this.drained) return false;
    if (this.singles.needed) {
      this.submitSingle(input, this.pulled++);
      return !this.drained && this.hasRoom();
    }
    const { open } = this;
    try {
      if (open.count === 0) this.beginBatch(open.encoder);
      open.add(input);
      this.pulled++;
    } catch (error) {
      this.flush();
      this.refuse(this.pulled++, error);
    }
    return !this.drained && (typeof input === 'number' || open.encoder.size < CHUNK_INPUT_BYTES);
  }

  addNumbers(inputs: ArrayLike<unknown>, start: number, end: number): number {
    const { open } = this;
    const before = open.count;
    try {
      if (before > 0) open.addNumbers(inputs, start, end);
    } finally {
      // An element may be a getter that throws, and those before it still count.
      this.pulled += open.count - before;
    }
    return open.count - before;
  }

  flush(): void {
    const { open } = this;
    const { count } = open;
    const start = this.pulled - count;
    if (count > 0 && this.wants(start)) new Chunk(this, start, count).submit(open, {});
    open.reset();
  }

  sourceEnded(): void {
    if (this.drained) return;
    this.total = this.pulled;
    this.drain();
  }

  sourceFailed(error: unknown): void {
    if (!this.drained) this.consumer.failAt(this.pulled, error);
  }

  /** Gives up the elements from `index` on, and lets those before it finish. */
  cutAt(index: number, error: unknown): void {
    this.limit = Math.min(this.limit, index);
    this.source.close();
    this.cancelFrom(index, error, 'abort');
    this.drain();
  }

  override closing(): void {
    if (!this.finishesAlone) this.sourceFailed(this.parts.status.refusal());
  }

  wants(index: number): boolean {
    return !this.over && index < this.limit;
  }

  submitSingle(input: unknown, index: number): void {
    try {
      if (this.wants(index)) this.singles.submit(input, index, this.settlersOf(index));
    } catch (error) {
      this.refuse(index, error);
    }
  }

  settlersOf(index: number): Settlers {
    return [
      (result) => {
        if (this.singles.needed) this.resize(SINGLES_PER_CELL / CHUNKS_PER_CELL);
        this.deliver(index, [result]);
      },
      (error) => this.deliverFailure(index, error),
    ];
  }

  /** Sizes later chunks by one that has finished. */
  measured(count: number, elapsedMs: number, resultBytes: number): void {
    const byTime = Math.max((count * CHUNK_MS) / elapsedMs, this.chunkSize / STEEPEST_SHRINK);
    this.resize(Math.min(byTime, (count * CHUNK_RESULT_BYTES) / resultBytes));
  }

  deliver(start: number, results: ValueBatch): void {
    if (results.length === 0 || !this.wants(start)) return;
    this.consumer.take(start, results);
    this.afterOutcomes(results.length);
  }

  /** Fails an element that has no item of its own to be counted by. */
  refuse(index: number, error: unknown): void {
    this.task.failed++;
    this.deliverFailure(index, error);
  }

  protected failed(error: unknown): void {
    this.drained = true;
    this.singles.detach(error);
    this.source.close();
    this.consumer.fail(error);
  }

  private hasRoom(): boolean {
    const { capacity, dispatcher, singles } = this;
    const { backpressure, items } = this.parts;
    const inFlight = this.items.size + singles.keyed;
    if (inFlight >= capacity * (singles.needed ? SINGLES_PER_CELL : CHUNKS_PER_CELL)) return false;
    if (inFlight > capacity && items.bytes > Math.min(MAX_BYTES_IN_FLIGHT, backpressure.quietBytes)) return false;
    if (!this.consumer.hasRoom(this.pulled, capacity * CHUNKS_PER_CELL * this.chunkSize)) return false;
    if (backpressure.hasRoom(() => dispatcher.hasFreeCell())) return true;
    // The loop's own results will bring it back, if it has any to come.
    if (inFlight === 0) this.fillSoon((fill) => setTimeout(fill, FULL_QUEUE_MS));
    return false;
  }

  private drain(): void {
    this.drained = true;
    this.flush();
    this.endIfDone();
  }

  private deliverFailure(index: number, error: unknown): void {
    if (!this.wants(index)) return;
    this.consumer.takeFailure(index, error);
    this.afterOutcomes(1);
  }

  private afterOutcomes(count: number): void {
    if (this.over) return;
    this.done += count;
    this.onProgress?.({ done: this.done, total: this.total });
    this.fillSoon();
    this.endIfDone();
  }

  private endIfDone(): void {
    if (this.over || !this.drained || !this.consumer.hasAll(Math.min(this.pulled, this.limit))) return;
    this.end();
    this.singles.detach();
    this.consumer.finish();
  }

  /** Chunks grow by doubling, and only while the consumer keeps up: a larger one is no use to a slow reader. */
  private resize(fitting: number): void {
    const most = this.consumer.isWaiting() ? 2 * this.chunkSize : this.chunkSize;
    this.chunkSize = Math.max(1, Math.min(Math.floor(fitting), most, this.consumer.maxChunkSize));
  }
}
