/** Goes through a file from its start, and cuts it into runs of whole lines that are checked and counted but not decoded. */
import { Buffer } from 'node:buffer';
import {
  checkLineEnds,
  checkLineLength,
  decodeLines,
  LINE_FEED,
  type LineRange,
  nextReadBytes,
  notUtf8,
  shrunk,
  unreadable,
  validLength,
} from '../../../codec/lines.js';
import type { HeldFile } from './file.js';

const READ_BYTES = 256 * 1024;
/** A run ends with the line that takes it past this, so that decoding one does not hold the event loop. */
const RUN_BYTES = 64 * 1024;
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

export interface LineRun extends LineRange {
  count: number;
  bytes: Buffer;
}

export function linesOf({ file, start, bytes }: LineRun): string[] {
  return decodeLines(file, start, bytes);
}

export class LineScanner {
  private readonly held: HeldFile;
  /** What has been read and not taken, which starts at `position` in the file. */
  private bytes: Buffer = Buffer.alloc(0);
  private position = 0;
  /** How many of those bytes are whole lines of UTF-8. */
  private checked = 0;

  constructor(held: HeldFile) {
    this.held = held;
  }

  /** Whether `take` may be called without another `read`. */
  get hasLines(): boolean {
    return this.checked > 0;
  }

  /** Reads on until there are lines, or resolves to false at the end. A bad line is refused after those before it are taken. */
  async read(): Promise<boolean> {
    const { file } = this.held;
    if (this.position === file.size) return false;
    let lineFeed = this.bytes.indexOf(LINE_FEED);
    const hasAll = (): boolean => this.position + this.bytes.length === file.size;
    while (lineFeed < 0 && !hasAll()) {
      const searched = this.bytes.length;
      await this.readMore(searched < READ_BYTES ? READ_BYTES : nextReadBytes(searched));
      lineFeed = this.bytes.indexOf(LINE_FEED, searched);
      checkLineLength(file, this.position, this.bytes, lineFeed < 0 ? this.bytes.length : lineFeed);
    }
    const { bytes } = this;
    if (this.position === 0 && bytes.equals(BYTE_ORDER_MARK)) return false;
    this.checked = validLength(hasAll() ? bytes : bytes.subarray(0, bytes.lastIndexOf(LINE_FEED) + 1));
    if (this.checked === 0) throw notUtf8(file, this.position);
    checkLineEnds(file, bytes);
    return true;
  }

  /** At least one line, and up to `most`. */
  take(most: number): LineRun {
    const { bytes, checked, position: start } = this;
    const limit = Math.min(checked, RUN_BYTES);
    let count = 0;
    let length = 0;
    for (; count < most && length < limit; count++) length = bytes.indexOf(LINE_FEED, length) + 1 || checked;
    this.bytes = bytes.subarray(length);
    this.checked -= length;
    this.position += length;
    return { file: this.held.file, start, end: this.position, count, bytes: bytes.subarray(0, length) };
  }

  private async readMore(wanted: number): Promise<void> {
    const { file, handle } = this.held;
    const kept = this.bytes.length;
    const bytes = Buffer.allocUnsafe(Math.min(kept + wanted, file.size - this.position));
    this.bytes.copy(bytes);
    const { bytesRead } = await handle.read(bytes, kept, bytes.length - kept, this.position + kept).catch((error) => {
      throw unreadable(file.path, error);
    });
    if (bytesRead === 0) throw shrunk(file);
    this.bytes = bytes.subarray(0, kept + bytesRead);
  }
}
