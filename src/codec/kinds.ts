// Tells what an object is, as structuredClone would: by its internal slots, whichever realm made it.

import { inspect, types } from 'node:util';
import { describeError } from '../errors.js';
import {
  ARRAY,
  ARRAY_BUFFER,
  BOXED,
  DATE,
  DOUBLE_ARRAY,
  ERROR,
  ERROR_CLASSES,
  EXTERNAL,
  INT_ARRAY,
  KEYED_ARRAY,
  MAP,
  OBJECT,
  REGEXP,
  SET,
  VIEW,
  VIEW_CLASSES,
} from './format.js';
import { isInt } from './output.js';
import { Refusal } from './refusal.js';

/** From this length on, listing an array's keys costs more than asking `inspect` about them. */
const LONG_ARRAY = 64;
const ONLY_NAMED_KEYS = { maxArrayLength: 0, maxStringLength: 0, depth: 0, customInspect: false, getters: false };

/** Built-in classes whose instances stay what they are when a user adds properties to them. */
const OPAQUE = /^(Blob|File|\w*Key(Object)?|Promise|Weak\w+|\w*Generator|Module|EventTarget|(Intl|WebAssembly)\..*)$/;

const plainPrototypes = new WeakSet<object>();

/** The tag for an object that is not an array, a view or a direct instance of `Object`. Throws if there is none. */
export function kindOf(value: object): number {
  if (ArrayBuffer.isView(value)) return VIEW;
  if (value instanceof Error) return ERROR;
  const name = Object.prototype.toString.call(value).slice(8, -1);
  if (name !== 'Object') {
    if (types.isDate(value)) return DATE;
    if (types.isMap(value)) return MAP;
    if (types.isSet(value)) return SET;
    if (types.isArrayBuffer(value)) return ARRAY_BUFFER;
    if (types.isSharedArrayBuffer(value)) return EXTERNAL;
    if (types.isRegExp(value)) return REGEXP;
    if (types.isNativeError(value)) return ERROR;
    if (types.isBoxedPrimitive(value)) return BOXED;
    if (OPAQUE.test(name)) return probe(value, name);
  }
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || plainPrototypes.has(prototype) || Object.keys(value).length > 0) return OBJECT;
  const kind = probe(value, name);
  if (kind === OBJECT && name === 'Object') plainPrototypes.add(prototype);
  return kind;
}

/** Node has no test for a host object but to clone it. Such objects have no keys, so this runs no getters. */
function probe(value: object, name: string): number {
  try {
    return Object.getPrototypeOf(structuredClone(value))?.constructor === Object ? OBJECT : EXTERNAL;
  } catch (cause) {
    const className = value.constructor?.name || name;
    const hint = /transfer/i.test(describeError(cause)) ? ' that is not in the transfer list' : '';
    throw new Refusal(`it is an instance of ${className}${hint}`, false, { cause });
  }
}

/** The tag for an array. */
export function arrayKind(array: unknown[]): number {
  const length = array.length;
  if (length < LONG_ARRAY) {
    const keys = Object.keys(array);
    return keys.length === length && (length === 0 || keys[length - 1] === `${length - 1}`) ? ARRAY : KEYED_ARRAY;
  }
  // Only `inspect` can list named keys without making a string of every index. Any other answer takes the exact path.
  if (inspect(array, ONLY_NAMED_KEYS) !== `[ ... ${length} more items ]`) return KEYED_ARRAY;
  let kind = INT_ARRAY;
  let i = 0;
  for (; i < length; i++) {
    const element = array[i];
    if (typeof element !== 'number') break;
    if (!isInt(element)) kind = DOUBLE_ARRAY;
  }
  if (i === length) return kind;
  for (; i < length; i++) if (!(i in array)) return KEYED_ARRAY;
  return ARRAY;
}

const typedArrayName = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Int8Array.prototype), Symbol.toStringTag)
  ?.get as (this: ArrayBufferView) => string | undefined;

/** An index into VIEW_CLASSES. */
export function viewClassOf(view: ArrayBufferView): number {
  return Buffer.isBuffer(view) ? 0 : VIEW_CLASSES.indexOf(typedArrayName.call(view) ?? 'DataView');
}

/** The index in ERROR_CLASSES of the nearest class that the other side has too. */
export function errorClassOf(error: object): number {
  for (let prototype = Object.getPrototypeOf(error); prototype; prototype = Object.getPrototypeOf(prototype)) {
    const index = ERROR_CLASSES.indexOf(prototype.constructor?.name);
    if (index >= 0) return index;
  }
  return 0;
}

/** The primitive in a wrapper object, whatever its own `valueOf` says. */
export function unbox(value: object): unknown {
  if (types.isNumberObject(value)) return Number.prototype.valueOf.call(value);
  if (types.isStringObject(value)) return String.prototype.valueOf.call(value);
  if (types.isBooleanObject(value)) return Boolean.prototype.valueOf.call(value);
  return types.isBigIntObject(value) ? BigInt.prototype.valueOf.call(value) : Symbol.prototype.valueOf.call(value);
}
