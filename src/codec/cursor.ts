// Reads the numbers and strings of one encoded value in order, and keeps the place.

import { END, LONG_COUNT } from './format.js';
import { EMPTY_REGION, type Region, type TextBuffer } from './region.js';
import { PAGE_BYTES, PAGED_TEXT, SHORT_DECODED_TEXT, STRINGS_BEFORE_PAGES } from './tuning.js';

const { fromCharCode } = String;

export class Cursor {
  region = EMPTY_REGION;
  position = 0;
  /** The objects of a LINKED value, in the order in which they began. */
  objects: unknown[] | undefined = undefined;
  #view = EMPTY_REGION.view;
  #block = '';
  #blockPosition = 0;
  /** How many strings were read by a native call each. */
  #strings = 0;
  #page = '';
  #pageEnd = 0;

  open(region: Region, position: number): void {
    this.region = region;
    this.#view = region.view;
    this.position = position;
    this.objects = undefined;
    this.#strings = this.#pageEnd = 0;
  }

  /** Lets go of the region and of the value's objects. */
  close(): void {
    this.region = EMPTY_REGION;
    this.#view = EMPTY_REGION.view;
    this.objects = undefined;
  }

  /** Runs `read`, which may open the cursor on another value, and then goes back to this place. */
  aside<Result>(read: () => Result): Result {
    const { region, position, objects } = this;
    const block = this.#block;
    const blockPosition = this.#blockPosition;
    const result = read();
    this.open(region, position);
    this.objects = objects;
    this.#block = block;
    this.#blockPosition = blockPosition;
    return result;
  }

  /** Gives a new object its number, by which a REFERENCE finds it. */
  register<Value>(object: Value): Value {
    this.objects?.push(object);
    return object;
  }

  byte(): number {
    return this.#view.getUint8(this.position++);
  }

  int(): number {
    const at = this.position;
    this.position = at + 4;
    return this.#view.getInt32(at, true);
  }

  double(): number {
    const at = this.position;
    this.position = at + 8;
    return this.#view.getFloat64(at, true);
  }

  count(): number {
    const count = this.byte();
    return count < LONG_COUNT ? count : this.#view.getUint32(this.skip(4), true);
  }

  /** Steps over `size` bytes and returns where they start. */
  skip(size: number): number {
    const at = this.position;
    this.position = at + size;
    if (at + size > this.region.bytes.length) throw new RangeError('the bytes end early');
    return at;
  }

  /** Whether a list that is closed by END goes on. If it does not, steps over the END. */
  hasMore(): boolean {
    if (this.#view.getUint8(this.position) !== END) return true;
    this.position++;
    return false;
  }

  /** Sets the text that the next substrings are cut from. */
  beginBlock(text: string): void {
    this.#block = text;
    this.#blockPosition = 0;
  }

  substring(): string {
    const start = this.#blockPosition;
    const end = start + this.byte();
    this.#blockPosition = end;
    return this.#block.substring(start, end);
  }

  utf16(): string {
    return (this.region.bytes as TextBuffer).ucs2Slice(this.skip(this.count() * 2), this.position);
  }

  latin1(): string {
    const bytes = this.region.bytes as TextBuffer;
    const length = this.count();
    const at = this.skip(length);
    const end = at + length;
    if (end > this.#pageEnd) {
      if (length <= SHORT_DECODED_TEXT) return shortLatin1(bytes, at, length);
      if (length > PAGED_TEXT || ++this.#strings <= STRINGS_BEFORE_PAGES) return bytes.latin1Slice(at, end);
      // The page may run past the value, into bytes that another thread is writing. Those are never cut from it.
      this.#pageEnd = Math.min(at + PAGE_BYTES, bytes.length);
      this.#page = bytes.latin1Slice(at, this.#pageEnd);
    }
    const start = at - (this.#pageEnd - this.#page.length);
    return this.#page.substring(start, start + length);
  }
}

function shortLatin1(bytes: Uint8Array, start: number, length: number): string {
  const end = start + length;
  let at = start;
  let text = '';
  for (; at + 4 <= end; at += 4) text += fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]);
  if (end - at === 3) return text + fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2]);
  if (end - at === 2) return text + fromCharCode(bytes[at], bytes[at + 1]);
  return at < end ? text + fromCharCode(bytes[at]) : text;
}
