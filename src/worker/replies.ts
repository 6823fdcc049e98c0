import { transferListOf, unmarked } from '../api/transfer.js';
import { Encoder, encodeFailure, Region, ShapeWriter } from '../codec/index.js';
import { pack, refusedByPort } from '../codec/port-payload.js';
import { now } from '../platform/clock.js';
import { NO_ROOM } from '../protocol/memory/arena.js';
import { BY_PORT, BYTES, FINAL, kindOf, THROWN, TIMED, WAS_STOLEN } from '../protocol/memory/format.js';
import { slotOfHint, timesOf } from '../protocol/memory/slot.js';
import type { Context } from './context.js';
import type { Host } from './host.js';

/** Turns the outcome of an attempt into its ack. Each attempt ends in exactly one call here. */
export class Replies {
  private readonly host: Host;
  private readonly shapes: ShapeWriter;
  private readonly encoder: Encoder;
  private readonly onAck: (context: Context) => void;

  constructor(host: Host, onAck: (context: Context) => void) {
    this.host = host;
    this.shapes = new ShapeWriter(new Region(host.boot.resultShapes));
    this.encoder = this.newEncoder();
    this.onAck = onAck;
  }

  newEncoder(): Encoder {
    return new Encoder(this.shapes, 'result');
  }

  succeed(context: Context, result: unknown): void {
    const kind = kindOf(result);
    if (kind !== BYTES) {
      this.ack(context, kind, result);
      return;
    }
    const moved = transferListOf(result);
    try {
      this.encoder.encode(moved === undefined ? result : unmarked(result), moved);
    } catch (refusal) {
      this.fail(context, refusal, FINAL);
      return;
    }
    this.send(context, this.encoder, 0, moved);
  }

  fail(context: Context, error: unknown, flags: number): void {
    encodeFailure(this.encoder, error);
    this.send(context, this.encoder, THROWN | flags, undefined);
  }

  /** Acks with an encoder's content, through the outbox if it can and by port if not. */
  send(context: Context, encoder: Encoder, flags: number, moved: readonly object[] | undefined): void {
    const { claimant, mailbox, bytes } = this.host;
    const offset = encoder.externals === undefined ? claimant.outbox.reserve(encoder.size) : NO_ROOM;
    if (offset !== NO_ROOM) {
      encoder.writeTo(bytes, offset);
      this.ack(context, BYTES | flags, undefined);
      return;
    }
    try {
      mailbox.post({ type: 'result', slot: slotOfHint(context.hint), payload: pack(encoder) }, moved);
    } catch (cause) {
      this.fail(context, refusedByPort('result', cause), FINAL);
      return;
    }
    this.ack(context, BY_PORT | flags, undefined);
  }

  private ack(context: Context, format: number, value: unknown): void {
    const { claimant, mailbox, memory } = this.host;
    if ((context.format & TIMED) !== 0) memory.floats[timesOf(memory, slotOfHint(context.hint)) + 1] = now();
    context.ended = true;
    claimant.ack(
      context.hint,
      context.cell,
      format | mailbox.takePostedFlag() | (context.stolen ? WAS_STOLEN : 0),
      value,
    );
    this.onAck(context);
  }
}
