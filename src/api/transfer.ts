/** Defines `transfer`, which marks the parts of a result that are moved, and reads that mark. */
import { SkuaError } from './errors.js';
import type { Transfer } from './task-types.js';
import { UNSENDABLE } from './unsendable.js';

/** Registered, because a task module may import another copy of the package than the one that runs it. */
const TRANSFER_LIST = Symbol.for('skua.transfer');

class Marked<Value = unknown> implements Transfer<Value> {
  readonly '~transfer': Value;
  readonly [TRANSFER_LIST]: readonly object[];

  constructor(value: Value, list: readonly object[]) {
    this['~transfer'] = value;
    this[TRANSFER_LIST] = list;
  }

  get [Symbol.toStringTag](): string {
    return 'Transfer';
  }

  /** A mark in its right place is taken off before the value is encoded. */
  get [UNSENDABLE](): string {
    return 'transfer() must wrap a whole result, as in transfer({ bytes }, [bytes.buffer]). To move an input, use the option transfer';
  }
}

/** Marks a task's result so that the objects in `list` are moved to the caller instead of copied. */
export function transfer<Value>(value: Value, list: readonly object[]): Transfer<Value> {
  if (!Array.isArray(list)) {
    throw new SkuaError('SKUA_INVALID_OPTION', 'transfer(value, list) needs an array of the objects to move');
  }
  return new Marked(value, list);
}

/** What a result asks to have moved, if `transfer` marked it. */
export function transferListOf(result: unknown): readonly object[] | undefined {
  return typeof result === 'object' && result !== null ? (result as Marked)[TRANSFER_LIST] : undefined;
}

/** A result without its mark. */
export function unmarked(result: unknown): unknown {
  return transferListOf(result) === undefined ? result : (result as Marked)['~transfer'];
}
