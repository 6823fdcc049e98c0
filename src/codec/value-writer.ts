// Walks a value and writes it. The state of the walk lives in this module, where it is cheapest to reach; a getter
// can start a second walk inside the first, so `writeValue` puts back what it found.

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
  KEYED_ARRAY,
  MAP,
  MAX_DEPTH,
  NULL,
  OBJECT,
  REFERENCE,
  REGEXP,
  SET,
  SHAPED,
  TEXT_ARRAY,
  TRUE,
  UNDEFINED,
  VIEW,
} from './format.js';
import type { Identities } from './identities.js';
import { arrayKindOf, elementsOf, errorClassOf, hiddenKeysOf, kindOf, unbox, viewClassOf } from './kinds.js';
import { BORROW, HAS_REFERENCES, SKIP_TOO_LARGE, SKIP_UNCLONEABLE } from './modes.js';
import type { Output } from './output.js';
import { Refusal, refusalAt } from './refusal.js';
import type { Properties, Shape } from './shape.js';
import type { ShapeWriter } from './shape-table.js';
import { MANY_KEYS } from './tuning.js';

/** What one encoder brings to each of its walks. */
export interface Target {
  output: Output;
  shapes: ShapeWriter | undefined;
  /** Empty between walks. */
  seen: Identities;
  /** The objects that travel beside the bytes, each with its index. Undefined for bytes that must stand alone. */
  externals: Map<unknown, number> | undefined;
}

const { isProxy, isSharedArrayBuffer } = types;

let target: Target;
let output: Output;
let mode = 0;

/** Appends a value to the target's output, or throws what `Refusal.from` takes and leaves a part of it there. */
export function writeValue(value: unknown, to: Target, startMode: number): void {
  const outerTarget = target;
  const outerOutput = output;
  const outerMode = mode;
  target = to;
  output = to.output;
  mode = startMode;
  try {
    const start = output.position;
    write(value, 0);
    output.check(0);
    if (mode & HAS_REFERENCES) output.link(start);
  } finally {
    target = outerTarget;
    output = outerOutput;
    mode = outerMode;
    to.seen.truncate(0);
  }
}

/** `depth` is the number of objects around the value. */
function write(value: unknown, depth: number): void {
  if (typeof value === 'number') output.number(value);
  else if (typeof value === 'string') output.string(value);
  else if (typeof value === 'boolean') output.tag(value ? TRUE : FALSE);
  else if (value === undefined || value === null) output.tag(value === null ? NULL : UNDEFINED);
  else writeComplex(value, depth + 1);
}

function writeComplex(value: NonNullable<unknown>, depth: number): void {
  if (typeof value !== 'object') {
    if (typeof value !== 'bigint') throw new Refusal(`it is a ${typeof value}`);
    output.header(BIGINT, value < 0 ? 1 : 0);
    output.string((value < 0 ? -value : value).toString(16));
    return;
  }
  const { seen, externals } = target;
  const known = seen.meet(value);
  if (known >= 0) {
    mode |= HAS_REFERENCES;
    output.header(REFERENCE, known);
  } else if (depth > MAX_DEPTH) throw new Refusal(`it is nested more than ${MAX_DEPTH} levels deep`, true);
  else if (externals?.size && externals.has(value)) writeExternal(value);
  else if (isProxy(value)) throw new Refusal('it is a Proxy');
  else if (Array.isArray(value)) writeArray(value, depth);
  // A shape has no way to say that a key was left out.
  else if (mode & SKIP_UNCLONEABLE || !target.shapes?.last.next?.writeIfFits(value, depth)) {
    const kind = Object.getPrototypeOf(value) === Object.prototype ? OBJECT : kindOf(value);
    if (kind === OBJECT) writeRecord(value as Properties, depth);
    else writeBuiltIn(kind, value, depth);
  }
}

function writeRecord(object: Properties, depth: number): void {
  const keys = Object.keys(object);
  const shape = mode & SKIP_UNCLONEABLE ? undefined : target.shapes?.find(keys);
  if (shape) {
    shape.write(object, writeShape, write, depth);
  } else {
    output.tag(keys.length < MANY_KEYS ? OBJECT : DICTIONARY);
    writeProperties(object, keys, depth);
  }
}

function writeShape(shape: Shape): void {
  const shapes = target.shapes as ShapeWriter;
  shapes.last = shapes.last.next = shape;
  output.header(SHAPED, shape.index);
}

function writeProperties(object: object, keys: string[], depth: number): void {
  for (const key of keys) {
    const position = output.position;
    const objects = target.seen.size;
    try {
      const value = (object as Properties)[key];
      // A getter may have deleted it.
      if (value === undefined && !(key in object)) continue;
      output.string(key);
      write(value, depth);
    } catch (thrown) {
      leaveOut(refusalAt(thrown, key), position, objects);
    }
  }
  output.tag(END);
}

function writeArray(array: unknown[], depth: number): void {
  // Where an element may be left out, it leaves a hole.
  const elements = mode & SKIP_UNCLONEABLE ? undefined : elementsOf(array);
  const length = (elements ?? array).length;
  const kind = elements ? arrayKindOf(elements) : KEYED_ARRAY;
  output.header(kind, length);
  if (!elements) writeProperties(array, Object.keys(array), depth);
  else if (kind === DOUBLE_ARRAY) output.doubles(elements as number[], length);
  else if (kind === TEXT_ARRAY) output.texts(elements as string[], length);
  else {
    let i = 0;
    try {
      for (; i < length; i++) write(elements[i], depth);
    } catch (thrown) {
      throw refusalAt(thrown, i);
    }
  }
}

function writeCollection(kind: number, collection: object, depth: number): void {
  // A copy, since a getter inside may change the collection.
  const entries = [...(kind === MAP ? Map.prototype.entries : Set.prototype.values).call(collection)];
  output.tag(kind);
  for (let i = 0; i < entries.length; i++) {
    const position = output.position;
    const objects = target.seen.size;
    let part = 'keys';
    try {
      if (kind === MAP) write(entries[i][0], depth);
      part = 'values';
      write(kind === MAP ? entries[i][1] : entries[i], depth);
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

function writeBuiltIn(kind: number, value: object, depth: number): void {
  if (kind === VIEW) writeView(value as ArrayBufferView);
  else if (kind === ARRAY_BUFFER) writeArrayBuffer(value as ArrayBuffer);
  else if (kind === MAP || kind === SET) writeCollection(kind, value, depth);
  else if (kind === ERROR) writeError(value as Error, depth);
  else if (kind === EXTERNAL) writeExternal(value);
  else {
    output.tag(kind);
    if (kind === DATE) output.number(Date.prototype.getTime.call(value));
    else if (kind === BOXED) write(unbox(value), 0);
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
  output.header(ERROR, index);
  if (className === 'DOMException') {
    output.string(`${error.message}`);
    output.string(`${error.name}`);
  }
  const added = SKIP_UNCLONEABLE & ~mode;
  mode |= added;
  // No `finally`: only a walk that had the bit before can survive a throw from here.
  writeProperties(error, hiddenKeysOf(error, className), depth);
  writeProperties(error, Object.keys(error), depth);
  mode ^= added;
}

function writeArrayBuffer(buffer: ArrayBuffer): void {
  const size = buffer.byteLength;
  let bytes: Uint8Array;
  try {
    bytes = new Uint8Array(buffer, 0, size);
  } catch {
    throw new Refusal('its ArrayBuffer is detached');
  }
  output.header(ARRAY_BUFFER, size);
  write(buffer.resizable ? buffer.maxByteLength : undefined, 0);
  output.raw(bytes, size, (mode & BORROW) > 0);
}

function writeView(view: ArrayBufferView): void {
  const { byteOffset, byteLength } = view;
  const buffer = view.buffer;
  const index = viewClassOf(view);
  const isSlice = index === 0 && byteLength < buffer.byteLength;
  if (isSlice && !isSharedArrayBuffer(buffer) && !target.externals?.has(buffer) && target.seen.find(buffer) < 0) {
    output.header(BUFFER, byteLength);
    output.raw(view as Buffer, byteLength, (mode & BORROW) > 0);
    return;
  }
  output.header(VIEW, index);
  write(buffer, 0);
  output.number(byteOffset);
  if (followsBuffer(view)) output.tag(UNDEFINED);
  else output.number(byteLength / ((view as Uint8Array).BYTES_PER_ELEMENT ?? 1));
}

/** JavaScript cannot ask whether a view tracks its buffer's length; one that ends with a resizable buffer is taken to. */
function followsBuffer({ buffer, byteOffset, byteLength }: ArrayBufferView): boolean {
  const resizable = (buffer as ArrayBuffer).resizable || (buffer as SharedArrayBuffer).growable;
  return resizable && byteOffset + byteLength === buffer.byteLength;
}

function writeExternal(value: object): void {
  const { externals } = target;
  if (!externals) throw new Refusal(`a ${value.constructor?.name} lives only in this process`);
  if (!externals.has(value)) externals.set(value, externals.size);
  output.header(EXTERNAL, externals.get(value) as number);
}
