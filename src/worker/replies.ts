/** Turns the outcome of an attempt into its ack. Each attempt ends in exactly one call here. */
import { transferListOf, unmarked } from '../api/transfer.js';
import { detach, isSmallTransfer } from '../codec/detach.js';
import { Encoder, encodeFailure, ShapeWriter } from '../codec/index.js';
import { pack, refusedByPort } from '../codec/port-payload.js';
import { COPIED_RESULT_BYTES } from '../codec/tuning.js';
import { now } from '../platform/clock.js';
import { NO_ROOM } from '../protocol/memory/arena.js';
import { BY_PORT, BYTES, FINAL, kindOf, THROWN, TIMED, WAS_STOLEN } from '../protocol/memory/format.js';
import { slotOfHint, timesOf } from '../protocol/memory/slot.js';
import type { Parts } from './parts.js';
import type { Scope } from './scope.js';

type Needs = Pick<Parts, 'memory' | 'bytes' | 'resultShapes' | 'claimant' | 'port' | 'handles' | 'errorClasses'>;

export class Replies {
  private readonly parts: Needs;
  private readonly shapes: ShapeWriter;
  private readonly encoder: Encoder;
  private readonly onAck: (scope: Scope) => void;

  constructor(parts: Needs, onAck: (scope: Scope) => void) {
    this.parts = parts;
    this.shapes = new ShapeWriter(parts.resultShapes);
    this.encoder = this.newEncoder();
    this.onAck = onAck;
  }

  /** Its user sets `handles.attempt` before it encodes. */
  newEncoder(): Encoder {
    return new Encoder(this.shapes, 'result', true, this.parts.handles.inResults).withErrorClasses(
      this.parts.errorClasses,
    );
  }

  succeed(scope: Scope, result: unknown): void {
    const kind = kindOf(result);
    if (kind !== BYTES) {
      this.ack(scope, kind, result);
      return;
    }
    const moved = transferListOf(result);
    const byCopy = moved !== undefined && isSmallTransfer(moved, COPIED_RESULT_BYTES);
    this.parts.handles.attempt = scope;
    try {
      if (byCopy) this.encoder.encodeWhole(unmarked(result), moved);
      else this.encoder.encode(moved === undefined ? result : unmarked(result), moved, true);
    } catch (refusal) {
      this.fail(scope, refusal, FINAL);
      return;
    }
    this.send(scope, this.encoder, 0, byCopy ? undefined : moved);
    if (byCopy) detach(moved);
  }

  fail(scope: Scope, error: unknown, flags: number): void {
    this.parts.handles.attempt = scope;
    encodeFailure(this.encoder, error);
    this.send(scope, this.encoder, THROWN | flags, undefined);
  }

  /** Acks with an encoder's content, through the outbox if it can and by port if not. */
  send(scope: Scope, encoder: Encoder, flags: number, moved: readonly object[] | undefined): void {
    const { claimant, port, bytes } = this.parts;
    const offset = encoder.externals === undefined ? claimant.outbox.reserve(encoder.size) : NO_ROOM;
    if (offset !== NO_ROOM) {
      encoder.writeTo(bytes, offset);
      this.ack(scope, BYTES | flags, undefined);
      return;
    }
    try {
      port.post({ type: 'result', slot: slotOfHint(scope.hint), payload: pack(encoder) }, moved);
    } catch (cause) {
      this.fail(scope, refusedByPort('result', cause, moved), FINAL);
      return;
    }
    this.ack(scope, BY_PORT | flags, undefined);
  }

  private ack(scope: Scope, format: number, value: unknown): void {
    const { claimant, port, memory } = this.parts;
    if ((scope.format & TIMED) !== 0) memory.floats[timesOf(memory, slotOfHint(scope.hint)) + 1] = now();
    scope.ended = true;
    claimant.ack(scope.hint, scope.cell, format | port.takePostedFlag() | (scope.stolen ? WAS_STOLEN : 0), value);
    this.onAck(scope);
  }
}
