// One end of the channel between a worker and the coordinator, which carries yielded values and calls to the host
// through shared memory. While records keep coming, each end reads them between promise reactions. It yields to its
// event loop after every slice of time, and sleeps when there are none.

import { nextTick, now, SLICE_MS, setImmediate, soon } from '../platform/clock.js';
import { wait } from '../platform/threads.js';
import { NO_ROOM } from '../protocol/memory/arena.js';
import { PipeReader, PipeWriter } from '../protocol/queue/pipe.js';
import { SpinPolicy } from '../protocol/sleep/spin-policy.js';
import { type Header, LOST } from './channel-format.js';
import type { Digest } from './digest.js';
import { Decoder, Encoder, type Region } from './index.js';
import type { ChannelMessage, Spill } from './port-messages.js';
import { pack, unpack } from './port-payload.js';

const HEADER_BYTES = 32;
/** How many records are read between two readings of the clock. */
const RECORDS_PER_LAP = 8;

export interface ChannelParts {
  bytes: Region;
  /** Where in `bytes` the two pipes are. */
  incoming: number;
  outgoing: number;
  /** The longest that this end spins before it sleeps. */
  spinMs: number;
  /** The names of the pool's `errorClasses`. The owner tells `decoder` what they stand for. */
  errorClasses: readonly string[];
  post(message: ChannelMessage, moved?: readonly object[]): void;
  /** Passes every channel message that has arrived at the port to `receive`. */
  readPort(): void;
  /** `size` is that of the encoded value. */
  deliver(header: Header, value: unknown, size: number): void;
}

export class Channel {
  readonly writer: PipeWriter;
  readonly decoder = new Decoder();
  private readonly reader: PipeReader;
  private readonly parts: ChannelParts;
  private readonly spin: SpinPolicy;
  private readonly spills: Spill[] = [];
  private readonly spares = new Map<string, Encoder>();
  /** Whether the last spill had externals, so that the next is its stand-in. */
  private expectsStandIn = false;
  private isRunning = false;
  private isClosed = false;
  private yieldAt = 0;
  /** When this end ran out of records, or 0. */
  private waitingSince = 0;

  constructor(parts: ChannelParts) {
    this.parts = parts;
    this.reader = new PipeReader(parts.bytes.buffer, parts.incoming);
    this.writer = new PipeWriter(parts.bytes.buffer, parts.outgoing);
    this.spin = new SpinPolicy(parts.spinMs);
  }

  /** An encoder whose bytes stand alone, so that the same value gives the same bytes on every thread. */
  encoder(root: string): Encoder {
    const spare = this.spares.get(root);
    if (spare !== undefined && !spare.busy) return spare;
    const encoder = new Encoder(undefined, root).withErrorClasses(this.parts.errorClasses);
    this.spares.set(root, encoder);
    return encoder;
  }

  /**
   * Sends an encoder's content, or no value. Throws what the port throws for externals that it refuses.
   *
   * @param digest Takes in the content, and becomes the header's `first` and `second`.
   */
  send(header: Header, encoder?: Encoder, moved?: readonly object[], digest?: Digest): void {
    if (this.isClosed) return;
    const { writer, parts } = this;
    const size = encoder?.size ?? 0;
    const offset = encoder?.externals === undefined ? writer.reserve(HEADER_BYTES + size) : NO_ROOM;
    if (offset === NO_ROOM) {
      const payload = encoder && pack(encoder);
      if (payload) digest?.stamp(header, new DataView(payload.bytes), 0, size);
      const spill: Spill = { type: 'spill', position: writer.position, header, size, payload };
      parts.post(spill, moved);
      // A port drops a message whose externals it cannot rebuild. This stand-in then says which record that was.
      if (payload?.externals !== undefined) parts.post({ ...spill, payload: undefined });
      writer.publishSpill();
    } else {
      encoder?.writeTo(parts.bytes, offset + HEADER_BYTES);
      digest?.stamp(header, parts.bytes.view, offset + HEADER_BYTES, size);
      writeHeader(parts.bytes.view, offset, header, size);
      writer.publish();
    }
    if (writer.wakeReader()) parts.post({ type: 'wake' });
  }

  receive(message: ChannelMessage): void {
    if (message.type === 'spill') {
      if (!this.expectsStandIn) this.spills.push(message);
      this.expectsStandIn = message.payload?.externals !== undefined;
    }
    this.listen();
  }

  /** Makes this end look for records as soon as the code that is running now has returned. */
  listen(): void {
    if (this.isRunning || this.isClosed) return;
    this.isRunning = true;
    this.reader.announceAwake();
    this.yieldAt = now() + SLICE_MS;
    soon(this.afterReactions);
  }

  /** Delivers the records that have come, until the clock passes `until`. Says whether there were any. */
  drain(until = Infinity): boolean {
    if (this.isClosed) return false;
    if (this.reader.look() > this.spills.length) this.parts.readPort();
    let count = 0;
    while (this.deliverOne()) if (++count % RECORDS_PER_LAP === 0 && until !== Infinity && now() > until) break;
    if (count > 0) this.reader.release();
    return count > 0;
  }

  /** Blocks the thread until a record has come or `ms` have passed, and delivers what there is. */
  block(ms: number): void {
    if (!this.spinForNews(now())) this.reader.block(wait, ms);
    if (this.drain()) this.endWait(now());
    // Blocking has replaced the announcement that this end is asleep, so it must come to make one again.
    this.listen();
  }

  /** From now on the pipes may belong to another thread. */
  close(): void {
    this.isClosed = true;
    this.spills.length = 0;
  }

  private deliverOne(): boolean {
    const { reader, decoder, parts, spills } = this;
    if (spills.length > 0 && spills[0].position === reader.position) {
      const { header, payload, size } = spills.shift() as Spill;
      reader.countSpill();
      if (payload !== undefined) parts.deliver(header, unpack(decoder, payload), size);
      else parts.deliver(header, size === 0 ? undefined : LOST, size);
      return true;
    }
    const offset = reader.next();
    if (offset === NO_ROOM) return false;
    const { view } = parts.bytes;
    const size = view.getInt32(offset + 28, true);
    const value = size === 0 ? undefined : decoder.decode(parts.bytes, offset + HEADER_BYTES);
    parts.deliver(readHeader(view, offset), value, size);
    return true;
  }

  private readonly afterReactions = (): void => nextTick(this.turn);

  private readonly startSlice = (): void => {
    this.yieldAt = now() + SLICE_MS;
    this.turn();
  };

  /** No promise reactions are queued when this runs, so spinning delays nobody. */
  private readonly turn = (): void => {
    if (this.isClosed) return;
    const time = now();
    if (time > this.yieldAt) setImmediate(this.startSlice);
    else if (this.reader.hasNews() || this.spinForNews(time) || !this.reader.tryToSleep()) {
      this.reader.announceAwake();
      if (this.waitingSince !== 0) this.endWait(now());
      this.drain(this.yieldAt);
      soon(this.afterReactions);
    } else this.isRunning = false;
  };

  private spinForNews(time: number): boolean {
    if (this.waitingSince !== 0) return false;
    this.waitingSince = time;
    for (const until = time + this.spin.allowanceMs(); until > time && now() < until; ) {
      for (let look = 0; look < 8; look++) if (this.reader.hasNews()) return true;
    }
    return false;
  }

  private endWait(time: number): void {
    this.spin.record(time - this.waitingSince);
    this.waitingSince = 0;
  }
}

function writeHeader(view: DataView, at: number, header: Header, size: number): void {
  view.setFloat64(at, header.itemId, true);
  view.setInt32(at + 8, header.kind, true);
  view.setInt32(at + 12, header.slot, true);
  view.setInt32(at + 16, header.attempt, true);
  view.setInt32(at + 20, header.first, true);
  view.setInt32(at + 24, header.second, true);
  view.setInt32(at + 28, size, true);
}

function readHeader(view: DataView, at: number): Header {
  return {
    kind: view.getInt32(at + 8, true),
    slot: view.getInt32(at + 12, true),
    itemId: view.getFloat64(at, true),
    attempt: view.getInt32(at + 16, true),
    first: view.getInt32(at + 20, true),
    second: view.getInt32(at + 24, true),
  };
}
