import { abortError, SkuaError } from '../api/errors.js';
import { Decoder, Region, ShapeReader } from '../codec/index.js';
import type { SignalReason, ToWorker } from '../codec/port-messages.js';
import { releaseBuffer } from '../codec/port-payload.js';
import { now } from '../platform/clock.js';
import {
  BY_PORT,
  BYTES,
  CHUNK,
  ENVELOPE,
  FETCH,
  FINAL,
  KIND_MASK,
  readInline,
  SPAN,
  TIMED,
} from '../protocol/memory/format.js';
import { SLOT_ATTEMPT, SLOT_FORMAT, SLOT_ID, SLOT_TASK, SLOT_VALUE } from '../protocol/memory/layout.js';
import { slotBase, slotOfHint, timesOf, WATCHED } from '../protocol/memory/slot.js';
import { Batches } from './batches.js';
import { Context } from './context.js';
import type { Host } from './host.js';
import { Replies } from './replies.js';
import { isThenable } from './tasks.js';

function errorFor(reason: SignalReason): Error {
  if (reason === 'abort') return abortError();
  if (reason === 'deadline') return new SkuaError('SKUA_DEADLINE', 'The call has passed its deadlineMs');
  if (reason === 'timeout') return new SkuaError('SKUA_TIMEOUT', 'The attempt has passed its timeoutMs');
  return new SkuaError('SKUA_LEASE_EXPIRED', 'The attempt has lost its lease');
}

/** Takes each claim from its slot, through its task, to its ack. */
export class Attempts {
  /** By slot, the attempts that have outlived the call that started them. */
  readonly inFlight = new Map<number, Context>();
  /** How many of those wait for their input to come by port. */
  fetching = 0;
  /** By item, the inputs that came ahead of their claim. */
  private readonly early = new Map<number, ToWorker>();
  private readonly host: Host;
  private readonly replies: Replies;
  private readonly batches: Batches;
  private readonly decoder: Decoder;

  constructor(host: Host, onAck: (context: Context) => void) {
    const shapes = new ShapeReader(new Region(host.boot.inputShapes));
    this.host = host;
    this.replies = new Replies(host, (context) => {
      if (this.inFlight.size > 0) this.inFlight.delete(slotOfHint(context.hint));
      onAck(context);
    });
    this.batches = new Batches(host, this.replies, shapes);
    this.decoder = new Decoder(shapes);
  }

  /** True if the attempt is still in flight on return. */
  start(hint: number, cell: number): boolean {
    const { memory, claimant, forks, bytes, doorbell } = this.host;
    const { words } = memory;
    const slot = slotOfHint(hint);
    const base = slotBase(memory, slot);
    const format = words[base + SLOT_FORMAT];
    const itemId = memory.floats[(base + SLOT_ID) >> 1];
    const context = new Context(forks, hint, cell, format, itemId, words[base + SLOT_ATTEMPT]);
    if (claimant.claimWasStolen) {
      context.stolen = true;
      this.host.gauges.countSteal();
    }
    if ((format & KIND_MASK) === BY_PORT) {
      this.fetching++;
      claimant.outbox.push(slot, FETCH, undefined);
      doorbell.ringUrgently();
    } else {
      this.run(context, base, bytes, words[base + SLOT_VALUE], undefined);
    }
    if (context.ended) return false;
    this.inFlight.set(slot, context);
    const input = this.early.get(itemId);
    if (input !== undefined && this.early.delete(itemId)) this.receive(input);
    return !context.ended;
  }

  receive(message: ToWorker): void {
    if (message.type === 'collected') return;
    const context = this.inFlight.get(message.slot);
    if (message.type === 'signal') {
      if (context?.aborted) context.abort(errorFor(message.reason));
      return;
    }
    if (context?.itemId !== message.id) {
      if (message.payload === undefined) this.early.delete(message.id);
      else this.early.set(message.id, message);
      return;
    }
    this.fetching--;
    const { memory, claimant, loop } = this.host;
    const { payload, slot } = message;
    if (payload === undefined || context.aborted) {
      this.replies.succeed(context, undefined);
      return;
    }
    if ((context.hint & WATCHED) !== 0) claimant.cells.heartbeat(context.cell, now());
    loop.stopSearching();
    this.run(context, slotBase(memory, slot), new Region(payload.bytes), 0, payload.externals);
  }

  /** Ends every attempt that has forked, for a worker that can no longer see their children through. */
  failTrees(error: unknown): void {
    for (const context of this.inFlight.values()) if (context.hasForked()) this.replies.fail(context, error, FINAL);
  }

  private run(context: Context, base: number, region: Region, offset: number, externals: unknown[] | undefined): void {
    const { memory, tasks } = this.host;
    const { format } = context;
    const task = tasks.byNumber(memory.words[base + SLOT_TASK]);
    if ((format & TIMED) !== 0) memory.floats[timesOf(memory, slotOfHint(context.hint))] = now();
    if ((format & (CHUNK | SPAN)) !== 0) {
      this.batches.start(context, task, region, offset, externals);
      return;
    }
    const { run } = task;
    const kind = format & KIND_MASK;
    let result: unknown;
    try {
      const input =
        kind < BYTES ? readInline(memory, base + SLOT_VALUE, kind) : this.read(context, region, offset, externals);
      result = run(input, context);
      if (isThenable(result)) {
        this.finishLater(context, result);
        return;
      }
    } catch (error) {
      this.fail(context, error, task.missing ? FINAL : 0);
      return;
    }
    this.succeed(context, result);
  }

  private read(context: Context, region: Region, offset: number, externals: unknown[] | undefined): unknown {
    const { decoder } = this;
    decoder.open(region, offset, externals);
    const input = decoder.next();
    if ((context.format & ENVELOPE) !== 0) {
      context.key = decoder.next() as string | undefined;
      context.context = decoder.next();
    }
    if (region !== this.host.bytes) releaseBuffer(decoder);
    return input;
  }

  private finishLater(context: Context, promise: PromiseLike<unknown>): void {
    const { loop } = this.host;
    Promise.resolve(promise).then(
      (result) => {
        if (!context.ended) this.succeed(context, result);
        loop.resume();
      },
      (error) => {
        if (!context.ended) this.fail(context, error, 0);
        loop.resume();
      },
    );
  }

  private succeed(context: Context, result: unknown): void {
    if (!this.endTree(context)) this.replies.succeed(context, result);
  }

  private fail(context: Context, error: unknown, flags: number): void {
    if (!this.endTree(context)) this.replies.fail(context, error, flags);
  }

  /** True if that has failed the attempt, whatever its task made of the error that it was thrown. */
  private endTree(context: Context): boolean {
    if (!context.hasForked()) return false;
    const { broken } = this.host.forks;
    if (broken === undefined) context.dropChildren();
    else this.replies.fail(context, broken.error, FINAL);
    return broken !== undefined;
  }
}
