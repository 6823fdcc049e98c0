// The table in shared memory through which a thread tells its readers the keys of each shape that it uses.
//
// The table is a list of entries, each a uint16 size and that many bytes of JSON, ended by a size of zero. The size
// is written last, so a writer that is killed leaves only whole entries, and a successor can carry on after them.
// No atomics are needed: a reader looks only at entries that a published value names.

import type { Region } from './region.js';
import { Shape, ShapeGuess } from './shape.js';
import { BUCKETS, CANDIDATE_MISSES, MAX_KEY_CHARACTERS, MAX_KEYS, MAX_SHAPES_PER_BUCKET, SIGHTINGS } from './tuning.js';

export const SHAPE_TABLE_BYTES = 65536;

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
    return index < this.#shapes.length ? this.#shapes[index] : this.#readUpTo(index);
  }

  #readUpTo(index: number): Shape | undefined {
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
  /** The list of keys whose sightings are being counted. */
  candidate: string[];
  sightings: number;
  missesLeft: number;
}

/** The bucket of a key list, from the keys' lengths and a few characters; -1 if it is not fit for the table. */
function bucketOf(keys: string[]): number {
  const count = keys.length;
  if (count === 0 || count > MAX_KEYS) return -1;
  let hash = endsOf(keys[0]) ^ (endsOf(keys[count >> 1]) << 5) ^ (endsOf(keys[count - 1]) << 10);
  let characters = 0;
  for (let i = 0; i < count; i++) {
    const { length } = keys[i];
    characters += length;
    hash = Math.imul(hash + length, 0x9e3779b1);
  }
  return characters > MAX_KEY_CHARACTERS ? -1 : (hash ^ (hash >>> 24)) & (BUCKETS - 1);
}

function endsOf(key: string): number {
  return key.length > 0 ? key.charCodeAt(0) | (key.charCodeAt(key.length - 1) << 8) : 0;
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
  /** Predicts the shape of a value's outermost objects. */
  readonly rootGuess = new ShapeGuess();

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
    } else if (--bucket.missesLeft < 0) {
      bucket.candidate = keys;
      bucket.sightings = 1;
      bucket.missesLeft = CANDIDATE_MISSES;
    }
    return undefined;
  }

  #bucket(index: number): Bucket {
    this.#buckets[index] ??= { shapes: [], candidate: [], sightings: 0, missesLeft: 0 };
    return this.#buckets[index];
  }

  #add(keys: string[], shapes: Shape[]): void {
    const { bytes, view } = this.#region;
    const text = JSON.stringify(keys);
    const size = Buffer.byteLength(text);
    const start = this.#end;
    const end = start + 2 + size;
    if (end + 2 > bytes.length) return;
    const shape = new Shape(this.#count, keys);
    bytes.write(text, start + 2);
    // A killed predecessor may have left part of an entry where the table now ends.
    view.setUint16(end, 0);
    view.setUint16(start, size, true);
    this.#count++;
    this.#end = end;
    shapes.push(shape);
  }
}
