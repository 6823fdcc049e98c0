// Finds the objects that occur more than once in a value, so that cycles and shared parts keep their identity.

import { MAX_OBJECTS } from './format.js';
import { Refusal } from './refusal.js';
import { FEW_OBJECTS, FEW_REFERENCES, LOOPED_OBJECTS } from './tuning.js';

/**
 * Numbers the objects of one value in the order in which they are added, as the decoder will. An object's number is its
 * place in a list. Once the list is long, a Set says whether to search it, and once it is searched often, a Map takes over.
 */
export class Identities {
  size = 0;
  #list = emptyList();
  #set: Set<object> | undefined;
  #numbers: Map<object, number> | undefined;
  #searches = 0;

  /** Adds a new object and returns -1, or returns the number of one that was added before. */
  add(object: object): number {
    const { size } = this;
    const set = this.#set;
    if (size === MAX_OBJECTS && this.find(object) < 0) {
      throw new Refusal(`the value holds more than ${MAX_OBJECTS} objects`, true);
    }
    const known = set?.add(object).size === size + 1 ? -1 : this.find(object);
    if (known >= 0) return known;
    this.#list.push(object);
    this.size = size + 1;
    if (this.#numbers !== undefined) this.#numbers.set(object, size);
    else if (size === FEW_OBJECTS) this.#set ??= new Set(this.#list);
    return -1;
  }

  /** Says that many more objects are likely, which saves searching a list that they will outgrow. */
  expectMany(): void {
    if (this.#numbers === undefined) this.#set ??= new Set(this.#list);
  }

  /** The number of an object that was added before, or -1. */
  find(object: object): number {
    const list = this.#list;
    if (this.#set !== undefined) {
      if (!this.#set.has(object)) return -1;
      if (++this.#searches > FEW_REFERENCES) this.#number();
    }
    if (this.#numbers !== undefined) return this.#numbers.get(object) ?? -1;
    if (list.length > LOOPED_OBJECTS) return list.indexOf(object);
    for (let i = 0; i < list.length; i++) if (list[i] === object) return i;
    return -1;
  }

  /** Forgets all but the first `count` objects. */
  truncate(count: number): void {
    if (count === 0) {
      if (this.size > LOOPED_OBJECTS) this.#list = emptyList();
      this.#set = this.#numbers = undefined;
      this.#searches = 0;
    }
    const list = this.#list;
    while (list.length > count) {
      const object = list.pop() as object;
      this.#set?.delete(object);
      this.#numbers?.delete(object);
    }
    this.size = count;
  }

  #number(): void {
    this.#set = undefined;
    this.#numbers = new Map();
    for (const object of this.#list) this.#numbers.set(object, this.#numbers.size);
  }
}

/** A list that V8 already knows to hold objects, so that `push` stays inlined. */
function emptyList(): object[] {
  return [emptyList].slice(1);
}
