// Tells what an object is, as structuredClone would: by its internal slots, whichever realm made it.

import { Buffer } from 'node:buffer';
import { describeError } from '../api/errors.js';
import { UNSENDABLE } from '../api/unsendable.js';
import { inspect, types } from '../platform/builtins.js';
import { CLONED_OBJECT_PROTOTYPE, structuredClone } from '../platform/globals.js';
import { ERROR_CLASSES, VIEW_CLASSES } from './classes.js';
import {
  ARRAY,
  ARRAY_BUFFER,
  BOXED,
  DATE,
  DOUBLE_ARRAY,
  ERROR,
  EXTERNAL,
  HANDLE,
  LONG_COUNT,
  MAP,
  OBJECT,
  REGEXP,
  SET,
  TEXT_ARRAY,
  TEXTS_JOINED,
  VIEW,
} from './format.js';
import { isInt } from './output.js';
import { Refusal } from './refusal.js';
import { LONG_ARRAY, SHORT_ARRAY } from './tuning.js';

const ONLY_NAMED_KEYS = { maxArrayLength: 0, maxStringLength: 0, depth: 0, customInspect: false, getters: false };

/** Built-in classes whose instances stay what they are when a user adds properties to them. */
const OPAQUE = /^(Blob|File|\w*Key(Object)?|Promise|Weak\w+|\w*Generator|Module|EventTarget|(Intl|WebAssembly)\..*)$/;

/** The properties that an error may inherit from its class. They are copied, because the class does not travel. */
const INHERITED_ERROR_KEYS = ['name', 'message', 'code', 'stack', 'cause'];

const INDEX_KEYS = Array.from({ length: SHORT_ARRAY }, (_, index) => String(index));

const listOf = (...elements: unknown[]): unknown[] => elements;

const plainPrototypes = new WeakSet<object>();

/** Whether an object shows no sign of being a built-in one. If it also has keys, it is copied as a plain object. */
export function isOrdinary(value: object): boolean {
  return (
    !ArrayBuffer.isView(value) &&
    Object.prototype.toString.call(value) === '[object Object]' &&
    !(value instanceof Error)
  );
}

/** The tag for an object that is not an array or a direct instance of `Object`. Throws if there is none. */
export function kindOf(value: object): number {
  if (ArrayBuffer.isView(value)) return VIEW;
  if (value instanceof Error) return ERROR;
  // Each of Node's tests is a native call, which these two spare the buffer of every view.
  if (value instanceof ArrayBuffer && types.isArrayBuffer(value)) return ARRAY_BUFFER;
  if (value instanceof SharedArrayBuffer && types.isSharedArrayBuffer(value)) return HANDLE;
  if (types.isDate(value)) return DATE;
  const name = Object.prototype.toString.call(value).slice(8, -1);
  if (name !== 'Object') {
    if (types.isMap(value)) return MAP;
    if (types.isSet(value)) return SET;
    if (types.isArrayBuffer(value)) return ARRAY_BUFFER;
    if (types.isSharedArrayBuffer(value)) return HANDLE;
    if (types.isRegExp(value)) return REGEXP;
    if (types.isNativeError(value)) return ERROR;
    if (types.isBoxedPrimitive(value)) return BOXED;
    if (OPAQUE.test(name)) return probe(value, name);
    if (UNSENDABLE in value) throw new Refusal(String(value[UNSENDABLE]));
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
    return Object.getPrototypeOf(structuredClone(value)) === CLONED_OBJECT_PROTOTYPE ? OBJECT : EXTERNAL;
  } catch (cause) {
    // A port's tag is EventTarget, and an iterator has no constructor of its own.
    const className = name === 'Object' || name === 'EventTarget' ? value.constructor?.name : name;
    let hint = /transfer/i.test(describeError(cause)) ? ' that is not in the transfer list' : '';
    if (name.endsWith('Generator')) hint = ' (read the values of a generator task with pool.iterate)';
    throw new Refusal(`it is an instance of ${className}${hint}`, false, { cause });
  }
}

/**
 * A copy of the elements of an array that has nothing else and no holes. For any other array, undefined. No loop here
 * indexes the user's own array: once it had met arrays of objects, V8 would box the numbers of each one that it reads.
 */
export function elementsOf(array: unknown[]): unknown[] | undefined {
  const length = array.length;
  if (length <= SHORT_ARRAY) {
    const keys = Object.keys(array);
    // Indices come first among the keys, so if the last is the last index, all the others are indices too.
    if (keys.length !== length) return undefined;
    if (length === 0) return keys;
    return keys[length - 1] === INDEX_KEYS[length - 1] ? Reflect.apply(listOf, undefined, array) : undefined;
  }
  if (Array.prototype.includes.call(array, undefined)) {
    for (let i = 0; i < length; i++) if (!Object.hasOwn(array, i)) return undefined;
  }
  // Of all that JavaScript offers, only `inspect` lists named properties without a step for each element.
  if (length >= LONG_ARRAY) {
    return inspect(array, ONLY_NAMED_KEYS) === `[ ... ${length} more items ]` ? array.slice() : undefined;
  }
  const elements = Object.values(array);
  return elements.length === length ? elements : undefined;
}

/**
 * The tag for the elements of an array. Many numbers with fractions are packed, and so are many short strings where
 * text blocks do not join them already.
 */
export function arrayKindOf(elements: unknown[], hasTextBlocks: boolean): number {
  const length = elements.length;
  if (length < TEXTS_JOINED) return ARRAY;
  if (typeof elements.at(0) !== 'number') {
    if (hasTextBlocks) return ARRAY;
    return elements.every((text) => typeof text === 'string' && text.length <= LONG_COUNT) ? TEXT_ARRAY : ARRAY;
  }
  if (length < LONG_ARRAY) return ARRAY;
  let kind = ARRAY;
  for (let i = 0; i < length; i++) {
    const element = elements[i];
    if (typeof element !== 'number') return ARRAY;
    if (!isInt(element)) kind = DOUBLE_ARRAY;
  }
  return kind;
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

/** The keys of an error that are not enumerable, with those that it has from a subclass of `className`. */
export function hiddenKeysOf(error: object, className: string): string[] {
  const keys = new Set(Object.getOwnPropertyNames(error));
  for (const key of INHERITED_ERROR_KEYS) {
    let owner = error;
    while (owner && !Object.hasOwn(owner, key)) owner = Object.getPrototypeOf(owner);
    if (owner && !(Object.hasOwn(owner, 'constructor') && [className, 'Error'].includes(owner.constructor?.name))) {
      keys.add(key);
    }
  }
  for (const key of Object.keys(error)) keys.delete(key);
  return [...keys];
}

/** The primitive in a wrapper object, whatever its own `valueOf` says. */
export function unbox(value: object): unknown {
  const wrapper = [Number, String, Boolean, BigInt].find(({ name }) =>
    types[`is${name}Object` as 'isNumberObject'](value),
  );
  return ((wrapper ?? Symbol).prototype.valueOf as () => unknown).call(value);
}
