/** Prints users' values and errors as text of a bounded length. */
import { inspect, types } from 'node:util';
import { describeError } from '../api/errors.js';
import { shorten } from './text.js';

const MAX_LINE = 200;
const MAX_VALUE = 10_000;

/** An error's name, message and code, or any other value, in at most 200 characters. */
export function valueInBrief(value: unknown): string {
  if (!(value instanceof Error || types.isNativeError(value))) {
    const limits = { depth: 2, maxArrayLength: 10, maxStringLength: MAX_LINE };
    return shorten(inspect(value, { ...limits, breakLength: Infinity, compact: true }), MAX_LINE);
  }
  const { name, code } = value as NodeJS.ErrnoException;
  return shorten(`${typeof code === 'string' ? code : describeError(name)}: ${describeError(value)}`, MAX_LINE);
}

/** A value as Node prints it, an error with its stack and causes, in at most 10,000 characters. */
export function valueInFull(value: unknown): string {
  return shorten(inspect(value, { depth: 6, maxStringLength: MAX_VALUE, breakLength: 100 }), MAX_VALUE);
}
