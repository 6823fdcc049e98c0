/** Makes inputs and results that carry a number, and whose every byte follows from it. */
import type { Payload } from '../scenario.js';
import type { Job } from './record.js';

export interface Parcel {
  id: number;
  text: string;
  bytes?: Uint8Array;
  settings?: { mark: string };
}

export type Value = number | Parcel;

function textOf(id: number, payload: Payload): string {
  return `<${id}>`.repeat(payload === 'large' ? 400 : 1 + (id % 16));
}

/** The pool copies a smaller buffer and detaches it, where it sends this one by port. */
const LARGE_TRANSFER_BYTES = 2 ** 17 + 8;
const BYTES: Partial<Record<Payload, number>> = { view: 24, transfer: 24, largeTransfer: LARGE_TRANSFER_BYTES };

export function isTransfer(payload: Payload): boolean {
  return payload === 'transfer' || payload === 'largeTransfer';
}

export function buffersOf(value: Value): ArrayBuffer[] {
  return [(value as Parcel).bytes?.buffer as ArrayBuffer];
}

/** An object for `pool.share`. */
export function newSettings(): { mark: string } {
  return { mark: 'as it was' };
}

export function makeValue(id: number, payload: Payload, settings = newSettings()): Value {
  if (payload === 'number') return id;
  const text = textOf(id, payload);
  const size = BYTES[payload];
  if (size === undefined) return payload === 'shared' ? { id, text, settings } : { id, text };
  const bytes = new Uint8Array(payload === 'view' ? new SharedArrayBuffer(size) : new ArrayBuffer(size));
  return { id, text, bytes: bytes.fill(id, size - 24) };
}

/** The number that a value carries, or -1 if it is not whole. */
export function idOf(value: unknown, payload: Payload): number {
  if (payload === 'number') return typeof value === 'number' ? value : -1;
  const { id = -1, text, bytes, settings } = (value ?? {}) as Partial<Parcel>;
  const hasBytes = bytes?.length === BYTES[payload] && (bytes === undefined || bytes.at(-1) === id % 256);
  const isView = bytes?.buffer instanceof SharedArrayBuffer;
  const hasSettings = payload !== 'shared' || settings?.mark === newSettings().mark;
  return text === textOf(id, payload) && hasBytes && hasSettings && isView === (payload === 'view') ? id : -1;
}

/** Changes a value, as a caller may once its call has returned, and a task at any time. */
export function spoil(value: unknown): void {
  if (typeof value === 'object') Object.assign(value as Parcel, { text: 'spoiled' });
}

export function isInputOf(job: Job, value: unknown): boolean {
  return idOf(value, job.call.plan.input) === job.id;
}
