/** Moves a child's input or outcome between workers: in the offer's own bytes, or through the coordinator. */
import { Decoder, Encoder, Region } from '../../codec/index.js';
import { standIns } from '../../codec/own-errors.js';
import { pack, releaseBuffer } from '../../codec/port-payload.js';
import { BY_PORT, BYTES, KIND_MASK } from '../../protocol/memory/format.js';
import { ReleasedHandle } from '../known-handles.js';
import type { Parts } from '../parts.js';

type Needs = Pick<Parts, 'memory' | 'bytes' | 'offers' | 'port' | 'handles' | 'errorClasses'>;

/** The keys under which a stolen child's input, or its outcome, waits with the coordinator. */
export const inputKey = (ticket: number): number => ticket;
export const outcomeKey = (ticket: number): number => ~ticket;

export class Payloads {
  private readonly parts: Needs;
  private readonly decoder: Decoder;
  private readonly spare: Encoder;

  constructor(parts: Needs) {
    this.parts = parts;
    this.decoder = new Decoder(undefined, parts.handles.resolveInFork).withErrorClasses(standIns(parts.errorClasses));
    this.spare = this.newEncoder();
  }

  encoder(): Encoder {
    return this.spare.busy ? this.newEncoder() : this.spare;
  }

  /** Returns the format's kind. Throws if the port refuses the externals. */
  write(ticket: number, key: number, encoder: Encoder, moved?: readonly object[]): number {
    const { offers, bytes, memory, port } = this.parts;
    if (encoder.externals === undefined && encoder.size <= memory.layout.dimensions.offerBytes) {
      encoder.writeTo(bytes, offers.bytesOf(ticket));
      return BYTES;
    }
    port.post({ type: 'deposit', key, payload: pack(encoder) }, moved);
    return BY_PORT;
  }

  /** Returns `count` values, or `undefined` if their payload has been discarded or names a handle that has. */
  read(ticket: number, key: number, count: number): unknown[] | undefined {
    const { offers, bytes, port } = this.parts;
    const { decoder } = this;
    if ((offers.formatOf(ticket) & KIND_MASK) === BYTES) {
      decoder.open(bytes, offers.bytesOf(ticket));
    } else {
      const payload = port.collect(key);
      if (payload === undefined) return undefined;
      decoder.open(new Region(payload.bytes), 0, payload.externals);
    }
    const values: unknown[] = [];
    try {
      while (values.length < count) values.push(decoder.next());
    } catch (error) {
      if (error instanceof ReleasedHandle) return undefined;
      throw error;
    } finally {
      releaseBuffer(decoder);
    }
    return values;
  }

  private newEncoder(): Encoder {
    return new Encoder(undefined, 'value', true, this.parts.handles).withErrorClasses(this.parts.errorClasses);
  }
}
