/** Implements `pool.reduce`: cuts a source into parts, calls the task once with each, and folds the results in order. */
import type { FailedAttempt } from '../../api/errors.js';
import type { ReduceOptions } from '../../api/pool-types.js';
import type { Encoder } from '../../codec/index.js';
import { type LineRange, locateLines, MAX_RANGE_BYTES } from '../../codec/lines.js';
import { ValueBatchWriter } from '../../codec/value-batch.js';
import { callable, invalidOption, mustBe } from '../../options/checks.js';
import { now } from '../../platform/clock.js';
import { CHUNK, LINES, WHOLE } from '../../protocol/memory/format.js';
import { timeLimit } from '../../retry/policy.js';
import { checkReduceOptions, misplacedInitial } from '../admission/run-options.js';
import type { Blame, Item, Outcomes } from '../items/item.js';
import { type Combine, Fold, type Place } from './fold.js';
import { pathOfLines } from './lines/lines.js';
import { type LineOrigin, sliceOrigin, withFileRange } from './lines/origin.js';
import type { LineRun } from './lines/scanner.js';
import { ByteRanges, CountedLines, type RangeInlet } from './lines/sources.js';
import type { LoopParts, Settlers } from './loop.js';
import { withIndex } from './results.js';
import { IterableSource, type Source } from './source.js';
import { SourceLoop } from './source-loop.js';

/** A part is sized to take this long, and longer if that keeps `combine` to a small share of the work. */
const PART_MS = 12;
const LONGEST_PART_MS = 50;
const WORK_PER_COMBINE = 40;
/** A part is at most this many times the size of one that has been timed. */
const STEEPEST_GROWTH = 4;
/** Of a source with a known length, so that work bunched in a few inputs still spreads. */
const LEAST_PARTS_PER_CELL = 16;
const MAX_PART_INPUTS = 65_536;
const MAX_PART_BYTES = 256 * 1024;
const FIRST_RANGE_BYTES = 64;
const PARTS_PER_CELL = 4;
/** Results wait in memory for a slow part before them, so only this many are started. */
const UNFOLDED_PER_CELL = 64;
/** A lost part is cut into this many, to find an input that kills its thread in few steps. */
const CUTS = 8;

/** Consecutive inputs that make one call. */
interface Part {
  place: Place;
  /** In the source's own unit, which is inputs, or bytes for `ByteRanges`. 0 for a part of a lost part. */
  size: number;
  /** The inputs are these lines, or else `count` values in the item's payload. */
  range: LineRange | undefined;
  count: number;
  /** For a part of a lost part of a file, where its values were read. */
  origin?: LineOrigin;
}

/** The inputs of a part that has failed. */
interface Inputs {
  values: unknown[];
  origin: LineOrigin | undefined;
}

class Reduction extends SourceLoop implements RangeInlet {
  protected readonly source: Source<RangeInlet>;
  private readonly fold: Fold;
  private readonly settlers: Settlers;
  private readonly grain: number;
  private readonly mayBeEmpty: boolean;
  private readonly maxPartSize: number;
  private partSize: number;
  private combineMs = 0;
  private done = 0;
  /** What has been pulled for the next part: values or a range, its size, and the size at which it is full. */
  private readonly open: ValueBatchWriter;
  private openRange: LineRange | undefined;
  private openSize = 0;
  private fullSize = 0;

  constructor(
    parts: LoopParts,
    task: string,
    source: Source<RangeInlet>,
    combine: Combine,
    options: ReduceOptions<unknown>,
    settlers: Settlers,
  ) {
    super(parts, task, options, true);
    this.source = source;
    this.fold = new Fold(combine, options.initial);
    this.settlers = settlers;
    this.grain = options.grain ?? 1;
    this.mayBeEmpty = 'initial' in options;
    this.partSize = source instanceof ByteRanges ? FIRST_RANGE_BYTES : 1;
    this.maxPartSize = source instanceof ByteRanges ? MAX_RANGE_BYTES : MAX_PART_INPUTS;
    this.open = new ValueBatchWriter(parts.inputs.newEncoder());
  }

  add(input: unknown): boolean {
    const { open } = this;
    if (this.drained) return false;
    try {
      if (open.count === 0) this.beginBatch(open.encoder);
      const before = open.encoder.size;
      open.add(input);
      this.parts.inputs.copyWarnings.checkInput(input, open.encoder.size - before);
    } catch (error) {
      this.stop(withIndex(error, this.pulled));
    }
    this.grow(1);
    return !this.drained && !this.isFull();
  }

  addNumbers(inputs: ArrayLike<unknown>, start: number, end: number): number {
    const before = this.open.count;
    this.open.addNumbers(inputs, start, end);
    return this.grow(this.open.count - before);
  }

  addLines(run: LineRun): void {
    this.addRange(run, run.count);
  }

  addRange({ file, start, end }: LineRange, size = end - start): void {
    this.openRange = { file, start: this.openRange?.start ?? start, end };
    this.grow(size);
    this.flush();
  }

  /** No result is seen before the last, so a part waits until it is full. */
  flush(): void {
    if (this.over || this.openSize === 0 || !(this.drained || this.isFull())) return;
    const { open, openRange: range, openSize: size } = this;
    const part: Part = { place: this.fold.add(), size, range, count: open.count };
    this.openRange = undefined;
    this.openSize = 0;
    if (range === undefined) {
      open.close();
    } else {
      this.beginBatch(open.encoder);
      open.encoder.append(range);
    }
    this.submit(part, open.encoder, 1);
    open.reset();
  }

  sourceEnded(): void {
    if (this.drained) return;
    this.drained = true;
    this.flush();
    this.endIfDone();
  }

  sourceFailed(error: unknown): void {
    this.stop(error);
  }

  protected failed(error: unknown): void {
    this.drained = true;
    this.source.close();
    this.settlers[1](error);
  }

  protected pull(): Promise<void> | undefined {
    if (this.openSize === 0) this.fullSize = this.nextPartSize();
    return this.source.pull(this.fullSize - this.openSize, this);
  }

  protected hasRoom(): boolean {
    const { capacity, items, fold } = this;
    return fold.pending < capacity * UNFOLDED_PER_CELL && this.queueHasRoom(items.size, PARTS_PER_CELL);
  }

  private nextPartSize(): number {
    const { length = Infinity } = this.source;
    const { capacity, grain } = this;
    const left = length - this.pulled;
    const largest = Math.min(this.partSize, length / (capacity * LEAST_PARTS_PER_CELL));
    // Parts shrink towards a known end, so that the workers finish together.
    const size = Math.max(grain, Math.ceil(Math.min(largest, Math.max(left / (2 * capacity), largest / 8))));
    return left > size && left - size < grain ? left : size;
  }

  private grow(size: number): number {
    this.pulled += size;
    this.openSize += size;
    return size;
  }

  private isFull(): boolean {
    const { openSize, openRange: range, grain } = this;
    if (openSize >= this.fullSize) return true;
    if (openSize < grain || (this.source.length ?? Infinity) - this.pulled < grain) return false;
    return range === undefined ? this.open.encoder.size >= MAX_PART_BYTES : range.end - range.start >= MAX_RANGE_BYTES;
  }

  private submit(part: Part, encoder: Encoder, attempt: number): void {
    const batch = {
      weight: 1,
      inputCount: part.count,
      finished: (item: Item, outcomes: Outcomes) => this.attempting(() => this.finished(item, part, outcomes)),
      lost: (item: Item, _position: number, failure: FailedAttempt, blame: Blame) =>
        this.attempting(() => this.lost(item, part, failure, blame)),
      failed: (_item: Item, error: unknown) => this.stop(error),
    };
    const format = CHUNK | WHOLE | (part.range === undefined ? 0 : LINES);
    this.attempting(() => this.submitBatch(encoder, format, 0, batch, { attempt }));
  }

  private finished(item: Item, part: Part, { values, failures, inputCount = 0, elapsedMs }: Outcomes): void {
    if (failures.length > 0) {
      if (failures[0] < 0) throw values[0];
      const inputs = this.inputsOf(item, part);
      this.dissolve(item);
      this.retryAlone(inputs, part.place, item.extras.attempt, { reason: 'error', cause: values[0] }, 'charged');
      return;
    }
    this.dissolve(item);
    this.countSuccesses(values.length);
    if (part.size > 0) this.resize(part.size, elapsedMs);
    this.settle(part.place, inputCount, values.length === 0 ? [] : [values[0]]);
  }

  /** A lost part is cut smaller, uncharged, until it cannot be. That holds for a timeout too, as the caller did not choose its size. */
  private lost(item: Item, part: Part, failure: FailedAttempt, blame: Blame): void {
    const { attempt } = item.extras;
    const inputs = this.inputsOf(item, part);
    const { length } = inputs.values;
    const cuts = this.policy.maxAttempts === 1 ? 1 : Math.min(CUTS, Math.floor(length / this.grain));
    this.dissolve(item);
    if (length === 0) {
      this.settle(part.place, 0, []);
    } else if (cuts < 2) {
      this.retryAlone(inputs, part.place, attempt, failure, blame);
    } else {
      const bound = (cut: number): number => Math.floor((cut * length) / cuts);
      for (let cut = 0, { place } = part; cut < cuts && !this.over; cut++) {
        if (cut > 0) place = this.fold.add(place);
        const values = new ValueBatchWriter(this.parts.inputs.encoder());
        this.beginBatch(values.encoder);
        for (const input of inputs.values.slice(bound(cut), bound(cut + 1))) values.add(input);
        values.close();
        const origin = inputs.origin && sliceOrigin(inputs.origin, bound(cut), bound(cut + 1));
        this.submit({ place, size: 0, range: undefined, count: values.count, origin }, values.encoder, attempt + 1);
      }
      this.parts.redelivery.announce(item, attempt, failure, false, 0);
    }
  }

  private inputsOf(item: Item, { range, count, origin }: Part): Inputs {
    if (range === undefined) return { values: Array.from(this.valuesOf(item, count)), origin };
    const { lines, bounds } = locateLines(range);
    return { values: lines, origin: { path: range.file.path, bounds } };
  }

  private retryAlone(inputs: Inputs, place: Place, attempt: number, failure: FailedAttempt, blame: Blame): void {
    const { values, origin } = inputs;
    const { length } = values;
    this.isolate(values, 0, { attempt }, failure, blame, [
      (value) => this.attempting(() => this.settle(place, length, [value])),
      (error) => this.stop(origin === undefined ? error : withFileRange(error, origin)),
    ]);
  }

  /** Sizes later parts by one that has finished. */
  private resize(size: number, elapsedMs: number): void {
    // A lease or a timeout is meant for the task's own slowness, and a part must stay far within it.
    const longestMs = Math.min(LONGEST_PART_MS, timeLimit(this.policy) / 20);
    const wantedMs = Math.min(longestMs, Math.max(PART_MS, this.combineMs * WORK_PER_COMBINE));
    const fitting = size * Math.min(STEEPEST_GROWTH, wantedMs / elapsedMs);
    // A quick part that was small says nothing against the size that a larger one has shown to fit.
    const next = elapsedMs < wantedMs ? Math.max(fitting, this.partSize) : Math.max(fitting, this.partSize / 4);
    this.partSize = Math.max(1, Math.min(this.maxPartSize, next));
  }

  private settle(place: Place, inputCount: number, result: [] | [unknown]): void {
    if (this.over) return;
    const { fold, source } = this;
    const { pending } = fold;
    const startedAt = now();
    fold.fill(place, result);
    if (fold.pending < pending) this.combineMs += ((now() - startedAt) / (pending - fold.pending) - this.combineMs) / 4;
    this.done += inputCount;
    const counted = source instanceof ByteRanges ? undefined : this.drained ? this.pulled : source.length;
    this.onProgress?.({ done: this.done, total: this.drained && fold.pending === 0 ? this.done : counted });
    this.fillSoon();
    this.endIfDone();
  }

  private endIfDone(): void {
    if (this.over || !this.drained || this.fold.pending > 0) return;
    if (this.done === 0 && !this.mayBeEmpty) {
      this.stop(invalidOption('reduce over no inputs needs the option initial'));
      return;
    }
    this.settlers[0](this.fold.result[0]);
    this.end();
  }
}

function sourceOf(inputs: unknown, grain = 1): Source<RangeInlet> {
  const path = pathOfLines(inputs);
  if (path === undefined) return new IterableSource(inputs);
  return grain === 1 ? new ByteRanges(path) : new CountedLines(path);
}

export function foldInputs<Result>(
  parts: LoopParts,
  task: string,
  inputs: unknown,
  combine: unknown,
  options: ReduceOptions<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    callable(combine, 'combine');
    if (typeof inputs === 'string') throw mustBe('The inputs', 'a list, or lines(path) for a file', inputs);
    if (Symbol.iterator in Object(options)) throw misplacedInitial(options);
    checkReduceOptions(options);
    const settlers: Settlers = [(value) => resolve(value as Result), reject];
    new Reduction(parts, task, sourceOf(inputs, options.grain), combine as Combine, options, settlers).fill();
  });
}
