/** Drives a `map` or `stream`: how much is pulled from its source and when, and when the call is over. */
import type { MapOptions } from '../../api/pool-types.js';
import { type ValueBatch, ValueBatchWriter } from '../../codec/value-batch.js';
import { Chunk, type ChunkOwner } from './chunk.js';
import { pathOfLines } from './lines/lines.js';
import { type LineRun, linesOf } from './lines/scanner.js';
import { CountedLines } from './lines/sources.js';
import type { LoopParts, Settlers } from './loop.js';
import type { Consumer } from './results.js';
import { Singles } from './singles.js';
import { type Inlet, IterableSource, type Source } from './source.js';
import { SourceLoop } from './source-loop.js';

/** Long enough that a chunk's own cost is small beside its work, and short enough to balance. */
const CHUNK_MS = 0.4;
/** One slow chunk may be only a pause of its thread, and one that is too large is soon handed back. */
const STEEPEST_SHRINK = 4;
const CHUNK_INPUT_BYTES = 64 * 1024;
const CHUNK_RESULT_BYTES = 256 * 1024;
/** Items kept in flight for each place on a worker, so that none waits for the coordinator. */
const CHUNKS_PER_CELL = 8;
const SINGLES_PER_CELL = 128;

export function sourceOfElements(inputs: unknown): Source {
  const path = pathOfLines(inputs);
  return path === undefined ? new IterableSource(inputs) : new CountedLines(path);
}

export class Elements extends SourceLoop implements Inlet, ChunkOwner {
  readonly collects: boolean;
  chunkSize = 1;
  protected readonly source: Source;
  private readonly consumer: Consumer;
  private readonly singles: Singles;
  /** The latest inputs, which have not been submitted yet. */
  private readonly open: ValueBatchWriter;
  /** The size of the latest run of lines, which stands for each of those that chunks in flight hold. */
  private runBytes = 0;
  private done = 0;
  private total: number | undefined;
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
    if (typeof input === 'number' || open.encoder.size < CHUNK_INPUT_BYTES) return !this.drained;
    this.parts.inputs.copyWarnings.checkInput(input, open.encoder.size);
    return false;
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

  addLines(run: LineRun): void {
    if (this.singles.needed) {
      for (const line of linesOf(run)) this.add(line);
    } else {
      const chunk = new Chunk(this, this.pulled, run.count);
      this.pulled += run.count;
      this.runBytes = run.bytes.length;
      chunk.submitLines(run);
    }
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
    // A host function's stream is part of an item that has been accepted.
    if (!this.finishesAlone && this.terms.hostCall === undefined) this.sourceFailed(this.parts.status.refusal());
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

  /** Chunks shrink towards a known end, so that the workers finish together. */
  protected pull(): Promise<void> | undefined {
    const share = Math.ceil(((this.source.length ?? Infinity) - this.pulled) / (2 * this.capacity));
    return this.source.pull(Math.max(1, Math.min(this.chunkSize, share)), this);
  }

  protected hasRoom(): boolean {
    const { singles } = this;
    if (!this.consumer.hasRoom(this.pulled, this.capacity * CHUNKS_PER_CELL * this.chunkSize)) return false;
    const inFlight = this.items.size + singles.keyed;
    return this.queueHasRoom(inFlight, singles.needed ? SINGLES_PER_CELL : CHUNKS_PER_CELL, inFlight * this.runBytes);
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
