/** Writes any stored value as JSON. */
import { printable } from '../../toolkit/terminal.js';

/** What a store can hold and JSON cannot: errors, maps, sets, bytes, big and odd numbers, and cycles. */
function plain(value: unknown, ancestors: Set<object>): unknown {
  if (typeof value === 'bigint' || value instanceof RegExp) return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  if (value instanceof ArrayBuffer) return { base64: Buffer.from(value).toString('base64') };
  if (value instanceof Uint8Array) return { base64: Buffer.from(value).toString('base64') };
  if (ancestors.has(value)) return '[Circular]';
  ancestors.add(value);
  const converted =
    Symbol.iterator in value
      ? Array.from(value as Iterable<unknown>, (entry) => plain(entry, ancestors))
      : Object.fromEntries(fieldsOf(value).map(([name, field]) => [name, plain(field, ancestors)]));
  ancestors.delete(value);
  return converted;
}

function fieldsOf(value: object): [string, unknown][] {
  if (!(value instanceof Error)) return Object.entries(value);
  const { name, message, stack, cause, errors } = value as AggregateError;
  return [...Object.entries({ name, message, stack, cause, errors }), ...Object.entries(value)];
}

/** JSON with the control characters escaped that `JSON.stringify` leaves in. */
export function formatJson(value: unknown): string {
  return JSON.stringify(plain(value, new Set()), null, 2).split('\n').map(printable).join('\n');
}
