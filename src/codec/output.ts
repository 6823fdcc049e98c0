import { DOUBLE, INT, LATIN1, LONG_COUNT, MAX_BYTES, UTF16 } from './format.js';
import { Refusal } from './refusal.js';
import { copyBytes, copyExactly, copyInto, EMPTY_REGION, Region, type TextBuffer } from './region.js';

const FIRST_SCRATCH_BYTES = 1024;
/** A larger scratch is only held weakly between values. */
const KEPT_SCRATCH_BYTES = 262144;
/** From here on, text and bytes skip the scratch and are copied once, by `writeTo`. */
const BORROW_BYTES = 512;
/** Up to here a loop over the characters beats a native call. */
const SHORT_TEXT = 24;

// V8 knows that a one-byte string cannot match, and answers without reading it.
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

/** Text or bytes that belong before `position` of the scratch. */
interface Borrowed {
  position: number;
  source: string | Uint8Array;
  size: number;
}

function put(source: string | Uint8Array, size: number, target: Buffer, offset: number): void {
  if (typeof source !== 'string') {
    // Shorter only if a getter has shrunk or detached the buffer since it was borrowed.
    if (source.length < size) target.fill(0, offset, offset + size);
    copyInto(source, target, offset);
  } else if (size === source.length) (target as TextBuffer).latin1Write(source, offset, size);
  else (target as TextBuffer).ucs2Write(source, offset, size);
}

/** The bytes of encoded values, gathered until their size is known and there is a place for them. */
export class Output {
  #scratch = EMPTY_REGION;
  #bytes = EMPTY_REGION.bytes;
  #view = EMPTY_REGION.view;
  #capacity = 0;
  #spare: WeakRef<Region> | undefined;
  #position = 0;
  #borrowed: Borrowed[] | undefined;
  #borrowedBytes = 0;

  get size(): number {
    return this.#position + this.#borrowedBytes;
  }

  clear(): void {
    this.#position = this.#borrowedBytes = 0;
    this.#release();
  }

  /** Goes back to an earlier `size`. */
  truncate(size: number): void {
    const borrowed = this.#borrowed;
    while (borrowed?.length && borrowed[borrowed.length - 1].position + this.#borrowedBytes > size) {
      this.#borrowedBytes -= (borrowed.pop() as Borrowed).size;
    }
    this.#position = size - this.#borrowedBytes;
  }

  tag(tag: number): void {
    const at = this.#take(1);
    this.#bytes[at] = tag;
  }

  /** A tag and a count. */
  header(tag: number, count: number): void {
    const long = count >= LONG_COUNT;
    const at = this.#take(long ? 6 : 2);
    this.#bytes[at] = tag;
    this.#bytes[at + 1] = long ? LONG_COUNT : count;
    if (long) this.#view.setUint32(at + 2, count, true);
  }

  number(value: number): void {
    if (isInt(value)) {
      const at = this.#take(5);
      this.#bytes[at] = INT;
      this.#view.setInt32(at + 1, value, true);
    } else {
      const at = this.#take(9);
      this.#bytes[at] = DOUBLE;
      this.#view.setFloat64(at + 1, value, true);
    }
  }

  ints(values: number[], count: number): void {
    const at = this.#take(count * 4);
    const view = this.#view;
    for (let i = 0; i < count; i++) view.setInt32(at + i * 4, values[i], true);
  }

  doubles(values: number[], count: number): void {
    const at = this.#take(count * 8);
    const view = this.#view;
    for (let i = 0; i < count; i++) view.setFloat64(at + i * 8, values[i], true);
  }

  string(text: string): void {
    const length = text.length;
    if (length <= SHORT_TEXT) {
      const at = this.#take(2 + length);
      const bytes = this.#bytes;
      let bits = 0;
      for (let i = 0; i < length; i++) {
        const code = text.charCodeAt(i);
        bits |= code;
        bytes[at + 2 + i] = code;
      }
      bytes[at] = LATIN1;
      bytes[at + 1] = length;
      if (bits < 256) return;
      this.#position = at;
    }
    const wide = BEYOND_LATIN1.test(text);
    this.header(wide ? UTF16 : LATIN1, length);
    this.raw(text, wide ? length * 2 : length, true);
  }

  /** `size` bytes of text or binary data. With `borrow`, the source must stay as it is until `writeTo`. */
  raw(source: string | Uint8Array, size: number, borrow: boolean): void {
    if (borrow && size >= BORROW_BYTES) {
      this.checkRoom(size);
      this.#borrowed ??= [];
      this.#borrowed.push({ position: this.#position, source, size });
      this.#borrowedBytes += size;
    } else {
      const at = this.#take(size);
      put(source, size, this.#bytes, at);
    }
  }

  /** Refuses if `size` more bytes would pass the limit. */
  checkRoom(size: number): void {
    if (this.size + size > MAX_BYTES) throw new Refusal('the value takes more than 1 GiB', true);
  }

  writeTo(region: Region, offset: number): void {
    if (this.#borrowed === undefined) copyBytes(this.#scratch, 0, region, offset, this.#position);
    else this.#interleave(this.#borrowed, region.bytes, offset);
    this.#release();
  }

  #interleave(borrowed: Borrowed[], target: Buffer, offset: number): void {
    let copied = 0;
    let shift = offset;
    for (const { position, source, size } of borrowed) {
      copyExactly(this.#scratch, copied, target, shift + copied, position - copied);
      put(source, size, target, shift + position);
      copied = position;
      shift += size;
    }
    copyExactly(this.#scratch, copied, target, shift + copied, this.#position - copied);
  }

  /** Where the next `size` bytes go. It may replace the scratch, so read `#bytes` and `#view` afterwards. */
  #take(size: number): number {
    const at = this.#position;
    if (at + size > this.#capacity) this.#grow(size);
    this.#position = at + size;
    return at;
  }

  #grow(size: number): void {
    this.checkRoom(size);
    const needed = this.#position + size;
    let next = needed > KEPT_SCRATCH_BYTES ? this.#spare?.deref() : undefined;
    if (!next || next.bytes.length < needed) {
      const capacity = Math.max(FIRST_SCRATCH_BYTES, 2 ** (32 - Math.clz32(needed - 1)));
      next = new Region(new ArrayBuffer(capacity));
    }
    copyBytes(this.#scratch, 0, next, 0, this.#position);
    this.#use(next);
  }

  #use(scratch: Region): void {
    this.#scratch = scratch;
    this.#bytes = scratch.bytes;
    this.#view = scratch.view;
    this.#capacity = scratch.bytes.length;
  }

  #release(): void {
    this.#borrowed = undefined;
    if (this.#capacity <= KEPT_SCRATCH_BYTES) return;
    this.#spare = new WeakRef(this.#scratch);
    this.#use(EMPTY_REGION);
  }
}

/** Whether an int32 holds the number exactly, which it does not for -0. */
export function isInt(value: number): boolean {
  return (value | 0) === value && (value !== 0 || 1 / value > 0);
}
