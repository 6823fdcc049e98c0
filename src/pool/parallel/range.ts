/** Implements `forRange` and `reduceRange`, which cut a range of indices into spans for the workers. */
import type { FailedAttempt } from '../../api/errors.js';
import type { Range, RangeOptions, ReduceOptions } from '../../api/pool-types.js';
import { anything, callable, check, checkOptions, checks, invalidOption } from '../../options/checks.js';
import { pieceEnd, type Span } from '../../protocol/fork/pieces.js';
import { HALT, SPAN } from '../../protocol/memory/format.js';
import { REDELIVERY_LANE } from '../../protocol/memory/layout.js';
import { timeLimit } from '../../retry/policy.js';
import { checkReduceOptions, RANGE_CHECKS } from '../admission/run-options.js';
import type { Blame, Item, Outcomes } from '../items/item.js';
import type { Combine } from './fold.js';
import { type LoopParts, ParallelLoop, type Settlers } from './loop.js';

/** No piece is more than this share of one worker's part, so that work bunched in a few indices still spreads. */
const PIECES_PER_CELL = 1024;
/** A span is handed back after this long, which lets other items in and bounds what a crash can undo. */
const LONGEST_SPAN_MS = 50;

const bound = check('a safe integer', Number.isSafeInteger);
const RANGE_FIELDS = checks({ start: bound, end: bound, input: anything });

/** The result of the indices from some start up to `end`. */
interface Part {
  end: number;
  value: unknown;
}

function checkRange(range: unknown): Range<unknown> {
  checkOptions(range, RANGE_FIELDS, 'The range', 'range.');
  const { start, end, input } = range as Range<unknown>;
  bound(start, 'range.start');
  bound(end, 'range.end');
  if (start > end) throw invalidOption(`range.start (${start}) is past range.end (${end})`);
  bound(end - start, 'The size of the range');
  return { start, end, input };
}

/** Workers take spans, and hand back the rest when another is idle. */
class RangeLoop extends ParallelLoop {
  private readonly range: Range<unknown>;
  private readonly combine: Combine | undefined;
  private readonly settlers: Settlers;
  private readonly grain: number;
  private readonly cap: number;
  /** Everything up to its end, folded; and by their starts, the parts beyond that. */
  private readonly folded: Part;
  private hasValue: boolean;
  private readonly early = new Map<number, Part>();
  private done = 0;
  private overtaking = false;

  constructor(
    parts: LoopParts,
    task: string,
    range: Range<unknown>,
    combine: Combine | undefined,
    options: ReduceOptions<unknown>,
    settlers: Settlers,
  ) {
    super(parts, task, options, true);
    this.range = range;
    this.combine = combine;
    this.settlers = settlers;
    this.grain = options.grain ?? 1;
    this.cap = Math.ceil((range.end - range.start) / (this.capacity * PIECES_PER_CELL));
    this.hasValue = options.initial !== undefined;
    this.folded = { end: range.start, value: options.initial };
  }

  start(): void {
    const { inputs } = this.parts;
    const { range } = this;
    this.attempting(() => {
      const encoder = inputs.encoder();
      const size = encoder.encode(range.input);
      const given = range.input;
      range.input = inputs.open(inputs.store(encoder)).next();
      if (this.combine === undefined) inputs.copyWarnings.checkRange(this.task.name, given);
      else inputs.copyWarnings.checkInput(given, size);
      this.share(range.start, range.end, 1);
      this.endIfDone();
    });
  }

  protected failed(error: unknown): void {
    this.settlers[1](error);
  }

  protected override route(item: Item): void {
    if (this.overtaking) item.route = this.dispatcher.group.routes[REDELIVERY_LANE];
  }

  /** Divides indices among the places on workers that have no span of this loop. Each gets two, as handing one back takes time. */
  private share(start: number, end: number, attempt: number): void {
    const size = end - start;
    const idle = this.capacity - this.items.size;
    const count = Math.max(1, Math.min(idle > 1 ? 2 * idle : 1, Math.floor(size / this.grain)));
    const each = Math.floor(size / count);
    for (let part = 0; part < count; part++) {
      this.submitSpan(start + part * each, part === count - 1 ? end : start + (part + 1) * each, attempt);
    }
  }

  private submitSpan(start: number, end: number, attempt: number): void {
    if (start === end || this.over) return;
    const span: Span = { start, end, grain: this.grain, cap: this.cap };
    const encoder = this.parts.inputs.encoder();
    // A lease or a timeout is meant for each piece, so a span must use up next to none of it before its last.
    const handBackMs = Math.min(LONGEST_SPAN_MS, timeLimit(this.policy) / 100);
    this.beginBatch(encoder);
    for (const part of [this.range.input, span, handBackMs, this.combine !== undefined]) encoder.append(part);
    this.submitBatch(
      encoder,
      SPAN | HALT,
      start,
      {
        weight: 1,
        finished: (item, outcomes) => this.attempting(() => this.spanFinished(item, span, outcomes)),
        lost: (item, position, failure, blame) =>
          this.attempting(() => this.spanLost(item, span, position, failure, blame)),
        failed: (_item, error) => this.stop(error),
      },
      { attempt },
    );
  }

  /** The bounds of a span's piece, or of its last if it has fewer. */
  private pieceAt(span: Span, position: number): [start: number, end: number] {
    let start = span.start;
    for (let passed = 0; passed < position && pieceEnd(span, start) < span.end; passed++) start = pieceEnd(span, start);
    return [start, pieceEnd(span, start)];
  }

  private spanFinished(item: Item, span: Span, { values: run, failures }: Outcomes): void {
    const values = [...run];
    const { attempt } = item.extras;
    const [lastStart, lastEnd] = this.pieceAt(span, values.length - 1);
    const cause = failures.length > 0 ? values.pop() : undefined;
    this.dissolve(item);
    this.countSuccesses(values.length);
    if (failures.length > 0) {
      if (failures[0] < 0) throw cause;
      this.isolatePiece(lastStart, lastEnd, attempt, { reason: 'error', cause }, 'charged');
    }
    this.share(lastEnd, span.end, attempt);
    if (values.length === 0 || this.over) return;
    const { combine } = this;
    const value = combine && values.reduce((left, right) => combine(left, right));
    this.addPart(span.start, { end: failures.length > 0 ? lastStart : lastEnd, value });
  }

  /** The piece that was running is narrowed, uncharged, until it cannot be cut smaller. */
  private spanLost(item: Item, span: Span, position: number, failure: FailedAttempt, blame: Blame): void {
    const { attempt } = item.extras;
    const [start, end] = this.pieceAt(span, position);
    const isFinal = this.policy.maxAttempts === 1 || failure.reason === 'timeout';
    this.dissolve(item);
    if (isFinal || end - start < 2 * this.grain) {
      const wasAlone = isFinal || end - start === span.end - span.start;
      this.isolatePiece(start, end, attempt, failure, wasAlone || blame !== 'charged' ? blame : 'bystander');
    } else {
      this.overtaking = true;
      this.submitSpan(start, end, attempt + 1);
      this.overtaking = false;
      this.parts.redelivery.announce(item, attempt, failure, false, 0);
    }
    this.submitSpan(span.start, start, attempt + 1);
    this.submitSpan(end, span.end, attempt);
  }

  private isolatePiece(start: number, end: number, attempt: number, failure: FailedAttempt, blame: Blame): void {
    this.isolate({ start, end, input: this.range.input }, start, { attempt }, failure, blame, [
      (value) => this.attempting(() => this.addPart(start, { end, value })),
      (error) => this.stop(error),
    ]);
  }

  private addPart(start: number, part: Part): void {
    const { folded, early, combine, range } = this;
    this.done += part.end - start;
    early.set(start, part);
    for (let due = early.get(folded.end); due !== undefined; due = early.get(folded.end)) {
      early.delete(folded.end);
      if (combine !== undefined) folded.value = this.hasValue ? combine(folded.value, due.value) : due.value;
      folded.end = due.end;
      this.hasValue = true;
    }
    this.onProgress?.({ done: this.done, total: range.end - range.start });
    this.endIfDone();
  }

  private endIfDone(): void {
    if (this.over || this.folded.end < this.range.end) return;
    this.settlers[0](this.folded.value);
    this.end();
  }
}

export function visitRange(parts: LoopParts, task: string, range: unknown, options: RangeOptions): Promise<void> {
  return new Promise((resolve, reject) => {
    checkOptions(options, RANGE_CHECKS);
    new RangeLoop(parts, task, checkRange(range), undefined, options, [() => resolve(), reject]).start();
  });
}

export function foldRange<Result>(
  parts: LoopParts,
  task: string,
  range: unknown,
  combine: unknown,
  options: ReduceOptions<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    callable(combine, 'combine');
    checkReduceOptions(options);
    const checked = checkRange(range);
    if (checked.start === checked.end && !('initial' in options)) {
      throw invalidOption('reduceRange over an empty range needs the option initial');
    }
    new RangeLoop(parts, task, checked, combine as Combine, options, [
      (value) => resolve(value as Result),
      reject,
    ]).start();
  });
}
