/**
 * A worker's acks, on their way to the coordinator. One store of the tail publishes an ack and its bytes, so a worker
 * that dies has either acked whole or not at all.
 *
 * A worker never waits for the coordinator here: there is a place for every ack that can be outstanding, and a result
 * that finds the bytes full travels by port.
 */
import { NO_ROOM } from '../memory/arena.js';
import { BYTES, KIND_MASK, readInline, writeInline } from '../memory/format.js';
import {
  ACK_FORMAT,
  ACK_SIZE,
  ACK_SLOT,
  ACK_VALUE,
  ACK_WORDS,
  BYTES_FREED,
  type Memory,
  OUTBOX_TAIL,
  padded,
} from '../memory/layout.js';

class Outbox {
  protected readonly memory: Memory;
  protected readonly words: Int32Array;
  protected readonly base: number;
  protected readonly byteCapacity: number;
  private readonly acks: number;
  private readonly ackMask: number;
  private readonly bytes: number;

  constructor(memory: Memory, area: number) {
    const { areas, ackCapacity, dimensions } = memory.layout;
    this.memory = memory;
    this.words = memory.words;
    this.base = areas[area].base;
    this.byteCapacity = dimensions.outboxBytes;
    this.acks = areas[area].acks;
    this.ackMask = ackCapacity - 1;
    this.bytes = areas[area].outboxBytes;
  }

  protected ackAt(position: number): number {
    return this.acks + (position & this.ackMask) * ACK_WORDS;
  }

  protected offsetAt(position: number): number {
    return this.bytes + (position & (this.byteCapacity - 1));
  }
}

/** The worker's end. */
export class OutboxWriter extends Outbox {
  private tail: number;
  private bytesEnd: number;
  private knownFreed: number;
  private reservedSize = 0;

  /** The area's earlier thread, if any, has exited and been drained. */
  constructor(memory: Memory, area: number) {
    super(memory, area);
    this.tail = Atomics.load(this.words, this.base + OUTBOX_TAIL);
    this.knownFreed = Atomics.load(this.words, this.base + BYTES_FREED);
    this.bytesEnd = this.knownFreed;
  }

  /** Where to write the bytes of the next ack, which must follow before any other, or `NO_ROOM`. */
  reserve(size: number): number {
    if (size > this.byteCapacity) return NO_ROOM;
    const length = padded(size);
    const untilWrap = this.byteCapacity - (this.bytesEnd & (this.byteCapacity - 1));
    const start = length > untilWrap ? (this.bytesEnd + untilWrap) | 0 : this.bytesEnd;
    if (!this.fits(start, length)) {
      this.knownFreed = Atomics.load(this.words, this.base + BYTES_FREED);
      // With nothing unread, the gap that is skipped at the wrap takes no room.
      if (this.knownFreed !== this.bytesEnd && !this.fits(start, length)) return NO_ROOM;
    }
    this.bytesEnd = (start + length) | 0;
    this.reservedSize = length;
    return this.offsetAt(start);
  }

  /** `value` counts only if the format's kind is an inline one. */
  push(slot: number, format: number, value: unknown): void {
    const at = this.ackAt(this.tail);
    const kind = format & KIND_MASK;
    this.words[at + ACK_SLOT] = slot;
    this.words[at + ACK_FORMAT] = format;
    if (kind === BYTES) {
      this.words[at + ACK_VALUE] = this.bytesEnd - this.reservedSize;
      this.words[at + ACK_SIZE] = this.reservedSize;
    } else {
      writeInline(this.memory, at + ACK_VALUE, kind, value);
    }
    this.tail = (this.tail + 1) | 0;
    Atomics.store(this.words, this.base + OUTBOX_TAIL, this.tail);
  }

  private fits(start: number, size: number): boolean {
    return ((start + size - this.knownFreed) | 0) <= this.byteCapacity;
  }
}

/** The coordinator's end. After `next()`, the fields describe one ack. */
export class OutboxReader extends Outbox {
  slot = 0;
  format = 0;
  private at = 0;
  private head: number;
  private bytesRead: number;
  private bytesFreed: number;

  constructor(memory: Memory, area: number) {
    super(memory, area);
    this.head = memory.layout.dimensions.counterStart;
    this.bytesRead = this.head;
    this.bytesFreed = this.head;
  }

  unread(): number {
    return (Atomics.load(this.words, this.base + OUTBOX_TAIL) - this.head) | 0;
  }

  /** At most `unread()` times. */
  next(): void {
    const at = this.ackAt(this.head);
    this.head = (this.head + 1) | 0;
    this.at = at;
    this.slot = this.words[at + ACK_SLOT];
    this.format = this.words[at + ACK_FORMAT];
    if ((this.format & KIND_MASK) === BYTES) {
      this.bytesRead = (this.words[at + ACK_VALUE] + this.words[at + ACK_SIZE]) | 0;
    }
  }

  inlineValue(): unknown {
    return readInline(this.memory, this.at + ACK_VALUE, this.format & KIND_MASK);
  }

  bytesOffset(): number {
    return this.offsetAt(this.words[this.at + ACK_VALUE]);
  }

  bytesSize(): number {
    return this.words[this.at + ACK_SIZE];
  }

  /** Gives the worker back the bytes of every ack read so far. */
  freeBytes(): void {
    if (this.bytesFreed === this.bytesRead) return;
    this.bytesFreed = this.bytesRead;
    Atomics.store(this.words, this.base + BYTES_FREED, this.bytesFreed);
  }
}
