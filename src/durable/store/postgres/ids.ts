// Makes the ids of runs and messages.
import { randomUUID } from 'node:crypto';

const MAX_SEQUENCE = 0xfff;
let lastMs = 0;
let sequence = 0;
let prefix = '';

/**
 * A UUID of version 7 with a counter (RFC 9562, section 6.2): unique across machines, and above every earlier one from
 * this thread even if the clock steps back. Neighbours in time are neighbours in an index.
 */
export function newId(): string {
  const now = Date.now();
  if (now > lastMs || ++sequence > MAX_SEQUENCE) {
    lastMs = Math.max(now, lastMs + 1);
    sequence = 0;
    const time = lastMs.toString(16).padStart(12, '0');
    prefix = `${time.slice(0, 8)}-${time.slice(8)}-`;
  }
  return `${prefix}${(0x7000 + sequence).toString(16)}${randomUUID().slice(18)}`;
}
