/** Saves and restores an actor's private state, so that the search can return to it. */

type Fields = Record<string | number, unknown>;

/** The private state of an actor, the protocol's own objects included, between two turns. */
export class Snapshot {
  private readonly objects: object[];
  private readonly values: unknown[];

  constructor(objects: object[], values: unknown[]) {
    this.objects = objects;
    this.values = values;
  }

  /** Writes the state back into the very objects that it came from, so that references to them stay good. */
  restore(): void {
    const { values } = this;
    let at = 0;
    for (const object of this.objects) {
      const keys = values[at++] as string[] | number;
      if (typeof keys !== 'number') {
        for (const key of keys) (object as Fields)[key] = values[at++];
        continue;
      }
      const array = object as unknown[];
      if (array.length !== keys) array.length = keys;
      for (let index = 0; index < keys; index++) array[index] = values[at++];
    }
  }
}

const keysOfObject = new WeakMap<object, string[]>();

function keysOf(object: object): string[] {
  let keys = keysOfObject.get(object);
  if (!keys) {
    if (object instanceof Map || object instanceof Set) throw new Error('An actor cannot keep a Map or a Set');
    keys = Object.keys(object);
    keysOfObject.set(object, keys);
  }
  return keys;
}

/** Records all that `root` reaches. Equal states have equal keys, whichever objects hold them. */
export function capture(root: object, isConstant: (object: object) => boolean): [key: string, snapshot: Snapshot] {
  const objects = [root];
  const numbers = new Map([[root, 0]]);
  const values: unknown[] = [];
  const key: unknown[] = [];
  const record = (value: unknown): void => {
    values.push(value);
    if (typeof value === 'function') return;
    if (typeof value !== 'object' || value === null) {
      key.push(value);
      return;
    }
    if (isConstant(value)) return;
    let number = numbers.get(value);
    if (number === undefined) {
      number = objects.push(value) - 1;
      numbers.set(value, number);
    }
    key.push('#', number);
  };
  for (const object of objects) {
    if (Array.isArray(object) || ArrayBuffer.isView(object)) {
      const array = object as unknown[];
      values.push(array.length);
      for (let index = 0; index < array.length; index++) record(array[index]);
    } else {
      const keys = keysOf(object);
      values.push(keys);
      for (const name of keys) record((object as Fields)[name]);
    }
    key.push(';');
  }
  return [key.join(), new Snapshot(objects, values)];
}
