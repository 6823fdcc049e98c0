/** Weighs the messages that a task can post without end, in the units of its thread's send window. */
import { Blob } from 'node:buffer';
import { types } from '../platform/builtins.js';
import type { ToCoordinator } from './port-messages.js';

const UNIT_BYTES = 4096;
/** A report is decoded and given to a listener, which costs more than writing a line does. */
const PROGRESS_UNITS = 4;

/** What a task posts on `parentPort` goes to a listener too. Only Node knows its size. */
export const PARENT_MESSAGE_UNITS = PROGRESS_UNITS;

/** It is 0 for any other message, since there are only so many of those for each accepted item. */
export function unitsOf(message: ToCoordinator): number {
  if (message.type === 'output') return 1 + Math.floor(message.chunk.length / UNIT_BYTES);
  if (message.type !== 'progress') return 0;
  const { bytes, externals = [] } = message.payload;
  let size = bytes.byteLength;
  for (const external of externals) {
    if (external instanceof Blob) size += external.size;
    else if (types.isArrayBuffer(external)) size += external.byteLength;
  }
  return PROGRESS_UNITS + Math.floor(size / UNIT_BYTES);
}
