import { types } from 'node:util';
import {
  ARRAY,
  ARRAY_BUFFER,
  BIGINT,
  BOXED,
  BUFFER,
  DATE,
  END,
  ERROR,
  ERROR_CLASSES,
  EXTERNAL,
  FALSE,
  INT_ARRAY,
  KEYED_ARRAY,
  MAP,
  MAX_DEPTH,
  NULL,
  OBJECT,
  REFERENCE,
  REGEXP,
  SET,
  SHAPED,
  TRUE,
  UNDEFINED,
  VIEW,
} from './format.js';
import { Identities } from './identities.js';
import { arrayKind, errorClassOf, kindOf, unbox, viewClassOf } from './kinds.js';
import type { Output } from './output.js';
import { Refusal, refusalAt } from './refusal.js';
import type { Properties, ShapeWriter } from './shapes.js';

const { isProxy, isSharedArrayBuffer } = types;

/** What an error may have from its class, which does not travel with it. */
const INHERITED_ERROR_KEYS = ['name', 'message', 'code', 'stack', 'cause'];

/** Walks one value and writes it. It lasts for that value only, so a walk that throws leaves nothing to undo here. */
export class ValueWriter {
  /** The objects that travel beside the bytes, each with its index. */
  externals: Map<unknown, number> | undefined;
  /** The objects that are external whatever they are. */
  transfer: Set<object> | undefined;
  /** False for bytes that must stand alone. */
  allowExternals = true;
  /** Whether binary data stays as it is until the output is written. */
  borrow = false;
  /** For a thrown value: leave out what is uncloneable or too large, and refuse only the root. */
  salvage = false;

  readonly #output: Output;
  readonly #shapes: ShapeWriter | undefined;
  readonly #identities = new Identities();
  #depth = 0;
  /** Inside an error, uncloneable parts are left out. */
  #insideError = false;

  constructor(output: Output, shapes: ShapeWriter | undefined) {
    this.#output = output;
    this.#shapes = shapes;
  }

  write(value: unknown): void {
    const output = this.#output;
    if (typeof value === 'number') output.number(value);
    else if (typeof value === 'string') output.string(value);
    else if (typeof value === 'boolean') output.tag(value ? TRUE : FALSE);
    else if (value === undefined) output.tag(UNDEFINED);
    else if (value === null) output.tag(NULL);
    else if (typeof value === 'object') this.#object(value);
    else if (typeof value === 'bigint') {
      output.header(BIGINT, value < 0 ? 1 : 0);
      output.string((value < 0 ? -value : value).toString(16));
    } else throw new Refusal(`it is a ${typeof value}`);
  }

  get #lenient(): boolean {
    return this.salvage || this.#insideError;
  }

  #object(value: object): void {
    const known = this.#identities.find(value);
    if (known >= 0) {
      this.#output.header(REFERENCE, known);
      return;
    }
    if (++this.#depth > MAX_DEPTH) throw new Refusal(`it is nested more than ${MAX_DEPTH} levels deep`, true);
    this.#identities.add(value);
    if (this.transfer?.has(value)) this.#external(value);
    else if (isProxy(value)) throw new Refusal('it is a Proxy');
    else if (Array.isArray(value)) this.#array(value);
    else {
      const kind = Object.getPrototypeOf(value) === Object.prototype ? OBJECT : kindOf(value);
      if (kind === OBJECT) this.#record(value as Properties);
      else this.#builtIn(kind, value);
    }
    this.#depth--;
  }

  #record(object: Properties): void {
    const keys = Object.keys(object);
    const shape = this.#lenient ? undefined : this.#shapes?.find(keys);
    if (shape) {
      this.#output.header(SHAPED, shape.index);
      shape.write(this, object);
    } else {
      this.#output.tag(OBJECT);
      this.#properties(object, keys);
    }
  }

  #properties(object: object, keys: string[]): void {
    const output = this.#output;
    for (let i = 0; i < keys.length; i++) {
      const key = keys[i];
      const size = output.size;
      const objects = this.#identities.count;
      const depth = this.#depth;
      try {
        output.string(key);
        this.write((object as Properties)[key]);
      } catch (thrown) {
        this.#leaveOut(refusalAt(thrown, key), size, objects, depth);
      }
    }
    output.tag(END);
  }

  #array(array: unknown[]): void {
    const output = this.#output;
    const length = array.length;
    const kind = arrayKind(array);
    output.header(kind, length);
    if (kind === ARRAY) this.#elements(array, length);
    else if (kind === KEYED_ARRAY) this.#properties(array, Object.keys(array));
    else if (kind === INT_ARRAY) output.ints(array as number[], length);
    else output.doubles(array as number[], length);
  }

  #elements(array: unknown[], length: number): void {
    for (let i = 0; i < length; i++) {
      const size = this.#output.size;
      const objects = this.#identities.count;
      const depth = this.#depth;
      try {
        this.write(array[i]);
      } catch (thrown) {
        this.#leaveOut(refusalAt(thrown, i), size, objects, depth);
        this.#output.tag(UNDEFINED);
      }
    }
  }

  #collection(kind: number, collection: object): void {
    let index = 0;
    this.#output.tag(kind);
    for (const entry of (kind === MAP ? Map.prototype.entries : Set.prototype.values).call(collection)) {
      const size = this.#output.size;
      const objects = this.#identities.count;
      const depth = this.#depth;
      let part = 'keys';
      try {
        if (kind === MAP) this.write(entry[0]);
        part = 'values';
        this.write(kind === MAP ? entry[1] : entry);
      } catch (thrown) {
        this.#leaveOut(Refusal.from(thrown).via(`.${part}()[${index}]`), size, objects, depth);
      }
      index++;
    }
    this.#output.tag(END);
  }

  /** Takes back a part that was refused, where parts may be left out. Elsewhere the refusal goes on up. */
  #leaveOut(refusal: Refusal, size: number, objects: number, depth: number): void {
    if (!(refusal.tooLarge ? this.salvage : this.#lenient)) throw refusal;
    this.#output.truncate(size);
    this.#identities.truncate(objects);
    this.#depth = depth;
  }

  #builtIn(kind: number, value: object): void {
    if (kind === VIEW) this.#view(value as ArrayBufferView);
    else if (kind === ARRAY_BUFFER) this.#arrayBuffer(value as ArrayBuffer);
    else if (kind === MAP || kind === SET) this.#collection(kind, value);
    else if (kind === ERROR) this.#error(value as Error);
    else if (kind === EXTERNAL) this.#external(value);
    else {
      this.#output.tag(kind);
      if (kind === DATE) this.write(Date.prototype.getTime.call(value));
      else if (kind === BOXED) this.write(unbox(value));
      else if (kind === REGEXP) {
        // The copy takes source and flags from the internal slots, whatever a subclass overrides.
        const { source, flags } = new RegExp(value as RegExp);
        this.write(source);
        this.write(flags);
      }
    }
  }

  #error(error: Error): void {
    const index = errorClassOf(error);
    const className = ERROR_CLASSES[index];
    const enumerable = Object.keys(error);
    const hidden = new Set(Object.getOwnPropertyNames(error));
    this.#output.header(ERROR, index);
    if (className === 'DOMException') {
      this.write(`${error.message}`);
      this.write(`${error.name}`);
    } else {
      for (const key of INHERITED_ERROR_KEYS) if (inheritsFromSubclass(error, key, className)) hidden.add(key);
    }
    for (const key of enumerable) hidden.delete(key);
    const outer = this.#insideError;
    this.#insideError = true;
    try {
      this.#properties(error, [...hidden]);
      this.#properties(error, enumerable);
    } finally {
      this.#insideError = outer;
    }
  }

  #arrayBuffer(buffer: ArrayBuffer): void {
    const size = buffer.byteLength;
    let bytes: Uint8Array;
    try {
      bytes = new Uint8Array(buffer, 0, size);
    } catch {
      throw new Refusal('its ArrayBuffer is detached');
    }
    this.#output.header(ARRAY_BUFFER, size);
    this.write(buffer.resizable ? buffer.maxByteLength : undefined);
    this.#output.raw(bytes, size, this.borrow);
  }

  #view(view: ArrayBufferView): void {
    const { byteOffset, byteLength } = view;
    const buffer = view.buffer;
    const index = viewClassOf(view);
    const isSlice = index === 0 && byteLength < buffer.byteLength;
    if (isSlice && !isSharedArrayBuffer(buffer) && !this.transfer?.has(buffer) && this.#identities.find(buffer) < 0) {
      this.#output.header(BUFFER, byteLength);
      this.#output.raw(view as Buffer, byteLength, this.borrow);
      return;
    }
    this.#output.header(VIEW, index);
    this.write(buffer);
    this.write(byteOffset);
    this.write(followsBuffer(view) ? undefined : byteLength / ((view as Uint8Array).BYTES_PER_ELEMENT ?? 1));
  }

  #external(value: object): void {
    if (!this.allowExternals) throw new Refusal(`a ${value.constructor?.name} lives only in this process`);
    this.externals ??= new Map();
    if (!this.externals.has(value)) this.externals.set(value, this.externals.size);
    this.#output.header(EXTERNAL, this.externals.get(value) as number);
  }
}

/** Whether a prototype between an error and its built-in class has the key. */
function inheritsFromSubclass(error: object, key: string, className: string): boolean {
  let owner = error;
  while (owner && !Object.hasOwn(owner, key)) owner = Object.getPrototypeOf(owner);
  if (!owner) return false;
  const ownerClass = Object.getOwnPropertyDescriptor(owner, 'constructor')?.value?.name;
  return ownerClass !== className && ownerClass !== 'Error';
}

/** JavaScript cannot ask whether a view tracks its buffer's length; one that ends with a resizable buffer is taken to. */
function followsBuffer({ buffer, byteOffset, byteLength }: ArrayBufferView): boolean {
  const resizable = (buffer as ArrayBuffer).resizable || (buffer as SharedArrayBuffer).growable;
  return resizable && byteOffset + byteLength === buffer.byteLength;
}
