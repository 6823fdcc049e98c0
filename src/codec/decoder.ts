import { SkuaError } from '../errors.js';
import {
  ARRAY,
  ARRAY_BUFFER,
  BIGINT,
  BOXED,
  BUFFER,
  DATE,
  DOUBLE,
  DOUBLE_ARRAY,
  END,
  ERROR,
  ERROR_CLASSES,
  EXTERNAL,
  FALSE,
  INT,
  INT_ARRAY,
  KEYED_ARRAY,
  LATIN1,
  LONG_COUNT,
  MAP,
  NULL,
  OBJECT,
  REFERENCE,
  REGEXP,
  SET,
  SHAPED,
  TRUE,
  UNDEFINED,
  UTF16,
  VIEW,
  VIEW_CLASSES,
} from './format.js';
import { copyExactly, EMPTY_REGION, type Region, type TextBuffer } from './region.js';
import { define, type Shape, type ShapeReader } from './shapes.js';

/** Up to here, building a string in JavaScript beats a native call, and V8 keeps the result flat. */
const SHORT_TEXT = 12;
const NO_OBJECTS: unknown[] = [];

const { fromCharCode } = String;
const globals = globalThis as unknown as Record<string, new (...parameters: unknown[]) => object>;

/** Turns an Encoder's bytes back into values, which never alias the bytes. It reads one content at a time. */
export class Decoder {
  readonly #shapes: ShapeReader | undefined;
  #region = EMPTY_REGION;
  #bytes = EMPTY_REGION.bytes as TextBuffer;
  #view = EMPTY_REGION.view;
  #position = 0;
  #externals: unknown[] | undefined;
  /** The objects of the current value, in the order in which they began. */
  #objects = NO_OBJECTS;

  /** @param shapes The table of the encoder that wrote the bytes, if it had one. */
  constructor(shapes?: ShapeReader) {
    this.#shapes = shapes;
  }

  /** Reads one value. */
  decode(region: Region, offset: number, externals?: unknown[]): unknown {
    this.open(region, offset, externals);
    const value = this.next();
    this.#externals = undefined;
    return value;
  }

  /** Prepares for `next`. The region and the externals are held until the next `open` or `decode`. */
  open(region: Region, offset: number, externals?: unknown[]): void {
    this.#region = region;
    this.#bytes = region.bytes as TextBuffer;
    this.#view = region.view;
    this.#position = offset;
    this.#externals = externals;
  }

  /** Reads the next of the values that were appended. */
  next(): unknown {
    if (this.#bytes[this.#position] < REFERENCE) return this.read();
    this.#objects = [];
    const value = this.read();
    this.#objects = NO_OBJECTS;
    return value;
  }

  /** Reads a part of the current value. For shapes only. */
  read(): unknown {
    const at = this.#position;
    const tag = this.#bytes[at];
    if (tag === INT) {
      this.#position = at + 5;
      return this.#view.getInt32(at + 1, true);
    }
    if (tag === DOUBLE) {
      this.#position = at + 9;
      return this.#view.getFloat64(at + 1, true);
    }
    this.#position = at + 1;
    return this.#body(tag);
  }

  #body(tag: number): unknown {
    switch (tag) {
      case UNDEFINED:
        return undefined;
      case NULL:
        return null;
      case FALSE:
        return false;
      case TRUE:
        return true;
      case LATIN1:
        return this.#latin1(this.#count());
      case UTF16:
        return this.#bytes.ucs2Slice(this.#take(this.#count() * 2), this.#position);
      case BIGINT:
        return (this.#count() ? -1n : 1n) * BigInt(`0x${this.read()}`);
      case REFERENCE:
        return this.#objects[this.#count()];
      case SHAPED:
        return ((this.#shapes as ShapeReader).get(this.#count()) as Shape).read(this, this.#objects);
      case OBJECT:
        return this.#properties(this.#begin({}), true);
      case ARRAY:
        return this.#array(this.#count());
      case KEYED_ARRAY:
        return this.#properties(this.#begin(emptyArray(this.#count())), true);
      case MAP: {
        const map = this.#begin(new Map());
        while (this.#more()) map.set(this.read(), this.read());
        return map;
      }
      case SET: {
        const set = this.#begin(new Set());
        while (this.#more()) set.add(this.read());
        return set;
      }
      case ERROR:
        return this.#properties(this.#properties(this.#begin(this.#error()), false), true);
      case VIEW:
        return this.#binaryView();
      default:
        return this.#begin(this.#leaf(tag));
    }
  }

  /** An object that holds no others. */
  #leaf(tag: number): unknown {
    switch (tag) {
      case EXTERNAL:
        return (this.#externals as unknown[])[this.#count()];
      case INT_ARRAY:
        return this.#ints(this.#count());
      case DOUBLE_ARRAY:
        return this.#doubles(this.#count());
      case DATE:
        return new Date(this.read() as number);
      case REGEXP:
        return new RegExp(this.read() as string, this.read() as string);
      case BOXED:
        return Object(this.read());
      case BUFFER:
        return this.#binary(this.#count(), undefined);
      case ARRAY_BUFFER:
        return this.#binary(this.#count(), this.read() as number | undefined).buffer;
      default:
        throw new RangeError(`unknown tag ${tag}`);
    }
  }

  #begin<Value>(object: Value): Value {
    this.#objects.push(object);
    return object;
  }

  #count(): number {
    const count = this.#bytes[this.#position++];
    return count < LONG_COUNT ? count : this.#view.getUint32(this.#take(4), true);
  }

  /** Steps over `size` bytes and returns where they start. Called before allocating for them. */
  #take(size: number): number {
    const at = this.#position;
    if (at + size > this.#bytes.length) throw new RangeError('the bytes end early');
    this.#position = at + size;
    return at;
  }

  #more(): boolean {
    if (this.#bytes[this.#position] !== END) return true;
    this.#position++;
    return false;
  }

  #latin1(length: number): string {
    const bytes = this.#bytes;
    let at = this.#take(length);
    const end = at + length;
    if (length > SHORT_TEXT) return bytes.latin1Slice(at, end);
    let text = '';
    for (; at + 4 <= end; at += 4) text += fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]);
    if (end - at === 3) return text + fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2]);
    if (end - at === 2) return text + fromCharCode(bytes[at], bytes[at + 1]);
    return at < end ? text + fromCharCode(bytes[at]) : text;
  }

  #properties(object: object, enumerable: boolean): object {
    while (this.#more()) define(object, this.read() as string, this.read(), enumerable);
    return object;
  }

  #array(length: number): unknown[] {
    // Each element takes at least a byte.
    this.#position = this.#take(length);
    const array = this.#begin(new Array(length));
    for (let i = 0; i < length; i++) array[i] = this.read();
    return array;
  }

  // Two loops, so that V8 gives each its own kind of array and boxes no number.
  #ints(length: number): number[] {
    const at = this.#take(length * 4);
    const view = this.#view;
    const array = new Array(length);
    for (let i = 0; i < length; i++) array[i] = view.getInt32(at + i * 4, true);
    return array;
  }

  #doubles(length: number): number[] {
    const at = this.#take(length * 8);
    const view = this.#view;
    const array = new Array(length);
    for (let i = 0; i < length; i++) array[i] = view.getFloat64(at + i * 8, true);
    return array;
  }

  /** A Buffer that has its ArrayBuffer to itself. */
  #binary(size: number, maxByteLength: number | undefined): Buffer {
    const at = this.#take(size);
    const bytes =
      maxByteLength === undefined
        ? Buffer.allocUnsafeSlow(size)
        : Buffer.from(new ArrayBuffer(size, { maxByteLength }), 0, size);
    copyExactly(this.#region, at, bytes, 0, size);
    return bytes;
  }

  #binaryView(): object {
    const className = VIEW_CLASSES[this.#count()];
    // The view is numbered before its buffer, but can only be made after it.
    const number = this.#objects.push(undefined) - 1;
    const buffer = this.read() as ArrayBuffer;
    const offset = this.read() as number;
    const length = this.read() as number | undefined;
    const view =
      className === 'Buffer' ? Buffer.from(buffer, offset, length) : new globals[className](buffer, offset, length);
    this.#objects[number] = view;
    return view;
  }

  /** An error of the right class, with no properties yet. */
  #error(): object {
    const className = ERROR_CLASSES[this.#count()];
    const error =
      className === 'DOMException'
        ? new DOMException(this.read() as string, this.read() as string)
        : Object.setPrototypeOf(new Error(), (className === 'SkuaError' ? SkuaError : globals[className]).prototype);
    delete error.stack;
    return error;
  }
}

/** An array of holes that takes no memory for them, which `new Array(length)` would. */
function emptyArray(length: number): unknown[] {
  const array: unknown[] = [];
  if (length > 0) {
    array[length - 1] = undefined;
    delete array[length - 1];
  }
  return array;
}
