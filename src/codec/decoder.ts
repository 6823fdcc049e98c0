// Reading runs none of the user's code, so no value is begun inside another, and the state of a read can live in this
// module, where it is cheapest to reach.

import { Buffer } from 'node:buffer';
import { SkuaError } from '../api/errors.js';
import { ERROR_CLASSES, VIEW_CLASSES } from './classes.js';
import {
  ARRAY,
  ARRAY_BUFFER,
  BIGINT,
  BOXED,
  BUFFER,
  DATE,
  DICTIONARY,
  DOUBLE,
  DOUBLE_ARRAY,
  END,
  ERROR,
  EXTERNAL,
  FALSE,
  INT,
  KEYED_ARRAY,
  LATIN1,
  LINKED,
  LONG_COUNT,
  MAP,
  NULL,
  OBJECT,
  REFERENCE,
  REGEXP,
  SET,
  SHAPED,
  TEXT_ARRAY,
  TEXTS_JOINED,
  TRUE,
  UNDEFINED,
  UTF16,
  VIEW,
} from './format.js';
import { copyInto, EMPTY_REGION, type Region, type TextBuffer } from './region.js';
import { define, type Shape } from './shape.js';
import type { ShapeReader } from './shape-table.js';
import { PAGE_BYTES, PAGED_TEXT, SHORT_DECODED_TEXT, STRINGS_BEFORE_PAGES } from './tuning.js';

const { fromCharCode } = String;
const globals = globalThis as unknown as Record<string, new (...parameters: unknown[]) => object>;

let region = EMPTY_REGION;
let view = EMPTY_REGION.view;
let position = 0;
let shapes: ShapeReader | undefined;
let externals: unknown[] | undefined;
/** The objects of a LINKED value, in the order in which they began. */
let objects: unknown[] | undefined;
let strings = 0;
let page = '';
let pageEnd = 0;

/** Turns an Encoder's bytes back into values, which never alias the bytes. It reads one content at a time. */
export class Decoder {
  readonly #shapes: ShapeReader | undefined;
  #region = EMPTY_REGION;
  #position = 0;
  #externals: unknown[] | undefined;

  /** @param table The table of the encoder that wrote the bytes, if it had one. */
  constructor(table?: ShapeReader) {
    this.#shapes = table;
  }

  /** Reads one value. */
  decode(source: Region, offset: number, beside?: unknown[]): unknown {
    this.open(source, offset, beside);
    const value = this.next();
    this.#externals = undefined;
    return value;
  }

  /** Prepares for `next`. The region and the externals are held until the next `open` or `decode`. */
  open(source: Region, offset: number, beside?: unknown[]): void {
    this.#region = source;
    this.#position = offset;
    this.#externals = beside;
  }

  /** Reads the next of the values that were appended. */
  next(): unknown {
    region = this.#region;
    view = region.view;
    position = this.#position;
    shapes = this.#shapes;
    externals = this.#externals;
    strings = pageEnd = 0;
    try {
      const tag = view.getUint8(position++);
      if (tag >= LINKED) objects = [];
      return readBody(tag >= LINKED ? tag - LINKED : tag);
    } finally {
      this.#position = position;
      region = EMPTY_REGION;
      view = region.view;
      shapes = externals = objects = undefined;
    }
  }
}

function read(): unknown {
  return readBody(view.getUint8(position++));
}

/** Only the commonest tags, so that V8 inlines it. */
function readBody(tag: number): unknown {
  if (tag === INT) {
    position += 4;
    return view.getInt32(position - 4, true);
  }
  if (tag === DOUBLE) {
    position += 8;
    return view.getFloat64(position - 8, true);
  }
  return tag === LATIN1 ? readLatin1() : readOther(tag);
}

function readOther(tag: number): unknown {
  switch (tag) {
    case UNDEFINED:
      return undefined;
    case NULL:
      return null;
    case FALSE:
      return false;
    case TRUE:
      return true;
    case SHAPED:
      return ((shapes as ShapeReader).get(readCount()) as Shape).read(read, objects);
    case ARRAY:
      return readArray(readCount());
    case UTF16:
      return (region.bytes as TextBuffer).ucs2Slice(take(readCount() * 2), position);
    case BIGINT:
      return (readCount() ? -1n : 1n) * BigInt(`0x${read()}`);
    case REFERENCE:
      return (objects as unknown[])[readCount()];
    case OBJECT:
      return readProperties(begin({}), true);
    case DICTIONARY: {
      // Without a prototype it is a hash table from the start, and no key can meet a setter.
      const object = begin(Object.create(null));
      while (more()) object[read() as string] = read();
      return Object.setPrototypeOf(object, Object.prototype);
    }
    case KEYED_ARRAY:
      return readProperties(begin(holes(readCount())), true);
    case MAP: {
      const map = begin(new Map());
      while (more()) map.set(read(), read());
      return map;
    }
    case SET: {
      const set = begin(new Set());
      while (more()) set.add(read());
      return set;
    }
    case ERROR:
      return readProperties(readProperties(begin(blankError()), false), true);
    case VIEW:
      return readView();
    default:
      return begin(readLeaf(tag));
  }
}

/** An object that holds no others. */
function readLeaf(tag: number): unknown {
  switch (tag) {
    case EXTERNAL:
      return (externals as unknown[])[readCount()];
    case DOUBLE_ARRAY:
      return readDoubles(readCount());
    case TEXT_ARRAY:
      return readTexts(readCount());
    case DATE:
      return new Date(read() as number);
    case REGEXP:
      return new RegExp(read() as string, read() as string);
    case BOXED:
      return Object(read());
    case BUFFER:
      // It was a slice of other memory at the sender, so it may be one of Node's pool here.
      return fill(Buffer.allocUnsafe(readCount()));
    case ARRAY_BUFFER: {
      const size = readCount();
      const maxByteLength = read() as number | undefined;
      if (maxByteLength === undefined) return fill(Buffer.allocUnsafeSlow(size)).buffer;
      return fill(Buffer.from(new ArrayBuffer(size, { maxByteLength }), 0, size)).buffer;
    }
    default:
      throw new RangeError(`unknown tag ${tag}`);
  }
}

function begin<Value>(object: Value): Value {
  objects?.push(object);
  return object;
}

function readCount(): number {
  const count = view.getUint8(position++);
  return count < LONG_COUNT ? count : view.getUint32(take(4), true);
}

/** Steps over `size` bytes and returns where they start. */
function take(size: number): number {
  const at = position;
  position += size;
  if (position > region.bytes.length) throw new RangeError('the bytes end early');
  return at;
}

function more(): boolean {
  if (view.getUint8(position) !== END) return true;
  position++;
  return false;
}

function readLatin1(): string {
  const bytes = region.bytes as TextBuffer;
  const length = readCount();
  let at = take(length);
  const end = at + length;
  if (end > pageEnd) {
    if (length <= SHORT_DECODED_TEXT) {
      let text = '';
      for (; at + 4 <= end; at += 4) text += fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]);
      if (end - at === 3) return text + fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2]);
      if (end - at === 2) return text + fromCharCode(bytes[at], bytes[at + 1]);
      return at < end ? text + fromCharCode(bytes[at]) : text;
    }
    if (length > PAGED_TEXT || ++strings <= STRINGS_BEFORE_PAGES) return bytes.latin1Slice(at, end);
    // The page may run past the value, into bytes that another thread is writing. Those are never cut from it.
    pageEnd = Math.min(at + PAGE_BYTES, bytes.length);
    page = bytes.latin1Slice(at, pageEnd);
  }
  const start = at - (pageEnd - page.length);
  return page.slice(start, start + length);
}

function readProperties(object: object, enumerable: boolean): object {
  while (more()) define(object, read() as string, read(), enumerable);
  return object;
}

function readArray(length: number): unknown[] {
  const array = begin(new Array(length));
  for (let i = 0; i < length; i++) array[i] = read();
  return array;
}

function readDoubles(length: number): number[] {
  const at = take(length * 8);
  const array = new Array(length);
  for (let i = 0; i < length; i++) array[i] = view.getFloat64(at + i * 8, true);
  return array;
}

function readTexts(length: number): string[] {
  const array = new Array(length);
  for (let i = 0; i < length; ) {
    const joined = read() as string;
    for (let at = 0, end = Math.min(i + TEXTS_JOINED, length); i < end; i++) {
      const start = at;
      at += view.getUint8(position++);
      array[i] = joined.slice(start, at);
    }
  }
  return array;
}

function fill(buffer: Buffer): Buffer {
  copyInto(region.window(take(buffer.length), buffer.length), buffer, 0);
  return buffer;
}

function readView(): object {
  const className = VIEW_CLASSES[readCount()];
  // The view is numbered before its buffer, but can only be made after it.
  const count = objects?.push(undefined);
  const buffer = read() as ArrayBuffer;
  const offset = read() as number;
  const length = read() as number | undefined;
  const made =
    className === 'Buffer' ? Buffer.from(buffer, offset, length) : new globals[className](buffer, offset, length);
  if (objects) objects[(count as number) - 1] = made;
  return made;
}

/** An error of the right class, with no properties yet. */
function blankError(): object {
  const className = ERROR_CLASSES[readCount()];
  const error =
    className === 'DOMException'
      ? new DOMException(read() as string, read() as string)
      : Object.setPrototypeOf(new Error(), (className === 'SkuaError' ? SkuaError : globals[className]).prototype);
  delete error.stack;
  return error;
}

/** An array of holes that takes no memory for them, which `new Array(length)` would. */
function holes(length: number): unknown[] {
  const array: unknown[] = [];
  if (length > 0) {
    array[length - 1] = undefined;
    delete array[length - 1];
  }
  return array;
}
