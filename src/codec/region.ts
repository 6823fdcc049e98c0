// A stretch of memory that encoded values are written to and read from, and the fastest ways to copy its bytes.

/** A Buffer with the methods behind `write` and `toString`, which skip the parsing of arguments and encoding names. */
export interface TextBuffer extends Buffer {
  latin1Write(text: string, offset: number, size: number): number;
  ucs2Write(text: string, offset: number, size: number): number;
  latin1Slice(start: number, end: number): string;
  ucs2Slice(start: number, end: number): string;
}

/** Up to here a loop beats the fixed cost of a native copy. */
const LOOP_BYTES = 256;

/** Cached views over a stretch of shared or private memory. */
export class Region {
  readonly bytes: Buffer;
  readonly view: DataView;
  readonly buffer: ArrayBufferLike;
  readonly byteOffset: number;

  constructor(buffer: ArrayBufferLike, byteOffset = 0, byteLength = buffer.byteLength - byteOffset) {
    this.bytes = Buffer.from(buffer, byteOffset, byteLength);
    this.view = new DataView(buffer, byteOffset, byteLength);
    this.buffer = buffer;
    this.byteOffset = byteOffset;
  }

  /** A view of some of the bytes, made faster than `subarray` makes one. */
  window(offset: number, size: number): Uint8Array {
    return new Uint8Array(this.buffer, this.byteOffset + offset, size);
  }
}

/** Copies all of `source`. `fill` is a plain memcpy, where `set` moves unaligned shared memory a byte at a time. */
export function copyInto(source: Uint8Array, target: Buffer, offset: number): void {
  const size = source.length;
  if (size > 64) target.fill(source, offset, offset + size);
  else for (let i = 0; i < size; i++) target[offset + i] = source[i];
}

/** Copies `size` bytes between stretches that do not overlap. */
export function copyBytes(from: Region, fromOffset: number, to: Region, toOffset: number, size: number): void {
  if (size > LOOP_BYTES) {
    copyInto(from.window(fromOffset, size), to.bytes, toOffset);
    return;
  }
  const source = from.view;
  const target = to.view;
  let i = 0;
  for (; i + 4 <= size; i += 4) target.setInt32(toOffset + i, source.getInt32(fromOffset + i, true), true);
  for (; i < size; i++) target.setInt8(toOffset + i, source.getInt8(fromOffset + i));
}

export const EMPTY_REGION = new Region(new ArrayBuffer(0));
