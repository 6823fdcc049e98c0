// Gathers the bytes of encoded values until their size is known and there is a place to copy them to.

import {
  DOUBLE,
  INT,
  LATIN1,
  LINKED,
  LONG_COUNT,
  MAX_BYTES,
  SUBSTRING,
  TEXT_BLOCK,
  TEXTS_JOINED,
  UTF16,
} from './format.js';
import { Refusal } from './refusal.js';
import { copyBytes, copyInto, EMPTY_REGION, Region, type TextBuffer } from './region.js';
import {
  BLOCK_CHARACTERS,
  BORROW_BYTES,
  BYTES_BEFORE_BLOCKS,
  FIRST_SCRATCH_BYTES,
  KEPT_SCRATCH_BYTES,
  SHORT_ENCODED_TEXT,
} from './tuning.js';

// V8 knows that a one-byte string cannot match, and answers without reading it.
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

/** The size of a tag and a float64. */
export const LARGEST_NUMBER = 9;
/** The tag and the long count of a text block's string, which are filled in when the block ends. */
const BLOCK_HEADER_BYTES = 6;

/** Text or bytes that are not copied into the scratch buffer. They belong before its position `at`. */
interface Borrowed {
  at: number;
  source: string | Uint8Array;
  size: number;
  previous: Borrowed | undefined;
}

function put(source: string | Uint8Array, size: number, target: Buffer, offset: number): void {
  if (typeof source !== 'string') {
    // Shorter only if a getter has shrunk or detached the buffer since it was borrowed.
    if (source.length < size) target.fill(0, offset, offset + size);
    copyInto(source, target, offset);
  } else if (size === source.length) (target as TextBuffer).latin1Write(source, offset, size);
  else (target as TextBuffer).ucs2Write(source, offset, size);
}

/** Whether an int32 holds the number exactly, which it does not for -0. */
export function isInt(value: number): boolean {
  return (value | 0) === value && (value !== 0 || 1 / value > 0);
}

export class Output {
  // The code that is generated for a shape uses these four fields and `reserve` in place of the methods below.

  view = EMPTY_REGION.view;
  /** Where in the scratch buffer the next tag goes. */
  position = 0;
  /** The text of the open block so far. */
  blockText = '';
  /** How many more characters the open block takes, or -1 if none is open. */
  blockRoom = -1;

  #scratch = EMPTY_REGION;
  #capacity = 0;
  #spare: WeakRef<Region> | undefined;
  /** The last part that was borrowed. */
  #borrowed: Borrowed | undefined;
  #borrowedBytes = 0;
  #externalBytes = 0;
  #usesBlocks = false;
  /** The size of this value's strings that did not fit an open block. */
  #stringBytes = 0;
  /** The text block that short strings are joining. */
  #block: Borrowed | undefined;

  get size(): number {
    return this.position + this.#borrowedBytes;
  }

  clear(): void {
    this.position = this.#borrowedBytes = this.#externalBytes = 0;
    this.#release();
  }

  /** Goes back to the `position` of an earlier tag. */
  truncate(position: number): void {
    for (let last = this.#borrowed; last && last.at > position; last = last.previous) {
      this.#borrowedBytes -= last.size;
      this.#borrowed = last.previous;
    }
    this.position = position;
  }

  /** Marks the value at `position` as one that holds references. */
  link(position: number): void {
    this.#scratch.bytes[position] |= LINKED;
  }

  /**
   * From now until `endTextBlocks`, short strings are joined, so that one native copy on each side serves many.
   * Meanwhile `size` may be too small, and `truncate` must not be called.
   */
  beginTextBlocks(): void {
    this.#usesBlocks = true;
    this.#stringBytes = 0;
  }

  /** Returns whether text blocks were in use. */
  endTextBlocks(): boolean {
    const used = this.#usesBlocks;
    this.#usesBlocks = false;
    if (this.#block !== undefined) this.#closeBlock(this.#block);
    return used;
  }

  /** Makes room for `size` bytes at `position`, and returns that position. It may replace `view`. */
  reserve(size: number): number {
    if (this.position + size > this.#capacity) this.#grow(size);
    return this.position;
  }

  /** Writes a tag, and returns where the `bodySize` bytes after it go. It may replace `view`. */
  tag(tag: number, bodySize = 0): number {
    const at = this.#take(1 + bodySize);
    this.view.setUint8(at, tag);
    return at + 1;
  }

  /** A tag and a count. */
  header(tag: number, count: number): void {
    const long = count >= LONG_COUNT;
    const at = this.tag(tag, long ? 5 : 1);
    this.view.setUint8(at, long ? LONG_COUNT : count);
    if (long) this.view.setUint32(at + 1, count, true);
  }

  number(value: number): void {
    if (isInt(value)) {
      const at = this.tag(INT, 4);
      this.view.setInt32(at, value, true);
    } else {
      const at = this.tag(DOUBLE, 8);
      this.view.setFloat64(at, value, true);
    }
  }

  /**
   * Writes the values from `start` on for as long as they are numbers, or strings that fit the open block, and there is
   * room. Returns the index of the first that it did not write. It saves a call and the bookkeeping for each value.
   */
  primitives(values: unknown[], start: number): number {
    const { view } = this;
    const lastAt = this.#capacity - LARGEST_NUMBER;
    let at = this.position;
    let i = start;
    for (; i < values.length && at <= lastAt; i++) {
      const value = values[i];
      if (typeof value === 'string') {
        const { length } = value;
        if (length > this.blockRoom || length >= LONG_COUNT) break;
        this.blockRoom -= length;
        this.blockText += value;
        view.setUint16(at, SUBSTRING | (length << 8), true);
        at += 2;
      } else if (typeof value !== 'number') break;
      else if (isInt(value)) {
        view.setUint8(at, INT);
        view.setInt32(at + 1, value, true);
        at += 5;
      } else {
        view.setUint8(at, DOUBLE);
        view.setFloat64(at + 1, value, true);
        at += LARGEST_NUMBER;
      }
    }
    this.position = at;
    return i;
  }

  doubles(values: number[], count: number): void {
    const at = this.#take(count * 8);
    const view = this.view;
    for (let i = 0; i < count; i++) view.setFloat64(at + i * 8, values[i], true);
  }

  /** The body of a TEXT_ARRAY. */
  texts(values: string[], count: number): void {
    for (let i = 0; i < count; i += TEXTS_JOINED) {
      const group = values.slice(i, i + TEXTS_JOINED);
      this.string(group.join(''));
      for (const text of group) this.tag(text.length);
    }
  }

  string(text: string): void {
    const length = text.length;
    if (length > this.blockRoom || length >= LONG_COUNT) {
      this.#stringOutsideBlock(text);
      return;
    }
    this.blockRoom -= length;
    this.blockText += text;
    const at = this.#take(2);
    this.view.setUint16(at, SUBSTRING | (length << 8), true);
  }

  /** `size` bytes of text or binary data. With `borrow`, the source must stay as it is until `writeTo`. */
  raw(source: string | Uint8Array, size: number, borrow: boolean): void {
    if (borrow && size >= BORROW_BYTES) {
      this.check(size);
      this.#borrowed = { at: this.position, source, size, previous: this.#borrowed };
      this.#borrowedBytes += size;
    } else {
      const at = this.#take(size);
      put(source, size, this.#scratch.bytes, at);
    }
  }

  /** Counts bytes of the value that travel beside the output against the limit. */
  countExternal(size: number): void {
    this.check(size);
    this.#externalBytes += size;
  }

  /** Refuses if `size` more bytes would pass the limit. */
  check(size: number): void {
    if (this.size + this.#externalBytes + size > MAX_BYTES) throw new Refusal('the value takes more than 1 GiB', true);
  }

  writeTo(region: Region, offset: number): void {
    let end = this.position;
    let shift = offset + this.#borrowedBytes;
    for (let part = this.#borrowed; part; part = part.previous) {
      const { at, size } = part;
      copyBytes(this.#scratch, at, region, shift + at, end - at);
      shift -= size;
      put(part.source, size, region.bytes, shift + at);
      end = at;
    }
    copyBytes(this.#scratch, 0, region, offset, end);
    this.#release();
  }

  #stringOutsideBlock(text: string): void {
    const length = text.length;
    const mayJoin = this.#usesBlocks && length < LONG_COUNT;
    if (mayJoin) this.#stringBytes += 2 + length;
    const manyStrings = mayJoin && this.#stringBytes > BYTES_BEFORE_BLOCKS;
    if (!manyStrings && length <= SHORT_ENCODED_TEXT && this.#tryLatin1(text)) return;
    if (mayJoin) {
      this.#openBlock();
      this.string(text);
      return;
    }
    const wide = BEYOND_LATIN1.test(text);
    this.header(wide ? UTF16 : LATIN1, length);
    this.raw(text, wide ? length * 2 : length, true);
  }

  /** Writes a short string without a native call, unless it has a character beyond Latin-1. */
  #tryLatin1(text: string): boolean {
    const length = text.length;
    const at = this.#take(2 + length);
    const view = this.view;
    view.setUint16(at, LATIN1 | (length << 8), true);
    let bits = 0;
    for (let i = 0; i < length; i++) {
      const code = text.charCodeAt(i);
      bits |= code;
      view.setUint8(at + 2 + i, code);
    }
    if (bits > 0xff) this.position = at;
    return bits <= 0xff;
  }

  #openBlock(): void {
    if (this.#block !== undefined) this.#closeBlock(this.#block);
    this.tag(TEXT_BLOCK, BLOCK_HEADER_BYTES);
    this.#block = this.#borrowed = { at: this.position, source: '', size: 0, previous: this.#borrowed };
    this.blockRoom = BLOCK_CHARACTERS;
  }

  #closeBlock(block: Borrowed): void {
    const text = this.blockText;
    this.#block = undefined;
    this.blockText = '';
    this.blockRoom = -1;
    const wide = BEYOND_LATIN1.test(text);
    const header = block.at - BLOCK_HEADER_BYTES;
    this.view.setUint8(header, wide ? UTF16 : LATIN1);
    this.view.setUint8(header + 1, LONG_COUNT);
    this.view.setUint32(header + 2, text.length, true);
    block.source = text;
    block.size = wide ? text.length * 2 : text.length;
    this.#borrowedBytes += block.size;
  }

  #take(size: number): number {
    const at = this.position;
    if (at + size > this.#capacity) this.#grow(size);
    this.position = at + size;
    return at;
  }

  #grow(size: number): void {
    this.check(size);
    const needed = this.position + size;
    let next = needed > KEPT_SCRATCH_BYTES && this.#spare?.deref();
    if (!next || needed > next.bytes.length) {
      next = new Region(new ArrayBuffer(Math.max(FIRST_SCRATCH_BYTES, 2 ** (32 - Math.clz32(needed - 1)))));
    }
    copyBytes(this.#scratch, 0, next, 0, this.position);
    this.#scratch = next;
    this.view = next.view;
    this.#capacity = next.bytes.length;
  }

  #release(): void {
    this.#borrowed = undefined;
    if (this.#capacity <= KEPT_SCRATCH_BYTES) return;
    this.#spare = new WeakRef(this.#scratch);
    this.#scratch = EMPTY_REGION;
    this.view = EMPTY_REGION.view;
    this.#capacity = 0;
  }
}
