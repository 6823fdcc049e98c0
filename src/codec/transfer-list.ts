// Finds the entry of a transfer list that cannot be moved. Node's own errors name neither the entry nor the remedy.

import { types } from '../platform/builtins.js';
import { Refusal } from './refusal.js';

/** Node 20 lacks this test, and copies such a buffer where later versions refuse it. */
const { isMarkedAsUntransferable } = process.getBuiltinModule('node:worker_threads') as {
  isMarkedAsUntransferable?: (object: unknown) => boolean;
};

const entryAt = (index: number): string => `entry ${index} of its transfer list`;

function isDetached(entry: object): boolean {
  if ((entry as ArrayBuffer | null)?.byteLength !== 0 || !types.isArrayBuffer(entry)) return false;
  try {
    new Uint8Array(entry);
    return false;
  } catch {
    return true;
  }
}

/** This cannot wait for a port to refuse the list, because Node 20 sends a detached buffer as an empty one. */
export function refuseDetached(list: readonly object[], root: string): void {
  const index = list.findIndex(isDetached);
  if (index >= 0) throw new Refusal(`${entryAt(index)} has been transferred already`).toError(root);
}

function faultOf(entry: unknown): string | undefined {
  const isView = ArrayBuffer.isView(entry);
  if (types.isSharedArrayBuffer(isView ? entry.buffer : entry)) {
    return 'is shared memory, which needs no transfer: leave it out';
  }
  if (isView) return `is a view (${entry.constructor.name}): list its .buffer`;
  if (types.isArrayBuffer(entry) && isMarkedAsUntransferable?.(entry)) {
    return 'is memory that Node keeps, such as the pool behind small Buffers: leave it out, and it is copied';
  }
  const isData = Object(entry) !== entry || Array.isArray(entry) || Object.getPrototypeOf(entry) === Object.prototype;
  return isData ? 'is not an ArrayBuffer, a port or a stream' : undefined;
}

/** Why a port has refused a message, if its transfer list shows that. */
export function faultInList(list: readonly object[]): string | undefined {
  for (const [index, entry] of list.entries()) {
    const fault = faultOf(entry);
    if (fault !== undefined) return `${entryAt(index)} ${fault}`;
  }
  return undefined;
}
