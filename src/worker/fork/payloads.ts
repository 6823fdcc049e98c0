import { Decoder, Encoder, Region } from '../../codec/index.js';
import { pack, releaseBuffer } from '../../codec/port-payload.js';
import { BY_PORT, BYTES, KIND_MASK } from '../../protocol/memory/format.js';
import type { Host } from '../host.js';

/** Under which key a stolen child's input, or its outcome, waits with the coordinator. */
export const inputKey = (ticket: number): number => ticket;
export const outcomeKey = (ticket: number): number => ~ticket;

/** Moves encoded values between workers: in an offer's own bytes, or through the coordinator if they do not fit. */
export class Payloads {
  private readonly host: Host;
  private readonly decoder = new Decoder();
  private readonly spare = new Encoder();

  constructor(host: Host) {
    this.host = host;
  }

  encoder(): Encoder {
    return this.spare.busy ? new Encoder() : this.spare;
  }

  /** Returns the format's kind. Throws if the port refuses the externals. */
  write(ticket: number, key: number, encoder: Encoder, moved?: readonly object[]): number {
    const { offers, bytes, memory, mailbox } = this.host;
    if (encoder.externals === undefined && encoder.size <= memory.layout.dimensions.offerBytes) {
      encoder.writeTo(bytes, offers.bytesOf(ticket));
      return BYTES;
    }
    mailbox.post({ type: 'deposit', key, payload: pack(encoder) }, moved);
    return BY_PORT;
  }

  /** `count` values, or `undefined` if their payload has been discarded. */
  read(ticket: number, key: number, count: number): unknown[] | undefined {
    const { offers, bytes, mailbox } = this.host;
    const { decoder } = this;
    if ((offers.formatOf(ticket) & KIND_MASK) === BYTES) {
      decoder.open(bytes, offers.bytesOf(ticket));
    } else {
      const payload = mailbox.collect(key);
      if (payload === undefined) return undefined;
      decoder.open(new Region(payload.bytes), 0, payload.externals);
    }
    const values: unknown[] = [];
    while (values.length < count) values.push(decoder.next());
    releaseBuffer(decoder);
    return values;
  }
}
