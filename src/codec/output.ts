import { DOUBLE, INT, LATIN1, LINKED, LONG_COUNT, MAX_BYTES, TEXTS_JOINED, UTF16 } from './format.js';
import { Refusal } from './refusal.js';
import { copyBytes, copyInto, EMPTY_REGION, Region, type TextBuffer } from './region.js';
import { BORROW_BYTES, FIRST_SCRATCH_BYTES, KEPT_SCRATCH_BYTES, SHORT_ENCODED_TEXT } from './tuning.js';

// V8 knows that a one-byte string cannot match, and answers without reading it.
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

/** Text or bytes that belong before position `at` of the scratch. */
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

/** The bytes of encoded values, gathered until their size is known and there is a place for them. */
export class Output {
  #scratch = EMPTY_REGION;
  #view = EMPTY_REGION.view;
  #capacity = 0;
  #spare: WeakRef<Region> | undefined;
  #position = 0;
  /** The last part that was borrowed. */
  #borrowed: Borrowed | undefined;
  #borrowedBytes = 0;

  get size(): number {
    return this.#position + this.#borrowedBytes;
  }

  /** Where in the scratch the next tag goes. */
  get position(): number {
    return this.#position;
  }

  clear(): void {
    this.#position = this.#borrowedBytes = 0;
    this.#release();
  }

  /** Goes back to the `position` of an earlier tag. */
  truncate(position: number): void {
    for (let last = this.#borrowed; last && last.at > position; last = last.previous) {
      this.#borrowedBytes -= last.size;
      this.#borrowed = last.previous;
    }
    this.#position = position;
  }

  /** Marks the value at `position` as one that holds references. */
  link(position: number): void {
    this.#scratch.bytes[position] |= LINKED;
  }

  /** Writes a tag, and returns where the `bodySize` bytes after it go. It may replace the scratch. */
  tag(tag: number, bodySize = 0): number {
    const at = this.#take(1 + bodySize);
    this.#view.setUint8(at, tag);
    return at + 1;
  }

  /** A tag and a count. */
  header(tag: number, count: number): void {
    const long = count >= LONG_COUNT;
    const at = this.tag(tag, long ? 5 : 1);
    this.#view.setUint8(at, long ? LONG_COUNT : count);
    if (long) this.#view.setUint32(at + 1, count, true);
  }

  number(value: number): void {
    const int = isInt(value);
    const at = this.tag(int ? INT : DOUBLE, int ? 4 : 8);
    if (int) this.#view.setInt32(at, value, true);
    else this.#view.setFloat64(at, value, true);
  }

  doubles(values: number[], count: number): void {
    const at = this.#take(count * 8);
    const view = this.#view;
    for (let i = 0; i < count; i++) view.setFloat64(at + i * 8, values[i], true);
  }

  /** Joined, so that one native copy serves many. */
  texts(values: string[], count: number): void {
    for (let i = 0; i < count; i += TEXTS_JOINED) {
      const group = values.slice(i, i + TEXTS_JOINED);
      this.string(group.join(''));
      for (const text of group) this.tag(text.length);
    }
  }

  string(text: string): void {
    const length = text.length;
    if (length <= SHORT_ENCODED_TEXT) {
      const at = this.tag(LATIN1, 1 + length);
      const view = this.#view;
      view.setUint8(at, length);
      let bits = 0;
      for (let i = 0; i < length; i++) {
        const code = text.charCodeAt(i);
        bits |= code;
        view.setUint8(at + 1 + i, code);
      }
      if (bits < 256) return;
      this.#position = at - 1;
    }
    const wide = BEYOND_LATIN1.test(text);
    this.header(wide ? UTF16 : LATIN1, length);
    this.raw(text, wide ? length * 2 : length, true);
  }

  /** `size` bytes of text or binary data. With `borrow`, the source must stay as it is until `writeTo`. */
  raw(source: string | Uint8Array, size: number, borrow: boolean): void {
    if (borrow && size >= BORROW_BYTES) {
      this.check(size);
      this.#borrowed = { at: this.#position, source, size, previous: this.#borrowed };
      this.#borrowedBytes += size;
    } else {
      const at = this.#take(size);
      put(source, size, this.#scratch.bytes, at);
    }
  }

  /** Refuses if `size` more bytes would pass the limit. */
  check(size: number): void {
    if (this.size + size > MAX_BYTES) throw new Refusal('the value takes more than 1 GiB', true);
  }

  writeTo(region: Region, offset: number): void {
    let end = this.#position;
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

  #take(size: number): number {
    const at = this.#position;
    if (at + size > this.#capacity) this.#grow(size);
    this.#position = at + size;
    return at;
  }

  #grow(size: number): void {
    this.check(size);
    const needed = this.#position + size;
    let next = needed > KEPT_SCRATCH_BYTES && this.#spare?.deref();
    if (!next || needed > next.bytes.length) {
      next = new Region(new ArrayBuffer(Math.max(FIRST_SCRATCH_BYTES, 2 ** (32 - Math.clz32(needed - 1)))));
    }
    copyBytes(this.#scratch, 0, next, 0, this.#position);
    this.#scratch = next;
    this.#view = next.view;
    this.#capacity = next.bytes.length;
  }

  #release(): void {
    this.#borrowed = undefined;
    if (this.#capacity <= KEPT_SCRATCH_BYTES) return;
    this.#spare = new WeakRef(this.#scratch);
    this.#scratch = EMPTY_REGION;
    this.#view = EMPTY_REGION.view;
    this.#capacity = 0;
  }
}
