// A run's id is its row number in base 36, padded so that ids sort, and then its store's tag. The row number is the time
// in 1/1024 ms, or more than the last, so that the main thread can name a run before the store's thread has seen it.
// The app's numbers are even. Those of clients' runs are odd, and the store's thread makes them.

import type { Role } from './lock.js';

const DIGITS = 11;
const LOW_DIGITS = 5;
const LOW_RANGE = 36 ** LOW_DIGITS;
const ROW_NUMBER = /^[0-9a-z]{11}/;

/** No run has this row number. */
export const NO_ROW = -1;

export function nextRowNumber(last: number, now: number, role: Role): number {
  const least = Math.max(last + 1, Math.floor(now) * 1024);
  return least + ((least + (role === 'app' ? 0 : 1)) % 2);
}

export function idOf(row: number, tag: string): string {
  // In two small integers, which print several times faster than one double.
  const high = Math.floor(row / LOW_RANGE) | 0;
  const low = (row - high * LOW_RANGE) | 0;
  return high.toString(36).padStart(DIGITS - LOW_DIGITS, '0') + low.toString(36).padStart(LOW_DIGITS, '0') + tag;
}

/** `NO_ROW` for a string that is not an id of this store. */
export function rowOf(id: string, tag: string): number {
  if (id.length !== DIGITS + tag.length || !id.endsWith(tag) || !ROW_NUMBER.test(id)) return NO_ROW;
  const row = Number.parseInt(id.slice(0, DIGITS), 36);
  return Number.isSafeInteger(row) ? row : NO_ROW;
}
