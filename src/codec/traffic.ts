/** Weighs the messages that a task can post without end, in the units of its thread's send window. */
import type { ToCoordinator } from './port-messages.js';

const UNIT_BYTES = 4096;
/** A report is decoded and given to a listener, which costs more than writing a line does. */
const PROGRESS_UNITS = 4;

/** It is 0 for any other message, since there are only so many of those for each accepted item. */
export function unitsOf(message: ToCoordinator): number {
  if (message.type === 'output') return 1 + Math.floor(message.chunk.length / UNIT_BYTES);
  return message.type === 'progress' ? PROGRESS_UNITS + Math.floor(message.payload.bytes.byteLength / UNIT_BYTES) : 0;
}
