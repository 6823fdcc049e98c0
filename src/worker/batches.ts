/**
 * The workers' side of the parallel loops: one claim that calls its task many times. The ack's bytes are an outcome for
 * each call that was made, then a list of which of those are errors, and the slot's `COUNT` says how many calls that
 * was. The coordinator submits again whatever a batch has not started.
 */

import { transferListOf, unmarked } from '../api/transfer.js';
import { Decoder, type Region, type ShapeReader } from '../codec/index.js';
import { readValueBatch, type ValueBatch, ValueBatchWriter } from '../codec/value-batch.js';
import { now } from '../platform/clock.js';
import { pieceEnd, type Span } from '../protocol/fork/pieces.js';
import { FINAL, HALT, SPAN } from '../protocol/memory/format.js';
import { SLOT_COUNT, SPLIT_TICK } from '../protocol/memory/layout.js';
import { slotBase, slotOfHint } from '../protocol/memory/slot.js';
import { PARKED } from '../protocol/sleep/parking.js';
import type { Context } from './context.js';
import type { Host } from './host.js';
import type { Replies } from './replies.js';
import { isThenable, type Task } from './tasks.js';

/**
 * Chunks are sized to take a fraction of this, so one that is still running has met slower elements. No more than the
 * time between two patrols: the coordinator counts on that when it takes back the rest of a chunk.
 */
const OVERDUE_CHUNK_MS = 2;
/** Less work than this is finished sooner than it is handed to an idle worker. */
const WORTH_SHARING_MS = 1;
/** A batch whose results have grown past this is handed back. */
const MAX_RESULT_BYTES = 2 ** 24;
/** In a cell's progress word while no batch has begun there. */
const NO_BATCH = -1;

/** The inputs of one batch. */
interface Calls {
  /** Whether the results are wanted. */
  readonly keepsResults: boolean;
  /** Whether to make another call, after `done` of them. */
  goOn(done: number): boolean;
  nextInput(done: number): unknown;
}

class ChunkCalls implements Calls {
  readonly keepsResults = true;
  private readonly context: Context;
  private readonly inputs: ValueBatch;
  private readonly words: Int32Array;
  private readonly firstId: number;
  private readonly startedAt = now();
  private tick: number;

  constructor({ memory }: Host, context: Context, decoder: Decoder) {
    this.context = context;
    this.words = memory.words;
    this.inputs = readValueBatch(decoder, memory.words[slotBase(memory, slotOfHint(context.hint)) + SLOT_COUNT]);
    this.firstId = context.itemId;
    this.tick = memory.words[SPLIT_TICK];
  }

  goOn(done: number): boolean {
    // The coordinator's tick stands in for a clock, which would cost more than a short element does.
    if (this.words[SPLIT_TICK] === this.tick) return done < this.inputs.length;
    this.tick = Atomics.load(this.words, SPLIT_TICK);
    return done < this.inputs.length && !this.context.aborted && now() - this.startedAt < OVERDUE_CHUNK_MS;
  }

  nextInput(done: number): unknown {
    this.context.itemId = this.firstId + done;
    return this.inputs[done];
  }
}

class SpanCalls implements Calls {
  readonly keepsResults: boolean;
  private readonly host: Host;
  private readonly context: Context;
  private readonly input: unknown;
  private readonly span: Span;
  private readonly handBackAt: number;
  private start: number;
  private end: number;
  private pieceStartedAt = now();

  constructor(host: Host, context: Context, decoder: Decoder) {
    this.host = host;
    this.context = context;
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
    if (this.end === this.span.end || time >= this.handBackAt || this.context.aborted) return false;
    return restMs < WORTH_SHARING_MS || this.host.claimant.parking.count(PARKED) === 0;
  }

  nextInput(): unknown {
    this.start = this.end;
    this.end = pieceEnd(this.span, this.start);
    return { start: this.start, end: this.end, input: this.input };
  }
}

class Batch {
  private readonly batches: Batches;
  private readonly context: Context;
  private readonly task: Task;
  private readonly calls: Calls;
  private readonly outcomes: ValueBatchWriter;
  private readonly words: Int32Array;
  private readonly progress: number;
  /** Positions among the outcomes, inverted for errors that a retry would only repeat. */
  private readonly failures: number[] = [];
  private readonly moved: object[] = [];
  private halted = false;

  constructor(batches: Batches, context: Context, task: Task, calls: Calls) {
    this.batches = batches;
    this.context = context;
    this.task = task;
    this.calls = calls;
    this.outcomes = batches.spareWriters.pop() ?? new ValueBatchWriter(batches.replies.newEncoder());
    this.words = batches.host.memory.words;
    this.progress = batches.host.claimant.cells.progressIndex(context.cell);
    this.words[this.progress] = 0;
  }

  run(): void {
    const { context, calls } = this;
    const { run } = this.task;
    do {
      let result: unknown;
      try {
        result = run(calls.nextInput(this.outcomes.count), context);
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
    // Before the look at the tick, so that an element that the coordinator has not seen begin is sure to look.
    this.words[this.progress] = this.outcomes.count;
    if (this.context.hasExtras()) {
      if (this.context.forks.broken) return false;
      this.context.renew();
    }
    return !this.halted && this.calls.goOn(this.outcomes.count);
  }

  private goOnAfter(promise: PromiseLike<unknown>): void {
    const goOn = (): void => {
      if (this.context.ended) return;
      if (this.goOn()) this.run();
      else this.finish();
      if (this.context.ended) this.batches.host.loop.resume();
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
    this.outcomes.addError(error);
    this.halted = (this.context.format & HALT) !== 0;
  }

  private finish(): void {
    const { context, outcomes, words } = this;
    const { encoder } = outcomes;
    const { host, replies, spareWriters } = this.batches;
    const externals = new Set(encoder.externals);
    // Buffers have been copied into the bytes by now; only what cannot be copied is left to move.
    const moved = this.moved.filter((object) => externals.delete(object));
    outcomes.close();
    encoder.append(this.failures);
    words[slotBase(host.memory, slotOfHint(context.hint)) + SLOT_COUNT] = this.outcomes.count;
    replies.send(context, encoder, 0, moved);
    // Only after the ack: a death before it must not look as if no call had been made.
    words[this.progress] = NO_BATCH;
    outcomes.reset();
    spareWriters.push(outcomes);
  }
}

export class Batches {
  readonly host: Host;
  readonly replies: Replies;
  readonly spareWriters: ValueBatchWriter[] = [];
  private readonly shapes: ShapeReader;

  constructor(host: Host, replies: Replies, shapes: ShapeReader) {
    this.host = host;
    this.replies = replies;
    this.shapes = shapes;
    for (let cell = 0; cell < host.memory.layout.dimensions.cells; cell++) {
      host.memory.words[host.claimant.cells.progressIndex(cell)] = NO_BATCH;
    }
  }

  start(context: Context, task: Task, region: Region, offset: number, externals: unknown[] | undefined): void {
    const decoder = new Decoder(this.shapes);
    let calls: Calls;
    try {
      decoder.open(region, offset, externals);
      context.context = decoder.next();
      calls = new ((context.format & SPAN) !== 0 ? SpanCalls : ChunkCalls)(this.host, context, decoder);
    } catch (error) {
      this.replies.fail(context, error, FINAL);
      return;
    }
    new Batch(this, context, task, calls).run();
  }
}
