/** Turns a range of a file's bytes into lines. Workers read their ranges with this, and the coordinator checks and decodes with it. */
import { Buffer, isUtf8 } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { describeError, SkuaError } from '../api/errors.js';
import { RUNTIME } from '../platform/runtime.js';

// An `import` of this module would load much of Node.
const { closeSync, fstatSync, openSync, readSync } = process.getBuiltinModule('node:fs');

export const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;
/** Without its line end. */
export const MAX_LINE_BYTES = 64 * 2 ** 20;
/** How far past a range's end its last line is first expected to reach. */
const OVERHANG_BYTES = 4096;
/** The most that a range should span, unless it must hold a certain number of lines. */
export const MAX_RANGE_BYTES = 2 ** 20;
/** Text is decoded in pieces of about this size. V8 maps fresh pages for each string that is much longer. */
const DECODED_BYTES = 32 * 1024;

/** Ranges are read into this, since the pages of a new buffer cost several times as much as the read. */
let scratch: Buffer | undefined;

/** A file that the coordinator holds open. A descriptor is good on every thread of the process, except on Deno. */
export interface OpenFile {
  path: string;
  fd: number;
  /** Its size when it was opened. What is appended later is not read. */
  size: number;
  dev: number;
  ino: number;
}

/** The lines whose first byte is from `start` up to but not including `end`. */
export interface LineRange {
  file: OpenFile;
  start: number;
  end: number;
}

/** The error for a file that the system would not open or read. */
export function unreadable(path: string, cause: unknown): SkuaError {
  const { code } = cause as NodeJS.ErrnoException;
  if (code === 'ENOENT' || code === 'ENOTDIR')
    return new SkuaError('SKUA_NOT_FOUND', `There is no file ${path}`, { cause });
  return new SkuaError('SKUA_UNREADABLE', `${path} cannot be read: ${describeError(cause)}`, { cause });
}

export function shrunk({ path, size }: OpenFile): SkuaError {
  return new SkuaError('SKUA_UNREADABLE', `${path} had ${size} bytes, and shrank while it was being read`);
}

export function notUtf8({ path }: OpenFile, lineStart: number): SkuaError {
  return new SkuaError(
    'SKUA_UNREADABLE',
    `The line at byte ${lineStart} of ${path} is not UTF-8. Decompress the file if it is compressed, or convert it to UTF-8`,
  );
}

/** Throws if the line that `bytes` starts with, whose line feed is at `end` or not found yet, is past the limit. */
export function checkLineLength(file: OpenFile, lineStart: number, bytes: Buffer, end: number): void {
  if (end - (bytes[end - 1] === CARRIAGE_RETURN ? 1 : 0) <= MAX_LINE_BYTES) return;
  const limit = `${MAX_LINE_BYTES / 2 ** 20} MiB`;
  const problem = `The line at byte ${lineStart} of ${file.path} is longer than ${limit}. Only LF or CRLF ends a line`;
  throw new SkuaError('SKUA_TOO_LARGE', problem);
}

/** Throws if `bytes` is the whole file and has a CR inside it but no LF, as Excel's "CSV (Macintosh)" does. */
export function checkLineEnds(file: OpenFile, bytes: Buffer): void {
  if (bytes.length < file.size || bytes.includes(LINE_FEED) || !bytes.subarray(0, -1).includes(CARRIAGE_RETURN)) return;
  throw new SkuaError('SKUA_UNREADABLE', `The lines of ${file.path} end in CR alone. Save it with LF or CRLF`);
}

/** Where the first line that is not UTF-8 starts, or the length of the bytes if there is none. */
export function validLength(bytes: Buffer): number {
  if (isUtf8(bytes)) return bytes.length;
  for (let start = 0; ; ) {
    const end = bytes.indexOf(LINE_FEED, start) + 1 || bytes.length;
    if (!isUtf8(bytes.subarray(start, end))) return start;
    start = end;
  }
}

function addLinesOf(text: string, lines: string[]): void {
  let start = 0;
  for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', start)) {
    lines.push(text.slice(start, end > start && text.charCodeAt(end - 1) === CARRIAGE_RETURN ? end - 1 : end));
    start = end + 1;
  }
  if (start < text.length) lines.push(text.slice(start));
}

/** Decodes whole lines, which begin at byte `start` of the file. */
export function decodeLines(file: OpenFile, start: number, bytes: Buffer): string[] {
  const lines: string[] = [];
  for (let from = 0, to = 0; from < bytes.length; from = to) {
    to = bytes.indexOf(LINE_FEED, from + DECODED_BYTES) + 1 || bytes.length;
    // U+FEFF is a byte-order mark only at the start of the file.
    const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: start + from > 0 });
    try {
      addLinesOf(decoder.decode(bytes.subarray(from, to)), lines);
    } catch {
      throw notUtf8(file, start + validLength(bytes));
    }
  }
  checkLineEnds(file, bytes);
  return lines;
}

/** Up to `length` bytes, and fewer only at the size that the file had when it was opened. They are put in `room` if they fit. */
function readBytes(file: OpenFile, start: number, length: number, room?: Buffer): Buffer {
  const size = Math.min(length, file.size - start);
  const bytes = room !== undefined && size <= room.length ? room.subarray(0, size) : Buffer.allocUnsafe(size);
  let filled = 0;
  let isSameFile: boolean;
  let ownFd: number | undefined;
  try {
    if (RUNTIME === 'deno') ownFd = openSync(file.path, 'r');
    const fd = ownFd ?? file.fd;
    for (let read = -1; read !== 0 && filled < bytes.length; filled += read) {
      read = readSync(fd, bytes, filled, bytes.length - filled, start + filled);
    }
    // A cancelled loop closes its file at once, and the descriptor may be another file's by the time a worker reads.
    const { dev, ino } = fstatSync(fd);
    isSameFile = dev === file.dev && ino === file.ino;
  } catch (error) {
    throw unreadable(file.path, error);
  } finally {
    if (ownFd !== undefined) closeSync(ownFd);
  }
  if (!isSameFile) throw unreadable(file.path, new Error(`it has been ${ownFd === undefined ? 'closed' : 'replaced'}`));
  if (filled < bytes.length) throw shrunk(file);
  return bytes;
}

/** Reads a range's lines, blocking the thread. Ranges that cover a file give each line once, wherever they are cut. */
export function readLines(range: LineRange): string[] {
  return readRange(range, decodeLines) ?? [];
}

/** As `readLines`, with the byte at which each line starts, and after those the byte that follows the last line. */
export function locateLines(range: LineRange): { lines: string[]; bounds: number[] } {
  const located = readRange(range, (file, start, bytes) => {
    const bounds = [start];
    for (let at = 0; at < bytes.length; bounds.push(start + at)) at = bytes.indexOf(LINE_FEED, at) + 1 || bytes.length;
    return { lines: decodeLines(file, start, bytes), bounds };
  });
  return located ?? { lines: [], bounds: [range.start] };
}

/** Hands `decode` the bytes of a range's whole lines, if any line starts in it. The next read overwrites them. */
function readRange<Decoded>(
  { file, start, end }: LineRange,
  decode: (file: OpenFile, start: number, bytes: Buffer) => Decoded,
): Decoded | undefined {
  // The byte before the range says whether a line starts with it.
  const from = Math.max(0, start - 1);
  scratch ??= Buffer.allocUnsafeSlow(1 + MAX_RANGE_BYTES + OVERHANG_BYTES);
  let bytes = readBytes(file, from, end - from + OVERHANG_BYTES, scratch);
  const first = start === 0 ? 0 : bytes.indexOf(LINE_FEED) + 1;
  if (start > 0 && (first === 0 || from + first >= end)) return undefined;

  const lastByte = end - 1 - from;
  const lastStart = lastByte === 0 ? 0 : bytes.lastIndexOf(LINE_FEED, lastByte - 1) + 1;
  for (let searched = lastByte; ; ) {
    const lineFeed = bytes.indexOf(LINE_FEED, searched);
    searched = lineFeed < 0 ? bytes.length : lineFeed;
    checkLineLength(file, from + lastStart, bytes.subarray(lastStart), searched - lastStart);
    if (lineFeed >= 0 || from + searched === file.size) {
      return decode(file, from + first, bytes.subarray(first, searched + 1));
    }
    bytes = Buffer.concat([bytes, readBytes(file, from + searched, nextReadBytes(searched - lastStart))]);
  }
}

/** How much more to read for a line of which `length` bytes have come: twice as much in all, and just past the limit at most. */
export function nextReadBytes(length: number): number {
  return Math.min(length, MAX_LINE_BYTES + 2 - length);
}
