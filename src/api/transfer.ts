/** Defines `transfer`, which marks the parts of a result that are moved, and reads that mark. */
import { SkuaError } from './errors.js';
import type { Transfer } from './task-types.js';

/** Registered, because a task module may import another copy of the package than the one that runs it. */
const TRANSFER_LIST = Symbol.for('skua.transfer');

interface Marked extends Transfer<unknown> {
  [TRANSFER_LIST]: readonly object[];
}

/** Marks a task's result so that the objects in `list` are moved to the caller instead of copied. */
export function transfer<Value>(value: Value, list: readonly object[]): Transfer<Value> {
  if (!Array.isArray(list)) {
    throw new SkuaError('SKUA_INVALID_OPTION', 'transfer(value, list) needs an array of the objects to move');
  }
  return { '~transfer': value, [TRANSFER_LIST]: list } as Transfer<Value>;
}

/** What a result asks to have moved, if `transfer` marked it. */
export function transferListOf(result: unknown): readonly object[] | undefined {
  return typeof result === 'object' && result !== null ? (result as Marked)[TRANSFER_LIST] : undefined;
}

/** A result without its mark. */
export function unmarked(result: unknown): unknown {
  return transferListOf(result) === undefined ? result : (result as Marked)['~transfer'];
}
