import { MAX_OBJECTS } from './format.js';
import { Refusal } from './refusal.js';
import { FEW_OBJECTS } from './tuning.js';

/** Numbers the objects of one value in the order in which they are met, as the decoder will. */
export class Identities {
  #objects: object[] = [];
  #numbers: Map<object, number> | undefined;

  get size(): number {
    return this.#objects.length;
  }

  /** The number of an object that was met before. A new one is added, and gives -1. */
  meet(object: object): number {
    const objects = this.#objects;
    const count = objects.length;
    const known = this.find(object);
    if (known >= 0) return known;
    if (count >= FEW_OBJECTS) {
      if (count >= MAX_OBJECTS) throw new Refusal(`the value holds more than ${MAX_OBJECTS} objects`, true);
      this.#numbers ??= new Map(objects.map((earlier, number) => [earlier, number]));
    }
    this.#numbers?.set(object, count);
    objects.push(object);
    return -1;
  }

  /** The number of an object that was met before, or -1. */
  find(object: object): number {
    if (this.#numbers) return this.#numbers.get(object) ?? -1;
    const objects = this.#objects;
    for (let i = 0; i < objects.length; i++) if (objects[i] === object) return i;
    return -1;
  }

  /** Forgets all but the first `count` objects. */
  truncate(count: number): void {
    if (count === 0 && this.#numbers) {
      this.#objects = [];
      this.#numbers = undefined;
    }
    const objects = this.#objects;
    while (objects.length > count) {
      const object = objects.pop() as object;
      this.#numbers?.delete(object);
    }
  }
}
