// A shape is the list of an object's keys. Objects of a shape that recurs are sent as its index and their values.
//
// The table is a run of entries, each a uint16 size and that many bytes of JSON, ended by a size of zero. The size
// is written last, so a writer that is killed leaves only whole entries, and a successor can carry on after them.

import { refusalAt } from './refusal.js';
import type { Region } from './region.js';

export const SHAPE_TABLE_BYTES = 65536;

const MAX_KEYS = 64;
const MAX_KEY_CHARACTERS = 1024;
const BUCKETS = 256;
const MAX_SHAPES_PER_BUCKET = 8;
/** Keys enter the table once they have come this often, which a dictionary's never do. */
const SIGHTINGS = 8;
/** A candidate gives up its place after this many other key lists wanted it. */
const PATIENCE = 32;
/** Uses of a shape before code is generated for it. */
const HOT = 64;

export type Properties = Record<string, unknown>;

interface ValueWriter {
  write(value: unknown): void;
}

interface ValueReader {
  read(): unknown;
}

/** Creates an own property, whatever setters (`__proto__`) or frozen properties the prototype has. */
export function define(target: object, key: string, value: unknown, enumerable = true): void {
  if (enumerable && !(key in target)) (target as Properties)[key] = value;
  else Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

/** Undefined where code generation is disallowed. */
function generate<Generated>(parameters: string, body: string): Generated | undefined {
  try {
    return new Function(parameters, body) as Generated;
  } catch {
    return undefined;
  }
}

/** Writes and reads the objects of one shape: in a loop at first, then by code that has each key as a constant. */
export class Shape {
  readonly index: number;
  readonly keys: string[];
  #uses = 0;
  #write: ((writer: ValueWriter, object: Properties, keys: string[], refuse: typeof refusalAt) => void) | undefined;
  #read: ((reader: ValueReader, objects: unknown[]) => object) | undefined;

  constructor(index: number, keys: string[]) {
    this.index = index;
    this.keys = keys;
  }

  write(writer: ValueWriter, object: Properties): void {
    if (this.#write) {
      this.#write(writer, object, this.keys, refusalAt);
      return;
    }
    if (++this.#uses === HOT) {
      const steps = this.#each((key) => `w.write(o[${key}]);i++;`);
      this.#write = generate('w,o,k,r', `let i=0;try{${steps}}catch(e){throw r(e,k[i])}`);
    }
    for (const key of this.keys) {
      try {
        writer.write(object[key]);
      } catch (thrown) {
        throw refusalAt(thrown, key);
      }
    }
  }

  /** The object joins `objects` before its values are read, since they may refer to it. */
  read(reader: ValueReader, objects: unknown[]): object {
    if (this.#read) return this.#read(reader, objects);
    if (++this.#uses === HOT) {
      // In a literal, only a computed `__proto__` is an ordinary key.
      const fields = this.#each((key) => (key === '"__proto__"' ? `[${key}]:null,` : `${key}:null,`));
      const steps = this.#each((key) => `o[${key}]=r.read();`);
      this.#read = generate('r,s', `const o={${fields}};s.push(o);${steps}return o`);
    }
    const object = {};
    objects.push(object);
    for (const key of this.keys) define(object, key, reader.read());
    return object;
  }

  /** Keys reach generated code only as string literals. */
  #each(code: (literal: string) => string): string {
    return this.keys.map((key) => code(JSON.stringify(key))).join('');
  }
}

/** The view of a table for any thread that decodes its writer's values. */
export class ShapeReader {
  readonly #region: Region;
  readonly #shapes: Shape[] = [];
  /** Where the first entry that has not been read begins. */
  end = 0;

  constructor(region: Region) {
    this.#region = region;
  }

  /** Reads no entry beyond `index`: a later one may be in the making. */
  get(index: number): Shape | undefined {
    const shapes = this.#shapes;
    while (index >= shapes.length) {
      const size = this.#region.view.getUint16(this.end, true);
      if (size === 0) return undefined;
      const start = this.end + 2;
      shapes.push(new Shape(shapes.length, JSON.parse(this.#region.bytes.toString('utf8', start, start + size))));
      this.end = start + size;
    }
    return shapes[index];
  }
}

interface Bucket {
  shapes: Shape[];
  candidate: string[];
  sightings: number;
  patience: number;
}

/** The bucket of a key list, from a few characters of each key; -1 if it is not fit for the table. */
function bucketOf(keys: string[]): number {
  if (keys.length > MAX_KEYS) return -1;
  let hash = 0;
  let characters = 0;
  for (let i = 0; i < keys.length; i++) {
    const key = keys[i];
    const length = key.length;
    characters += length;
    if (length > 0) hash = Math.imul(hash + length + (key.charCodeAt(length - 1) << 8), 0x9e3779b1) ^ key.charCodeAt(0);
  }
  return characters > MAX_KEY_CHARACTERS ? -1 : (hash ^ (hash >>> 24)) & (BUCKETS - 1);
}

function sameKeys(left: string[], right: string[]): boolean {
  if (left.length !== right.length) return false;
  for (let i = 0; i < left.length; i++) if (left[i] !== right[i]) return false;
  return true;
}

/** The one writer of a table. The region is zeroed, or holds the table of a writer that has ended. */
export class ShapeWriter {
  readonly #region: Region;
  readonly #buckets: (Bucket | undefined)[] = new Array(BUCKETS);
  #count = 0;
  #end: number;

  constructor(region: Region) {
    this.#region = region;
    const inherited = new ShapeReader(region);
    for (let shape = inherited.get(0); shape; shape = inherited.get(++this.#count)) {
      this.#bucket(bucketOf(shape.keys)).shapes.push(shape);
    }
    this.#end = inherited.end;
  }

  /** The shape with these keys, or undefined if they are to be written inline. */
  find(keys: string[]): Shape | undefined {
    const index = bucketOf(keys);
    if (index < 0) return undefined;
    const bucket = this.#bucket(index);
    const shapes = bucket.shapes;
    for (let i = 0; i < shapes.length; i++) if (sameKeys(shapes[i].keys, keys)) return shapes[i];
    if (sameKeys(bucket.candidate, keys)) {
      if (++bucket.sightings === SIGHTINGS && shapes.length < MAX_SHAPES_PER_BUCKET) this.#add(keys, shapes);
    } else if (--bucket.patience < 0) {
      bucket.candidate = keys;
      bucket.sightings = 1;
      bucket.patience = PATIENCE;
    }
    return undefined;
  }

  #bucket(index: number): Bucket {
    this.#buckets[index] ??= { shapes: [], candidate: [], sightings: 0, patience: 0 };
    return this.#buckets[index];
  }

  #add(keys: string[], shapes: Shape[]): void {
    const { bytes, view } = this.#region;
    const text = JSON.stringify(keys);
    const size = Buffer.byteLength(text);
    const start = this.#end;
    const end = start + 2 + size;
    if (end + 2 > bytes.length) return;
    bytes.write(text, start + 2);
    // A killed predecessor may have left part of an entry where the table now ends.
    view.setUint16(end, 0);
    view.setUint16(start, size, true);
    const shape = new Shape(this.#count, keys);
    shapes.push(shape);
    this.#count++;
    this.#end = end;
  }
}
