// A shape is the list of an object's keys. An object whose shape recurs is sent as the shape's index and its values.
// This module writes and reads such objects: in a loop at first, and then by code that is generated for the shape.
//
// In generated code each key is a constant and each field has branches of its own for the types of value. V8 compiles
// only the branches that a field has taken, so the code is specialised by field type, and any other value still works.

import type { Cursor } from './cursor.js';
import { DOUBLE, FALSE, INT, LATIN1, LONG_COUNT, NULL, SHAPED, SUBSTRING, TRUE } from './format.js';
import { isOrdinary } from './kinds.js';
import { LARGEST_NUMBER, type Output } from './output.js';
import { refusalAt } from './refusal.js';
import { HOT, STREAK } from './tuning.js';

export type Properties = Record<string, unknown>;

/** How the values of fields are written. `depth` is the number of objects around the value. */
export interface FieldWriters {
  write(value: unknown, depth: number, guess: ShapeGuess): void;
  writeObject(value: object, depth: number, guess: ShapeGuess): void;
  writePrimitive(value: unknown): void;
}

/** Reads the value whose tag has just been read. */
type ReadBody = (tag: number) => unknown;

/** Returns false, having written nothing, if `check` is set and the object is not an ordinary one with the keys. */
type GeneratedWriter = (object: object, output: Output, depth: number, check: boolean) => boolean;

/** Creates an own property, whatever setters (`__proto__`) or frozen properties the prototype has. */
export function define(target: object, key: string, value: unknown, enumerable: boolean): void {
  if (enumerable && !(key in target)) (target as Properties)[key] = value;
  else Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

/** Predicts the shape of the next object at one place in values, such as one field, which saves looking it up. */
export class ShapeGuess {
  #shape: Shape | undefined = undefined;
  #streak = 0;

  /** Writes the object if it has the predicted shape. Where shapes vary nothing is predicted, as a miss costs time. */
  tryWrite(object: object, output: Output, depth: number): boolean {
    if (this.#streak < STREAK) return false;
    if ((this.#shape as Shape).tryWrite(object, output, depth)) return true;
    this.#streak = 0;
    return false;
  }

  /** Takes note of a shape that had to be looked up. */
  saw(shape: Shape): void {
    if (shape === this.#shape) this.#streak++;
    else {
      this.#shape = shape;
      this.#streak = 0;
    }
  }
}

/** One thread's writer or reader of the objects that have one list of keys. */
export class Shape {
  readonly index: number;
  readonly keys: string[];
  #uses = 0;
  #guesses: ShapeGuess[] | undefined;
  #write: GeneratedWriter | undefined;
  #read: (() => object) | undefined;

  constructor(index: number, keys: string[]) {
    this.index = index;
    this.keys = keys;
  }

  /** Writes any object if it is an ordinary one with these keys. Without generated code, the answer is always false. */
  tryWrite(object: object, output: Output, depth: number): boolean {
    return this.#write?.(object, output, depth, true) === true;
  }

  /** Writes an object that is known to have these keys. */
  write(object: Properties, output: Output, depth: number, writers: FieldWriters): void {
    if (this.#write?.(object, output, depth, false)) return;
    const { keys } = this;
    this.#guesses ??= keys.map(() => new ShapeGuess());
    if (++this.#uses === HOT) this.#write = generateWriter(this, this.#guesses, writers);
    output.header(SHAPED, this.index);
    for (let i = 0; i < keys.length; i++) {
      try {
        writers.write(object[keys[i]], depth, this.#guesses[i]);
      } catch (thrown) {
        throw refusalAt(thrown, keys[i]);
      }
    }
  }

  /** The object joins the cursor's list of objects before its values are read, since they may refer to it. */
  read(cursor: Cursor, readBody: ReadBody): object {
    const read = this.#read;
    if (read !== undefined) return read();
    if (++this.#uses === HOT) this.#read = generateReader(this, cursor, readBody);
    const object = cursor.register({});
    for (const key of this.keys) define(object, key, readBody(cursor.byte()), true);
    return object;
  }
}

/** The value of `code`, which sees the properties of `scope` as variables. Undefined where generating is disallowed. */
function generate<Generated>(scope: Properties, code: string): Generated | undefined {
  try {
    return new Function(...Object.keys(scope), `'use strict'; return ${code}`)(...Object.values(scope));
  } catch (error) {
    if (error instanceof SyntaxError) throw error;
    return undefined;
  }
}

/** Users' keys reach generated code only through this function, as string literals. */
function literalsOf(keys: string[]): string[] {
  return keys.map((key) => JSON.stringify(key));
}

function generateWriter(
  { index, keys }: Shape,
  guesses: ShapeGuess[],
  writers: FieldWriters,
): GeneratedWriter | undefined {
  const literals = literalsOf(keys);
  const fields = literals.map(
    (key, i) => `
      i = ${i};
      value = object[${key}];
      if (typeof value === 'number') {
        if ((value | 0) === value && (value !== 0 || 1 / value > 0)) {
          view.setUint8(at, ${INT}); view.setInt32(at + 1, value, true); at += 5;
        } else {
          view.setUint8(at, ${DOUBLE}); view.setFloat64(at + 1, value, true); at += 9;
        }
      } else if (typeof value === 'string' && (length = value.length) <= output.blockRoom && length < ${LONG_COUNT}) {
        output.blockRoom -= length; output.blockText += value;
        view.setUint16(at, ${SUBSTRING} | (length << 8), true); at += 2;
      } else if (value === null) view.setUint8(at++, ${NULL});
      else if (typeof value === 'boolean') view.setUint8(at++, value ? ${TRUE} : ${FALSE});
      else {
        output.position = at;
        if (typeof value === 'object') writeObject(value, depth, guesses[${i}]);
        else writePrimitive(value);
        at = output.reserve(${(keys.length - i - 1) * LARGEST_NUMBER}); view = output.view;
      }`,
  );
  // Room is reserved for all the fields that are still to come, as if each were a number.
  // `in` shows V8 the object's hidden class, after which the other checks cost next to nothing and allocate nothing.
  return generate(
    { ...writers, keys, guesses, isOrdinary, refusalAt },
    `function writeShape(object, output, depth, check) {
      let i = 0, value, length;
      if (check) {
        if (!(${literals[0]} in object)) return false;
        if (Object.getPrototypeOf(object) !== Object.prototype && !isOrdinary(object)) return false;
        for (const key in object) {
          if (key !== keys[i++] || !Object.prototype.hasOwnProperty.call(object, key)) return false;
        }
        if (i < ${keys.length}) return false;
      }
      output.header(${SHAPED}, ${index});
      let at = output.reserve(${keys.length * LARGEST_NUMBER}), view = output.view;
      try {${fields.join('')}
      } catch (thrown) {
        throw refusalAt(thrown, keys[i]);
      }
      output.position = at;
      return true;
    }`,
  );
}

const READ_FIELD = `(tag = cursor.byte()) === ${INT} ? cursor.int()
  : tag === ${SUBSTRING} ? cursor.substring()
  : tag === ${DOUBLE} ? cursor.double()
  : tag === ${LATIN1} ? cursor.latin1()
  : tag === ${TRUE} ? true : tag === ${FALSE} ? false : tag === ${NULL} ? null : readBody(tag)`;

function generateReader({ keys }: Shape, cursor: Cursor, readBody: ReadBody): (() => object) | undefined {
  const literals = literalsOf(keys);
  // In an object literal, `__proto__` is an ordinary key only if it is computed.
  const objectOf = (value: string): string =>
    `{ ${literals.map((key) => `${key === '"__proto__"' ? `[${key}]` : key}: ${value}`).join(',\n')} }`;
  return generate(
    { cursor, readBody },
    `function readShape() {
      let tag;
      if (cursor.objects === undefined) return ${objectOf(READ_FIELD)};
      const object = cursor.register(${objectOf('null')});
      ${literals.map((key) => `object[${key}] = readBody(cursor.byte());`).join('\n')}
      return object;
    }`,
  );
}
