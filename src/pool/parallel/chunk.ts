/** Sends consecutive elements of a loop as one item, and narrows whatever goes wrong down to a single element. */
import type { FailedAttempt } from '../../api/errors.js';
import { retryAfterMsOf } from '../../api/retry-after.js';
import { type ValueBatch, ValueBatchWriter } from '../../codec/value-batch.js';
import { CHUNK, HALT, LINES } from '../../protocol/memory/format.js';
import type { Batch, Blame, Item, Outcomes } from '../items/item.js';
import { type LineRun, linesOf } from './lines/scanner.js';
import type { Lineage, ParallelLoop, Settlers } from './loop.js';

/** What a chunk needs of the `map` or `stream` that it belongs to. Elements are named by their index in the source. */
export interface ChunkOwner extends ParallelLoop {
  readonly collects: boolean;
  readonly chunkSize: number;
  wants(index: number): boolean;
  submitSingle(input: unknown, index: number): void;
  settlersOf(index: number): Settlers;
  measured(count: number, elapsedMs: number, resultBytes: number): void;
  deliver(start: number, results: ValueBatch): void;
  refuse(index: number, error: unknown): void;
}

/** After this many rounds of maintenance on one element, a chunk is overdue by its worker's clock too, and will start no other. */
const STUCK_SIGHTINGS = 3;

export class Chunk implements Batch {
  /** The elements that it still answers for. */
  weight: number;
  private readonly loop: ChunkOwner;
  private readonly start: number;
  private readonly encodedCount: number;
  /** If its elements are lines of a file. Those that must run again are decoded from these bytes, whatever has become of the file. */
  private lines: LineRun | undefined;
  private seenAt = -1;
  private sightings = 0;

  constructor(loop: ChunkOwner, start: number, count: number) {
    this.loop = loop;
    this.start = start;
    this.weight = count;
    this.encodedCount = count;
  }

  submit(run: ValueBatchWriter, lineage: Lineage): void {
    const { loop } = this;
    run.close();
    try {
      loop.submitBatch(run.encoder, CHUNK | (loop.collects ? 0 : HALT), this.start, this, lineage);
    } catch (error) {
      // Only Node's own cloning knows that it refuses an object, and it does not say whose it was.
      const inputs = run.originals();
      run.reset();
      if (this.weight === 1) loop.refuse(this.start, error);
      else for (const [position, input] of inputs.entries()) loop.submitSingle(input, this.start + position);
    }
  }

  submitLines(run: LineRun): void {
    const { loop } = this;
    const { file, start, end } = run;
    const encoder = loop.parts.inputs.encoder();
    this.lines = run;
    try {
      loop.beginBatch(encoder);
      encoder.append({ file, start, end });
      loop.submitBatch(encoder, CHUNK | LINES | (loop.collects ? 0 : HALT), this.start, this, {});
    } catch (error) {
      loop.stop(error);
    }
  }

  finished(item: Item, { values, failures, size, elapsedMs }: Outcomes): void {
    const { loop, start, weight } = this;
    const { attempt } = item.extras;
    const done = Math.min(values.length, weight);
    const failed = failures.filter((marked) => positionOf(marked) < done);
    const mayRetry = (marked: number): boolean =>
      marked >= 0 && (loop.policy.retryOnError !== false || retryAfterMsOf(values[marked]) !== undefined);
    const inputs = done < weight || failed.some(mayRetry) ? this.inputsOf(item) : [];
    loop.dissolve(item);
    loop.measured(done, elapsedMs, size);
    loop.countSuccesses(done - failed.length);
    let from = 0;
    for (const marked of failed) {
      const position = positionOf(marked);
      const cause = values[position];
      loop.deliver(start + from, values.slice(from, position));
      from = position + 1;
      if (mayRetry(marked)) this.isolate(item, inputs, position, { reason: 'error', cause }, 'charged');
      else loop.refuse(start + position, cause);
    }
    loop.deliver(start + from, done - from === values.length ? values : values.slice(from, done));
    this.resubmit(item, inputs, done, weight, attempt);
  }

  /** Only an element that was alone in its chunk is charged; the one that was running is given that chance next. */
  lost(item: Item, progress: number, failure: FailedAttempt, blame: Blame): void {
    const { weight } = this;
    const { attempt } = item.extras;
    const position = Math.min(Math.max(progress, 0), weight - 1);
    const inputs = this.inputsOf(item);
    this.loop.dissolve(item);
    this.isolate(item, inputs, position, failure, this.encodedCount > 1 && blame === 'charged' ? 'bystander' : blame);
    this.resubmit(item, inputs, 0, position, attempt + 1);
    this.resubmit(item, inputs, position + 1, weight, attempt);
  }

  /** Unless it has been cancelled, one of its inputs or results could not be carried or read, and each tries by itself. */
  failed(item: Item, error: unknown): void {
    const { loop, weight } = this;
    if (!loop.wants(this.start)) return;
    loop.task.failed -= weight;
    if (this.encodedCount === 1 && this.lines === undefined) loop.refuse(this.start, error);
    else this.resubmit(item, this.inputsOf(item), 0, weight, item.extras.attempt + 1, 1);
  }

  /** Takes back the elements that wait behind a long one. Should their worker start one after all, it is ignored. */
  seenRunning(item: Item, position: number): void {
    const { weight } = this;
    this.sightings = position === this.seenAt ? this.sightings + 1 : 1;
    this.seenAt = position;
    if (this.sightings < STUCK_SIGHTINGS || position < 0 || position + 1 >= weight) return;
    this.loop.dispatcher.keepInput(item);
    this.weight = position + 1;
    this.resubmit(item, this.inputsOf(item), position + 1, weight, item.extras.attempt);
  }

  private isolate(item: Item, inputs: ValueBatch, position: number, failure: FailedAttempt, blame: Blame): void {
    const { loop } = this;
    const index = this.start + position;
    const lineage = { id: item.id + position, attempt: item.extras.attempt };
    if (loop.wants(index)) loop.isolate(inputs[position], index, lineage, failure, blame, loop.settlersOf(index));
  }

  private inputsOf(item: Item): ValueBatch {
    return this.lines === undefined ? this.loop.valuesOf(item, this.encodedCount) : linesOf(this.lines);
  }

  private resubmit(item: Item, inputs: ValueBatch, from: number, to: number, attempt: number, most?: number): void {
    const { loop, start } = this;
    const size = most ?? Math.min(loop.chunkSize, Math.ceil((to - from) / loop.capacity));
    for (let first = from; first < to && loop.wants(start + first); first += size) {
      const run = new ValueBatchWriter(loop.parts.inputs.encoder());
      loop.beginBatch(run.encoder);
      for (const input of inputs.slice(first, Math.min(to, first + size))) run.add(input);
      new Chunk(loop, start + first, run.count).submit(run, { id: item.id + first, attempt });
    }
  }
}

function positionOf(marked: number): number {
  return marked < 0 ? ~marked : marked;
}
