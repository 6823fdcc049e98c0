/**
 * A ring of records from one thread to one other, for what a running task and its caller say to each other. One store
 * of the tail publishes a record, so a writer that dies has written it whole or not at all.
 *
 * A record that does not fit is spilled: it goes by port, with the position in the ring at which it belongs, and only
 * its count is kept here. So a writer never waits for room, and records keep their order.
 */
import { NO_ROOM } from '../memory/arena.js';
import { padded } from '../memory/layout.js';

/** The words of a pipe. Those that different threads write are two cache lines apart. */
const TAIL = 0;
const SPILLS_SENT = 1;
const HEAD = 32;
const SPILLS_READ = 33;
const READER_STATE = 64;
const HEADER_BYTES = 384;

const CAPACITY = 2 ** 17;
/** A larger record is spilled, so that several always fit. */
const MAX_RECORD_BYTES = CAPACITY / 4;
export const PIPE_BYTES = HEADER_BYTES + CAPACITY;

/** Each record follows a word with its length. This length says that the next record is at the start of the ring. */
const WRAP = -1;
const LENGTH_BYTES = 8;

/** The reader has gone back to its event loop, and needs a message to wake it. */
export const ASLEEP = 0;
export const AWAKE = 1;
/** The reader waits on its state word. */
const BLOCKED = 2;

type Wait = (words: Int32Array, index: number, value: number, ms: number) => unknown;

class Pipe {
  protected readonly words: Int32Array;
  private readonly start: number;

  constructor(buffer: ArrayBufferLike, start: number) {
    this.words = new Int32Array(buffer, start, PIPE_BYTES / 4);
    this.start = start;
  }

  protected lengthWordAt(position: number): number {
    return (HEADER_BYTES + (position & (CAPACITY - 1))) >> 2;
  }

  protected recordAt(position: number): number {
    return this.start + 4 * this.lengthWordAt(position) + LENGTH_BYTES;
  }
}

function untilWrap(position: number): number {
  return CAPACITY - (position & (CAPACITY - 1));
}

/** Empties a pipe that no thread has open. */
export function clearPipe(buffer: ArrayBufferLike, start: number): void {
  new Uint8Array(buffer, start, HEADER_BYTES).fill(0);
}

export class PipeWriter extends Pipe {
  /** Where the next record belongs. */
  position = 0;
  private reservedEnd = 0;
  private knownHead = 0;
  private spills = 0;

  /** The offset in the buffer at which to write a record before `publish`, or `NO_ROOM`. */
  reserve(size: number): number {
    if (size > MAX_RECORD_BYTES) return NO_ROOM;
    const length = LENGTH_BYTES + padded(size);
    const { position } = this;
    const start = length > untilWrap(position) ? (position + untilWrap(position)) | 0 : position;
    this.reservedEnd = (start + length) | 0;
    if (((this.reservedEnd - this.knownHead) | 0) > CAPACITY) {
      this.knownHead = Atomics.load(this.words, HEAD);
      if (((this.reservedEnd - this.knownHead) | 0) > CAPACITY) return NO_ROOM;
    }
    if (start !== position) this.words[this.lengthWordAt(position)] = WRAP;
    this.words[this.lengthWordAt(start)] = length;
    return this.recordAt(start);
  }

  publish(): void {
    this.position = this.reservedEnd;
    Atomics.store(this.words, TAIL, this.position);
  }

  /** Called after a record has been posted. */
  publishSpill(): void {
    this.spills = (this.spills + 1) | 0;
    Atomics.store(this.words, SPILLS_SENT, this.spills);
  }

  /** Called after publishing. True if the reader is asleep, and the caller must send it a message. */
  wakeReader(): boolean {
    if (Atomics.load(this.words, READER_STATE) === AWAKE) return false;
    const state = Atomics.exchange(this.words, READER_STATE, AWAKE);
    if (state === BLOCKED) Atomics.notify(this.words, READER_STATE);
    return state === ASLEEP;
  }

  unreadSpills(): number {
    return (this.spills - this.words[SPILLS_READ]) | 0;
  }

  /** Blocks until the reader has read one more spill, or for `ms`. */
  waitForReader(wait: Wait, ms: number): void {
    const read = Atomics.load(this.words, SPILLS_READ);
    if (read !== this.spills) wait(this.words, SPILLS_READ, read, ms);
  }
}

export class PipeReader extends Pipe {
  position = 0;
  /** The tail as `look` last saw it. */
  private tail = 0;
  private spillsRead = 0;

  /**
   * Takes note of what has been published, and returns how many spills are unread. The tail is read first, so every
   * spill that belongs before it is among them.
   */
  look(): number {
    this.tail = Atomics.load(this.words, TAIL);
    return (Atomics.load(this.words, SPILLS_SENT) - this.spillsRead) | 0;
  }

  hasNews(): boolean {
    return this.look() > 0 || this.tail !== this.position;
  }

  /** The offset in the buffer of the next record that `look` has seen, or `NO_ROOM`. It stays there until `release`. */
  next(): number {
    if (this.position === this.tail) return NO_ROOM;
    let start = this.position;
    if (this.words[this.lengthWordAt(start)] === WRAP) start = (start + untilWrap(start)) | 0;
    this.position = (start + this.words[this.lengthWordAt(start)]) | 0;
    return this.recordAt(start);
  }

  release(): void {
    Atomics.store(this.words, HEAD, this.position);
  }

  countSpill(): void {
    this.spillsRead = (this.spillsRead + 1) | 0;
    Atomics.store(this.words, SPILLS_READ, this.spillsRead);
    Atomics.notify(this.words, SPILLS_READ);
  }

  /** The reader announces its sleep and then looks once more; a writer publishes and then looks at the announcement. */
  tryToSleep(): boolean {
    Atomics.store(this.words, READER_STATE, ASLEEP);
    return !this.hasNews();
  }

  announceAwake(): void {
    Atomics.store(this.words, READER_STATE, AWAKE);
  }

  /** Blocks until there is news, or for `ms`. The reader is awake afterwards. */
  block(wait: Wait, ms: number): void {
    Atomics.store(this.words, READER_STATE, BLOCKED);
    if (!this.hasNews()) wait(this.words, READER_STATE, BLOCKED, ms);
    this.announceAwake();
  }
}
