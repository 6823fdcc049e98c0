import { MAX_OBJECTS } from './format.js';
import { Refusal } from './refusal.js';

/** Up to here a scan beats a Map. */
const FEW_OBJECTS = 16;

/** Numbers the objects of one value in the order in which they are met, as the decoder will. */
export class Identities {
  readonly #objects: object[] = [];
  #numbers: Map<object, number> | undefined;

  get count(): number {
    return this.#objects.length;
  }

  /** The number of an object that was added before, or -1. */
  find(object: object): number {
    if (this.#numbers) return this.#numbers.get(object) ?? -1;
    const objects = this.#objects;
    for (let i = 0; i < objects.length; i++) if (objects[i] === object) return i;
    return -1;
  }

  add(object: object): void {
    const count = this.#objects.push(object);
    if (count <= FEW_OBJECTS) return;
    if (count > MAX_OBJECTS) throw new Refusal(`the value holds more than ${MAX_OBJECTS} objects`, true);
    this.#numbers ??= new Map(this.#objects.map((known, number) => [known, number]));
    this.#numbers.set(object, count - 1);
  }

  /** Forgets all but the first `count` objects. */
  truncate(count: number): void {
    for (const object of this.#objects.splice(count)) this.#numbers?.delete(object);
  }
}
