// Turns encoded bytes back into values. Reading runs none of the user's code, so the state of a read can live in this
// module, where it is cheapest to reach. Only a shared value is ever begun inside another value.

import { Buffer } from 'node:buffer';
import { SkuaError } from '../api/errors.js';
import { ERROR_CLASSES, VIEW_CLASSES } from './classes.js';
import { Cursor } from './cursor.js';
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
  ERROR,
  EXTERNAL,
  FALSE,
  HANDLE,
  INT,
  KEYED_ARRAY,
  LATIN1,
  LINKED,
  MAP,
  NULL,
  OBJECT,
  REFERENCE,
  REGEXP,
  SET,
  SHAPED,
  SUBSTRING,
  TEXT_ARRAY,
  TEXT_BLOCK,
  TEXTS_JOINED,
  TRUE,
  UNDEFINED,
  UTF16,
  VIEW,
} from './format.js';
import type { ResolveHandle } from './handles.js';
import type { OwnPrototype } from './own-errors.js';
import { copyInto, EMPTY_REGION, type Region } from './region.js';
import { define, type Shape } from './shape.js';
import type { ShapeReader } from './shape-table.js';

const globals = globalThis as unknown as Record<string, new (...parameters: unknown[]) => object>;

const cursor = new Cursor();
let shapes: ShapeReader | undefined;
let externals: unknown[] | undefined;
let resolve: ResolveHandle | undefined;
let ownPrototype: OwnPrototype | undefined;
let unpooled = false;

/** Turns an Encoder's bytes back into values, which never alias the bytes. It reads one content at a time. */
export class Decoder {
  /** Whether each Buffer gets memory of its own, which is slower, but lets it be transferred. */
  unpooled = false;
  readonly #shapes: ShapeReader | undefined;
  readonly #resolve: ResolveHandle | undefined;
  #region = EMPTY_REGION;
  #position = 0;
  #ownPrototype: OwnPrototype | undefined;
  #externals: unknown[] | undefined;

  /** @param table The table of the encoder that wrote the bytes, if it had one. */
  constructor(table?: ShapeReader, resolveHandle?: ResolveHandle) {
    this.#resolve = resolveHandle;
    this.#shapes = table;
  }

  /** Gives errors the classes that the encoder's `withErrorClasses` named. */
  withErrorClasses(prototypeOf: OwnPrototype): this {
    this.#ownPrototype = prototypeOf;
    return this;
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
    cursor.open(this.#region, this.#position);
    shapes = this.#shapes;
    externals = this.#externals;
    resolve = this.#resolve;
    ownPrototype = this.#ownPrototype;
    unpooled = this.unpooled;
    try {
      const tag = cursor.byte();
      if (tag >= LINKED) cursor.objects = [];
      return readBody(tag >= LINKED ? tag - LINKED : tag);
    } finally {
      this.#position = cursor.position;
      cursor.close();
      shapes = externals = resolve = ownPrototype = undefined;
    }
  }
}

function read(): unknown {
  return readBody(cursor.byte());
}

/** Reads the value whose tag has just been read. It has only the commonest tags, so that V8 inlines it. */
function readBody(tag: number): unknown {
  if (tag === SHAPED) return ((shapes as ShapeReader).get(cursor.count()) as Shape).read(cursor, readBody);
  if (tag === SUBSTRING) return cursor.substring();
  if (tag === INT) return cursor.int();
  return tag === ARRAY ? readArray(cursor.count()) : readOther(tag);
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
    case DOUBLE:
      return cursor.double();
    case LATIN1:
      return cursor.latin1();
    case UTF16:
      return cursor.utf16();
    case TEXT_BLOCK:
      cursor.beginBlock(read() as string);
      return read();
    case BIGINT:
      return (cursor.count() ? -1n : 1n) * BigInt(`0x${read()}`);
    case REFERENCE:
      return (cursor.objects as unknown[])[cursor.count()];
    case OBJECT:
      return readProperties(cursor.register({}), true);
    case DICTIONARY: {
      // Without a prototype it is a hash table from the start, and no key can meet a setter.
      const object = cursor.register(Object.create(null));
      while (cursor.hasMore()) object[read() as string] = read();
      return Object.setPrototypeOf(object, Object.prototype);
    }
    case KEYED_ARRAY:
      return readProperties(cursor.register(holes(cursor.count())), true);
    case MAP: {
      const map = cursor.register(new Map());
      while (cursor.hasMore()) map.set(read(), read());
      return map;
    }
    case SET: {
      const set = cursor.register(new Set());
      while (cursor.hasMore()) set.add(read());
      return set;
    }
    case ERROR:
      return readProperties(readProperties(cursor.register(blankError()), false), true);
    case VIEW:
      return readView();
    default:
      return cursor.register(readLeaf(tag));
  }
}

/** An object that holds no others. */
function readLeaf(tag: number): unknown {
  switch (tag) {
    case EXTERNAL:
      return (externals as unknown[])[cursor.count()];
    case HANDLE:
      return readHandle(read() as number);
    case DOUBLE_ARRAY:
      return readDoubles(cursor.count());
    case TEXT_ARRAY:
      return readTexts(cursor.count());
    case DATE:
      return new Date(read() as number);
    case REGEXP:
      return new RegExp(read() as string, read() as string);
    case BOXED:
      return Object(read());
    case BUFFER:
      // It was a slice of other memory at the sender, so it may be one of Node's pool here.
      return fill(unpooled ? Buffer.allocUnsafeSlow(cursor.count()) : Buffer.allocUnsafe(cursor.count()));
    case ARRAY_BUFFER: {
      const size = cursor.count();
      const maxByteLength = read() as number | undefined;
      if (maxByteLength === undefined) return fill(Buffer.allocUnsafeSlow(size)).buffer;
      return fill(Buffer.from(new ArrayBuffer(size, { maxByteLength }), 0, size)).buffer;
    }
    default:
      throw new RangeError(`unknown tag ${tag}`);
  }
}

function readHandle(id: number): unknown {
  const outerShapes = shapes;
  const outerExternals = externals;
  const outerResolve = resolve as ResolveHandle;
  const value = cursor.aside(() => outerResolve(id));
  shapes = outerShapes;
  externals = outerExternals;
  resolve = outerResolve;
  return value;
}

function readProperties(object: object, enumerable: boolean): object {
  while (cursor.hasMore()) define(object, read() as string, read(), enumerable);
  return object;
}

function readArray(length: number): unknown[] {
  const array = cursor.register(new Array(length));
  for (let i = 0; i < length; i++) {
    // Numbers and substrings are read here, which saves a call for each.
    const tag = cursor.byte();
    if (tag === SUBSTRING) array[i] = cursor.substring();
    else if (tag === INT) array[i] = cursor.int();
    else array[i] = tag === DOUBLE ? cursor.double() : readBody(tag);
  }
  return array;
}

function readDoubles(length: number): number[] {
  const at = cursor.skip(length * 8);
  const { view } = cursor.region;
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
      at += cursor.byte();
      array[i] = joined.slice(start, at);
    }
  }
  return array;
}

function fill(buffer: Buffer): Buffer {
  copyInto(cursor.region.window(cursor.skip(buffer.length), buffer.length), buffer, 0);
  return buffer;
}

function readView(): object {
  const className = VIEW_CLASSES[cursor.count()];
  const { objects } = cursor;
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
  const classes = cursor.count();
  const own = Math.floor(classes / ERROR_CLASSES.length) - 1;
  const className = ERROR_CLASSES[classes % ERROR_CLASSES.length];
  const error =
    className === 'DOMException'
      ? new DOMException(read() as string, read() as string)
      : Object.setPrototypeOf(new Error(), (className === 'SkuaError' ? SkuaError : globals[className]).prototype);
  // Deleting the stack alone would leave its frames, which keep the pool alive.
  error.stack = undefined;
  delete error.stack;
  if (own >= 0) Object.setPrototypeOf(error, (ownPrototype as OwnPrototype)(own, Object.getPrototypeOf(error)));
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
