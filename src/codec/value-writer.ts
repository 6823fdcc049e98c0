// Walks a value and writes each of its parts to an `Output`. The state of the walk lives in this module, where it is
// cheapest to reach. A getter can start a second walk inside the first, so `writeValue` puts back what it found.

import { Buffer } from 'node:buffer';
import { types } from '../platform/builtins.js';
import { ERROR_CLASSES } from './classes.js';
import {
  ARRAY_BUFFER,
  BIGINT,
  BOXED,
  BUFFER,
  DATE,
  DICTIONARY,
  DOUBLE_ARRAY,
  END,
  ERROR,
  EXTERNAL,
  FALSE,
  HANDLE,
  KEYED_ARRAY,
  MAP,
  MAX_DEPTH,
  NULL,
  OBJECT,
  REFERENCE,
  REGEXP,
  SET,
  TEXT_ARRAY,
  TRUE,
  UNDEFINED,
  VIEW,
} from './format.js';
import type { Handle, HandleFinder } from './handles.js';
import type { Identities } from './identities.js';
import {
  arrayKindOf,
  elementsOf,
  errorClassOf,
  hiddenKeysOf,
  isOrdinary,
  kindOf,
  unbox,
  viewClassOf,
} from './kinds.js';
import { BORROW, COPY_TO_EXTERNALS, FIND_SHARED, HAS_REFERENCES, SKIP_TOO_LARGE, SKIP_UNCLONEABLE } from './modes.js';
import type { Output } from './output.js';
import { ownClassOf } from './own-errors.js';
import { Refusal, refusalAt } from './refusal.js';
import { copyInto } from './region.js';
import { type FieldWriters, type Properties, ShapeGuess } from './shape.js';
import type { ShapeWriter } from './shape-table.js';
import { FEW_OBJECTS, MANY_KEYS, MOVED_COPY_BYTES } from './tuning.js';

/** What one encoder brings to each of its walks. */
export interface Target {
  output: Output;
  shapes: ShapeWriter | undefined;
  /** Empty between walks. */
  seen: Identities;
  /** The objects that travel beside the bytes, each with its index. Undefined for bytes that must stand alone. */
  externals: Map<unknown, number> | undefined;
  /** Those of the externals that the encoder made itself, as copies of binary data. */
  copies: ArrayBuffer[];
  finder: HandleFinder | undefined;
  /** The handles that the bytes name, some perhaps more than once. */
  handles: Handle[] | undefined;
  /** The buffers that travel whole, because they are transferred by a copy. */
  whole: readonly ArrayBuffer[] | undefined;
  errorClasses: readonly string[];
}

const { isDate, isProxy, isSharedArrayBuffer } = types;

const FIELD_WRITERS: FieldWriters = { write, writeObject, writePrimitive };
/** Stands in where no shape is ever noted: without a shape table, in an error, and for a view's buffer. */
const NO_GUESS = new ShapeGuess();

let target: Target;
let output: Output;
let mode = 0;

/** Appends a value to the target's output. If it throws, part of the value is left there for the caller to truncate. */
export function writeValue(value: unknown, to: Target, startMode: number): void {
  const outerTarget = target;
  const outerOutput = output;
  const outerMode = mode;
  target = to;
  output = to.output;
  mode = to.finder?.hasValues ? startMode | FIND_SHARED : startMode;
  try {
    const start = output.position;
    // The stored format has no text blocks, and a part that is left out could not be taken back from one.
    if (to.shapes !== undefined && !(mode & SKIP_UNCLONEABLE)) output.beginTextBlocks();
    write(value, 0, to.shapes?.rootGuess ?? NO_GUESS);
    output.endTextBlocks();
    output.check(0);
    if (mode & HAS_REFERENCES) output.link(start);
  } catch (thrown) {
    output.endTextBlocks();
    throw thrown;
  } finally {
    target = outerTarget;
    output = outerOutput;
    mode = outerMode;
    to.seen.truncate(0);
  }
}

/** `depth` is the number of objects around the value, and `guess` belongs to the place where the value stands. */
function write(value: unknown, depth: number, guess: ShapeGuess): void {
  if (typeof value === 'object' && value !== null) writeObject(value, depth, guess);
  else writePrimitive(value);
}

function writePrimitive(value: unknown): void {
  if (typeof value === 'string') output.string(value);
  else if (typeof value === 'number') output.number(value);
  else writeRarePrimitive(value);
}

function writeRarePrimitive(value: unknown): void {
  if (typeof value === 'boolean') output.tag(value ? TRUE : FALSE);
  else if (value === undefined || value === null) output.tag(value === null ? NULL : UNDEFINED);
  else if (typeof value === 'bigint') {
    output.header(BIGINT, value < 0 ? 1 : 0);
    output.string((value < 0 ? -value : value).toString(16));
  } else throw new Refusal(`it is a ${typeof value}`);
}

/** Every object of a value passes through here. */
function writeObject(value: object, outerDepth: number, guess: ShapeGuess): void {
  const { seen, externals } = target;
  const depth = outerDepth + 1;
  const known = seen.add(value);
  if (known >= 0) {
    mode |= HAS_REFERENCES;
    output.header(REFERENCE, known);
  } else if (depth > MAX_DEPTH) throw new Refusal(`it is nested more than ${MAX_DEPTH} levels deep`, true);
  else if (externals?.size && externals.has(value)) writeExternal(value);
  else if (mode & FIND_SHARED && writeHandle(target.finder?.ofValue(value))) return;
  else if (isProxy(value)) throw new Refusal('it is a Proxy');
  else if (Array.isArray(value)) writeArray(value, depth, guess);
  // A shape has no way to say that a key was left out.
  else if (mode & SKIP_UNCLONEABLE || !guess.tryWrite(value, output, depth)) writeByKind(value, depth, guess);
}

function writeByKind(value: object, depth: number, guess: ShapeGuess): void {
  if (value instanceof Date && isDate(value)) {
    writeBuiltIn(DATE, value, depth, guess);
    return;
  }
  const keys = isOrdinary(value) ? Object.keys(value) : undefined;
  const kind = keys?.length || Object.getPrototypeOf(value) === Object.prototype ? OBJECT : kindOf(value);
  if (kind === OBJECT) writeRecord(value as Properties, keys ?? Object.keys(value), depth, guess);
  else writeBuiltIn(kind, value, depth, guess);
}

function writeRecord(object: Properties, keys: string[], depth: number, guess: ShapeGuess): void {
  const shape = mode & SKIP_UNCLONEABLE ? undefined : target.shapes?.find(keys);
  if (shape) {
    guess.saw(shape);
    shape.write(object, output, depth, FIELD_WRITERS);
  } else {
    output.tag(keys.length < MANY_KEYS ? OBJECT : DICTIONARY);
    writeProperties(object, keys, depth, guess);
  }
}

function writeProperties(object: object, keys: string[], depth: number, guess: ShapeGuess): void {
  for (const key of keys) {
    const position = output.position;
    const objects = target.seen.size;
    try {
      const value = (object as Properties)[key];
      // A getter may have deleted it.
      if (value === undefined && !(key in object)) continue;
      output.string(key);
      write(value, depth, guess);
    } catch (thrown) {
      leaveOut(refusalAt(thrown, key), position, objects);
    }
  }
  output.tag(END);
}

function writeArray(array: unknown[], depth: number, guess: ShapeGuess): void {
  // Where an element may be left out, it leaves a hole.
  const elements = mode & SKIP_UNCLONEABLE ? undefined : elementsOf(array);
  const length = (elements ?? array).length;
  const kind = elements ? arrayKindOf(elements, target.shapes !== undefined) : KEYED_ARRAY;
  output.header(kind, length);
  if (!elements) writeProperties(array, Object.keys(array), depth, guess);
  else if (kind === DOUBLE_ARRAY) output.doubles(elements as number[], length);
  else if (kind === TEXT_ARRAY) output.texts(elements as string[], length);
  else {
    if (length > FEW_OBJECTS / 2 && typeof elements[0] === 'object') target.seen.expectMany();
    let i = 0;
    try {
      for (i = output.primitives(elements, 0); i < length; i = output.primitives(elements, i + 1)) {
        write(elements[i], depth, guess);
      }
    } catch (thrown) {
      throw refusalAt(thrown, i);
    }
  }
}

function writeCollection(kind: number, collection: object, depth: number, guess: ShapeGuess): void {
  // These are copies, since a getter inside may change the collection.
  const keys = kind === MAP ? [...Map.prototype.keys.call(collection)] : undefined;
  const values = [...(kind === MAP ? Map : Set).prototype.values.call(collection)];
  output.tag(kind);
  for (let i = 0; i < values.length; i++) {
    const position = output.position;
    const objects = target.seen.size;
    let part = 'keys';
    try {
      if (keys) write(keys[i], depth, guess);
      part = 'values';
      write(values[i], depth, guess);
    } catch (thrown) {
      leaveOut(Refusal.from(thrown).via(`.${part}()[${i}]`), position, objects);
    }
  }
  output.tag(END);
}

/** Takes back a part that was refused, where parts may be left out. Elsewhere the refusal goes on up. */
function leaveOut(refusal: Refusal, position: number, objects: number): void {
  if (!(mode & (refusal.tooLarge ? SKIP_TOO_LARGE : SKIP_UNCLONEABLE))) throw refusal;
  output.truncate(position);
  target.seen.truncate(objects);
}

function writeBuiltIn(kind: number, value: object, depth: number, guess: ShapeGuess): void {
  if (kind === VIEW) writeView(value as ArrayBufferView);
  else if (kind === ARRAY_BUFFER) writeArrayBuffer(value as ArrayBuffer);
  else if (kind === MAP || kind === SET) writeCollection(kind, value, depth, guess);
  else if (kind === ERROR) writeError(value as Error, depth);
  else if (kind === EXTERNAL) writeExternal(value);
  else if (kind === HANDLE) writeSharedMemory(value as SharedArrayBuffer);
  else {
    output.tag(kind);
    if (kind === DATE) output.number(Date.prototype.getTime.call(value));
    else if (kind === BOXED) write(unbox(value), 0, NO_GUESS);
    else if (kind === REGEXP) {
      // The copy takes source and flags from the internal slots, whatever a subclass overrides.
      const { source, flags } = new RegExp(value as RegExp);
      output.string(source);
      output.string(flags);
    }
  }
}

function writeError(error: Error, depth: number): void {
  const index = errorClassOf(error);
  const className = ERROR_CLASSES[index];
  output.header(ERROR, index + ERROR_CLASSES.length * (1 + ownClassOf(error, target.errorClasses)));
  if (className === 'DOMException') {
    output.string(`${error.message}`);
    output.string(`${error.name}`);
  }
  const hadTextBlocks = output.endTextBlocks();
  const added = SKIP_UNCLONEABLE & ~mode;
  mode |= added;
  // No `finally` is needed: only a walk that was already leaving parts out goes on after a throw from here.
  writeProperties(error, hiddenKeysOf(error, className), depth, NO_GUESS);
  writeProperties(error, Object.keys(error), depth, NO_GUESS);
  mode ^= added;
  if (hadTextBlocks) output.beginTextBlocks();
}

function writeArrayBuffer(buffer: ArrayBuffer): void {
  const size = buffer.byteLength;
  let bytes: Uint8Array;
  try {
    bytes = new Uint8Array(buffer, 0, size);
  } catch {
    throw new Refusal('its ArrayBuffer is detached, so it has probably been transferred already');
  }
  if (wantsCopy(size) && !buffer.resizable) {
    writeExternal(copyOf(bytes));
    return;
  }
  output.header(ARRAY_BUFFER, size);
  write(buffer.resizable ? buffer.maxByteLength : undefined, 0, NO_GUESS);
  output.raw(bytes, size, (mode & BORROW) > 0);
}

function writeView(view: ArrayBufferView): void {
  const { byteOffset, byteLength } = view;
  const buffer = view.buffer;
  const index = viewClassOf(view);
  const isSlice = index === 0 && byteLength < buffer.byteLength;
  if (isSlice && !isSharedArrayBuffer(buffer) && !travelsAnyway(buffer)) {
    writeSlice(view as Buffer, byteLength);
    return;
  }
  output.header(VIEW, index);
  writeObject(buffer, 0, NO_GUESS);
  output.number(byteOffset);
  if (followsBuffer(view)) output.tag(UNDEFINED);
  else output.number(byteLength / ((view as Uint8Array).BYTES_PER_ELEMENT ?? 1));
}

function travelsAnyway(buffer: ArrayBuffer): boolean {
  return target.externals?.has(buffer) || target.whole?.includes(buffer) || target.seen.find(buffer) >= 0;
}

/** Writes a Buffer without the rest of the memory that it was cut from. */
function writeSlice(slice: Buffer, size: number): void {
  if (wantsCopy(size)) writeView(Buffer.from(copyOf(slice)));
  else {
    output.header(BUFFER, size);
    output.raw(slice, size, (mode & BORROW) > 0);
  }
}

function wantsCopy(size: number): boolean {
  return size >= MOVED_COPY_BYTES && (mode & COPY_TO_EXTERNALS) > 0;
}

/** Makes a copy that is one of the externals. */
function copyOf(bytes: Uint8Array): ArrayBuffer {
  output.countExternal(bytes.length);
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  copyInto(bytes, copy, 0);
  target.copies.push(copy.buffer);
  target.externals?.set(copy.buffer, target.externals.size);
  return copy.buffer;
}

/** JavaScript cannot ask whether a view tracks its buffer's length; one that ends with a resizable buffer is taken to. */
function followsBuffer({ buffer, byteOffset, byteLength }: ArrayBufferView): boolean {
  const resizable = (buffer as ArrayBuffer).resizable || (buffer as SharedArrayBuffer).growable;
  return resizable && byteOffset + byteLength === buffer.byteLength;
}

function writeSharedMemory(buffer: SharedArrayBuffer): void {
  if (!writeHandle(target.finder?.ofBuffer(buffer))) writeExternal(buffer);
}

/** Returns false if there is no handle to write. */
function writeHandle(handle: Handle | undefined): boolean {
  if (handle === undefined) return false;
  const { handles } = target;
  if (handles === undefined) target.handles = [handle];
  else if (handles[handles.length - 1] !== handle) handles.push(handle);
  output.tag(HANDLE);
  output.number(handle.id);
  return true;
}

function writeExternal(value: object): void {
  const { externals } = target;
  if (!externals) throw new Refusal(`a ${value.constructor?.name} lives only in this process`);
  if (!externals.has(value)) externals.set(value, externals.size);
  output.header(EXTERNAL, externals.get(value) as number);
}
