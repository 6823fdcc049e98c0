// A shape is the list of an object's keys. Objects of a shape that recurs are sent as its index and their values.

import { refusalAt } from './refusal.js';
import { HOT } from './tuning.js';

export type Properties = Record<string, unknown>;

type Write = (value: unknown, depth: number) => void;
type Read = () => unknown;

/** Creates an own property, whatever setters (`__proto__`) or frozen properties the prototype has. */
export function define(target: object, key: string, value: unknown, enumerable: boolean): void {
  if (enumerable && !(key in target)) (target as Properties)[key] = value;
  else Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

/** The value of `code`, in which `names` stand for `values`. Undefined where code generation is disallowed. */
function generate<Generated>(names: string, code: string, values: unknown[]): Generated | undefined {
  try {
    return new Function(names, `return${code}`)(...values);
  } catch {
    return undefined;
  }
}

/** Writes and reads the objects of one shape: in a loop at first, then by code that has each key as a constant. */
export class Shape {
  readonly index: number;
  readonly keys: string[];
  /** The shape that was written after this one last time. */
  next: Shape | undefined = undefined;
  #uses = 0;
  #write: ((object: object, depth: number, known: boolean) => boolean) | undefined;
  #read: ((objects: unknown[] | undefined) => object) | undefined;

  constructor(index: number, keys: string[]) {
    this.index = index;
    this.keys = keys;
  }

  /** Writes any object if it is plain and has these keys, and else touches nothing. Only a hot shape can tell. */
  writeIfFits(object: object, depth: number): boolean {
    return this.#write?.(object, depth, false) ?? false;
  }

  /** Writes an object that has these keys: `begin` is called, and then `write` for each value. */
  write(object: Properties, begin: (shape: Shape) => void, write: Write, depth: number): void {
    if (this.#write?.(object, depth, true)) return;
    if (++this.#uses === HOT) {
      // o: the object, d: its depth, k: the keys, i: the key in hand. `known` skips the checks.
      // `in` shows V8 the object's class, after which the other checks cost next to nothing, and allocate nothing.
      const fits = `if(!(${JSON.stringify(this.keys[0])} in o)||Object.getPrototypeOf(o)!==Object.prototype)return false;
for(const n in o)if(n!==k[i++]||!Object.prototype.hasOwnProperty.call(o,n))return false;if(i<k.length)return false`;
      const steps = this.#each((key) => `w(o[${key}],d);i++;`);
      this.#write = generate(
        's,k,b,w,r',
        `(o,d,known)=>{let i=0;if(!known){${fits}}b(s);i=0;try{${steps}}catch(e){throw r(e,k[i])}return true}`,
        [this, this.keys, begin, write, refusalAt],
      );
    }
    begin(this);
    for (const key of this.keys) {
      try {
        write(object[key], depth);
      } catch (thrown) {
        throw refusalAt(thrown, key);
      }
    }
  }

  /** The object joins `objects`, if there is such a list, before its values are read, since they may refer to it. */
  read(read: Read, objects: unknown[] | undefined): object {
    if (this.#read) return this.#read(objects);
    if (++this.#uses === HOT) {
      // In a literal, only a computed `__proto__` is an ordinary key.
      const literal = (value: string): string =>
        `{${this.#each((key) => `${key === '"__proto__"' ? `[${key}]` : key}:${value},`)}}`;
      const steps = this.#each((key) => `o[${key}]=r();`);
      this.#read = generate(
        'r',
        `(s)=>{if(!s)return${literal('r()')};const o=${literal('null')};s.push(o);${steps}return o}`,
        [read],
      );
    }
    const object = {};
    objects?.push(object);
    for (const key of this.keys) define(object, key, read(), true);
    return object;
  }

  /** Keys reach generated code only as string literals. */
  #each(code: (literal: string) => string): string {
    return this.keys.map((key) => code(JSON.stringify(key))).join('');
  }
}
