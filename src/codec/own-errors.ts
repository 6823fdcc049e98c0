// Lets errors keep the classes that a pool's `errorClasses` names. A class travels as its place in that list, which both
// sides know, so this is no part of the stored format.

/** Gives the prototype for the class at a place in the list. `builtIn` is that of the error's nearest built-in class. */
export type OwnPrototype = (index: number, builtIn: object) => object;

/** The place of the error's nearest class whose name is in the list, or -1. */
export function ownClassOf(error: object, names: readonly string[]): number {
  if (names.length === 0) return -1;
  for (let prototype = Object.getPrototypeOf(error); prototype; prototype = Object.getPrototypeOf(prototype)) {
    const index = names.indexOf(prototype.constructor?.name);
    if (index >= 0) return index;
  }
  return -1;
}

/** For a worker, which has the names and not the classes: an error that it passes on keeps the name of its class. */
export function standIns(names: readonly string[]): OwnPrototype {
  return (index, builtIn) => {
    const value = Object.defineProperty(class {}, 'name', { value: names[index] });
    return Object.create(builtIn, { constructor: { value, writable: true, configurable: true } });
  };
}
