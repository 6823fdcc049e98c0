/**
 * Runs a batch of `map`, `stream`, `reduce` or a range: one claimed item that calls its task many times. The ack holds
 * an outcome for each call that was made, then a list of which of those are errors, then the `inputCount` of a
 * `reduce`. The slot's `COUNT` says how many calls were made. The coordinator submits again whatever a batch has not started.
 */

import { isThenable } from '../api/thenable.js';
import { transferListOf, unmarked } from '../api/transfer.js';
import { Decoder, type Region, type ShapeReader } from '../codec/index.js';
import { type LineRange, readLines, unreadable } from '../codec/lines.js';
import { readValueBatch, type ValueBatch, ValueBatchWriter } from '../codec/value-batch.js';
import { now } from '../platform/clock.js';
import { pieceEnd, type Span } from '../protocol/fork/pieces.js';
import { FINAL, HALT, LINES, SPAN, WHOLE } from '../protocol/memory/format.js';
import { SLOT_COUNT, SPLIT_TICK } from '../protocol/memory/layout.js';
import { slotBase, slotOfHint } from '../protocol/memory/slot.js';
import { PARKED } from '../protocol/sleep/parking.js';
import type { ForkGuard } from './fork/guard.js';
import type { Parts } from './parts.js';
import type { Replies } from './replies.js';
import type { Scope } from './scope.js';
import type { Task } from './tasks.js';

type Needs = Pick<Parts, 'memory' | 'claimant' | 'handles' | 'loop'>;

/** What the batches of one worker share. */
interface Shared {
  readonly parts: Needs;
  readonly replies: Replies;
  readonly guard: Pick<ForkGuard, 'broken'>;
  readonly spareWriters: ValueBatchWriter[];
}

/**
 * Chunks are sized to take a fraction of this, so one that is still running has met slower elements. It must not exceed
 * the time between two of the coordinator's ticks, which counts on that when it takes back the rest of a chunk.
 */
const OVERDUE_CHUNK_MS = 2;
/** Less work than this is finished sooner than it is handed to an idle worker. */
const WORTH_SHARING_MS = 1;
/** A batch whose results have grown past this is handed back. */
const MAX_RESULT_BYTES = 2 ** 24;
/** A lease cell's progress word holds this while no batch has begun there. */
const NO_BATCH = -1;

/** The inputs of one batch. */
interface Calls {
  /** Whether the results are wanted. */
  readonly keepsResults: boolean;
  /** How many elements the one call of a `reduce` gets. Only the worker knows that of a range of a file. */
  readonly inputCount?: number;
  /** Whether to make another call, after `done` of them. */
  goOn(done: number): boolean;
  nextInput(done: number): unknown;
}

function elementsOf({ memory }: Needs, { format, hint }: Scope, decoder: Decoder): ValueBatch {
  const count = memory.words[slotBase(memory, slotOfHint(hint)) + SLOT_COUNT];
  if ((format & LINES) === 0) return readValueBatch(decoder, count);
  const range = decoder.next() as LineRange;
  const lines = readLines(range);
  if ((format & WHOLE) !== 0 || lines.length === count) return lines;
  throw unreadable(range.file.path, new Error('it has changed since its lines were counted'));
}

/** A part of a `reduce` calls the task once, with all of its elements. */
class WholeCall implements Calls {
  readonly keepsResults = true;
  readonly inputCount: number;
  private readonly inputs: unknown[];

  constructor(parts: Needs, scope: Scope, decoder: Decoder) {
    const elements = elementsOf(parts, scope, decoder);
    this.inputs = Array.isArray(elements) ? elements : Array.from(elements);
    this.inputCount = elements.length;
  }

  goOn(): boolean {
    return false;
  }

  nextInput(): unknown {
    return this.inputs;
  }
}

/** A chunk calls the task once for each of its elements. */
class ChunkCalls implements Calls {
  readonly keepsResults = true;
  private readonly scope: Scope;
  private readonly inputs: ValueBatch;
  private readonly words: Int32Array;
  private readonly firstId: number;
  private readonly startedAt = now();
  private tick: number;

  constructor(parts: Needs, scope: Scope, decoder: Decoder) {
    const { memory } = parts;
    this.scope = scope;
    this.words = memory.words;
    this.inputs = elementsOf(parts, scope, decoder);
    this.firstId = scope.itemId;
    this.tick = memory.words[SPLIT_TICK];
  }

  goOn(done: number): boolean {
    // The coordinator's tick stands in for a clock, which would cost more than a short element does.
    if (this.words[SPLIT_TICK] === this.tick) return done < this.inputs.length;
    this.tick = Atomics.load(this.words, SPLIT_TICK);
    return done < this.inputs.length && !this.scope.aborted && now() - this.startedAt < OVERDUE_CHUNK_MS;
  }

  nextInput(done: number): unknown {
    this.scope.itemId = this.firstId + done;
    return this.inputs[done];
  }
}

/** A span calls the task once for each piece of a range of numbers. */
class SpanCalls implements Calls {
  readonly keepsResults: boolean;
  private readonly parts: Needs;
  private readonly scope: Scope;
  private readonly input: unknown;
  private readonly span: Span;
  private readonly handBackAt: number;
  private start: number;
  private end: number;
  private pieceStartedAt = now();

  constructor(parts: Needs, scope: Scope, decoder: Decoder) {
    this.parts = parts;
    this.scope = scope;
    this.input = decoder.next();
    this.span = decoder.next() as Span;
    this.handBackAt = this.pieceStartedAt + (decoder.next() as number);
    this.keepsResults = decoder.next() as boolean;
    this.start = this.span.start;
    this.end = this.span.start;
  }

  goOn(): boolean {
    const time = now();
    const restMs = ((time - this.pieceStartedAt) / (this.end - this.start)) * (this.span.end - this.end);
    this.pieceStartedAt = time;
    if (this.end === this.span.end || time >= this.handBackAt || this.scope.aborted) return false;
    return restMs < WORTH_SHARING_MS || this.parts.claimant.parking.count(PARKED) === 0;
  }

  nextInput(): unknown {
    this.start = this.end;
    this.end = pieceEnd(this.span, this.start);
    return { start: this.start, end: this.end, input: this.input };
  }
}

class Batch {
  private readonly shared: Shared;
  private readonly scope: Scope;
  private readonly task: Task;
  private readonly calls: Calls;
  /** What each call sees as `ctx.context`. */
  private readonly captured: unknown;
  private readonly outcomes: ValueBatchWriter;
  private readonly words: Int32Array;
  private readonly progress: number;
  /** The positions of the errors among the outcomes, inverted for those that a retry would only repeat. */
  private readonly failures: number[] = [];
  private readonly moved: object[] = [];
  private halted = false;

  constructor(shared: Shared, scope: Scope, task: Task, calls: Calls, captured: unknown) {
    this.shared = shared;
    this.captured = captured;
    this.scope = scope;
    this.task = task;
    this.calls = calls;
    this.outcomes = shared.spareWriters.pop() ?? new ValueBatchWriter(shared.replies.newEncoder());
    this.words = shared.parts.memory.words;
    this.progress = shared.parts.claimant.cells.progressIndex(scope.cell);
    this.words[this.progress] = 0;
  }

  run(): void {
    const { scope, calls } = this;
    const { run } = this.task;
    do {
      let result: unknown;
      try {
        result = run(calls.nextInput(this.outcomes.count), scope.nextContext(this.captured));
        if (isThenable(result)) {
          this.goOnAfter(result);
          return;
        }
      } catch (error) {
        this.addFailure(error, this.task.missing);
        continue;
      }
      this.addResult(result);
    } while (this.goOn());
    this.finish();
  }

  private goOn(): boolean {
    // This store comes before the tick is read, so an element that the coordinator has not seen begin sees the tick.
    this.words[this.progress] = this.outcomes.count;
    if (this.scope.hasExtras()) {
      if (this.shared.guard.broken) return false;
      this.scope.renew();
    }
    return !this.halted && this.calls.goOn(this.outcomes.count);
  }

  private goOnAfter(promise: PromiseLike<unknown>): void {
    const goOn = (): void => {
      if (this.scope.ended) return;
      if (this.goOn()) this.run();
      else this.finish();
      if (this.scope.ended) this.shared.parts.loop.resume();
    };
    Promise.resolve(promise).then(
      (result) => {
        this.addResult(result);
        goOn();
      },
      (error) => {
        this.addFailure(error, false);
        goOn();
      },
    );
  }

  private addResult(result: unknown): void {
    const moved = transferListOf(result);
    if (typeof result === 'object') this.shared.parts.handles.attempt = this.scope;
    try {
      this.outcomes.add(!this.calls.keepsResults ? 0 : moved === undefined ? result : unmarked(result));
    } catch (refusal) {
      this.addFailure(refusal, true);
      return;
    }
    if (moved !== undefined) this.moved.push(...moved);
    if (typeof result !== 'number') this.halted = this.outcomes.encoder.size > MAX_RESULT_BYTES;
  }

  private addFailure(error: unknown, final: boolean): void {
    this.failures.push(final ? ~this.outcomes.count : this.outcomes.count);
    this.shared.parts.handles.attempt = this.scope;
    this.outcomes.addError(error);
    this.halted = (this.scope.format & HALT) !== 0;
  }

  finish(): void {
    const { scope, outcomes, words } = this;
    const { encoder } = outcomes;
    const { parts, replies, spareWriters } = this.shared;
    const externals = new Set(encoder.externals);
    // Buffers have been copied into the bytes by now; only what cannot be copied is left to move.
    const moved = this.moved.filter((object) => externals.delete(object));
    outcomes.close();
    encoder.append(this.failures);
    encoder.append(this.calls.inputCount);
    words[slotBase(parts.memory, slotOfHint(scope.hint)) + SLOT_COUNT] = this.outcomes.count;
    replies.send(scope, encoder, 0, moved);
    // This follows the ack, because a death before the ack must not look as if no call had been made.
    words[this.progress] = NO_BATCH;
    outcomes.reset();
    spareWriters.push(outcomes);
  }
}

export class Batches {
  private readonly shared: Shared;
  private readonly shapes: ShapeReader;

  constructor(parts: Needs, replies: Replies, shapes: ShapeReader, guard: Shared['guard']) {
    this.shared = { parts, replies, guard, spareWriters: [] };
    this.shapes = shapes;
    for (let cell = 0; cell < parts.memory.layout.dimensions.cells; cell++) {
      parts.memory.words[parts.claimant.cells.progressIndex(cell)] = NO_BATCH;
    }
  }

  start(scope: Scope, task: Task, region: Region, offset: number, externals: unknown[] | undefined): void {
    const { handles } = this.shared.parts;
    const decoder = new Decoder(this.shapes, handles.resolve);
    handles.attempt = scope;
    let captured: unknown;
    let calls: Calls;
    try {
      decoder.open(region, offset, externals);
      captured = decoder.next();
      const { format } = scope;
      const Kind = (format & SPAN) !== 0 ? SpanCalls : (format & WHOLE) !== 0 ? WholeCall : ChunkCalls;
      calls = new Kind(this.shared.parts, scope, decoder);
    } catch (error) {
      this.shared.replies.fail(scope, error, FINAL);
      return;
    }
    const batch = new Batch(this.shared, scope, task, calls, captured);
    // A range of bytes may lie within one long line.
    if (calls.inputCount === 0) batch.finish();
    else batch.run();
  }
}
