/** Warns, once for each pool and kind, of a typed array that is copied where its caller almost surely meant to share it. */
import { Buffer } from 'node:buffer';
import { types } from '../../platform/builtins.js';
import { warn } from './callbacks.js';

/** Only an input this large is looked into, and next to copying it the look costs nothing. */
const LARGE_BYTES = 256 * 1024;
/** Views that cover no more than this share of their buffer drag the rest along. */
const SMALL_SHARE = 1 / 4;
/** The look goes this deep, and passes over a collection with more entries than this. */
const MAX_DEPTH = 3;
const MAX_ENTRIES = 32;
/** A typed array whose first bytes are all zero is taken for an output. */
const SAMPLED_BYTES = 4096;

/** The views and buffers near the top of a value. It runs no getter. */
function binaryParts(value: unknown, depth = 0, found = new Set<object>()): Set<object> {
  if (typeof value !== 'object' || value === null || types.isProxy(value)) return found;
  if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) return found.add(value);
  if (depth === MAX_DEPTH || (Array.isArray(value) && value.length > MAX_ENTRIES)) return found;
  const keys = Object.keys(value);
  if (keys.length > MAX_ENTRIES) return found;
  for (const key of keys) binaryParts(Object.getOwnPropertyDescriptor(value, key)?.value, depth + 1, found);
  return found;
}

const isCopiedView = (part: object): part is ArrayBufferView =>
  ArrayBuffer.isView(part) && part.byteLength > 0 && !types.isSharedArrayBuffer(part.buffer);

function looksBlank({ buffer, byteOffset, byteLength }: ArrayBufferView): boolean {
  return new Uint8Array(buffer, byteOffset, Math.min(byteLength, SAMPLED_BYTES)).every((byte) => byte === 0);
}

export class CopyWarnings {
  private warnedOfView = false;
  private warnedOfRange = false;

  /** For an input that has been encoded to `size` bytes. */
  checkInput(input: unknown, size: number): void {
    if (size >= LARGE_BYTES && !this.warnedOfView) this.checkViews(input);
  }

  /** `forRange` gives no results, so its task must write to shared memory. A copied table beside such memory is only read. */
  checkRange(task: string, input: unknown): void {
    if (this.warnedOfRange) return;
    const parts = [...binaryParts(input)];
    const hasShared = parts.some((part) => types.isSharedArrayBuffer(ArrayBuffer.isView(part) ? part.buffer : part));
    const copied = parts.filter(isCopiedView).find((view) => !hasShared || looksBlank(view));
    if (copied === undefined) return;
    this.warnedOfRange = true;
    warn(
      `The input of forRange("${task}") holds a ${copied.constructor.name} that is not on shared memory. Each worker ` +
        'gets a copy, and what the task writes there is lost. Make the array with sharedArray(Type, lengthOrValues)',
    );
  }

  private checkViews(input: unknown): void {
    const parts = binaryParts(input);
    // A Buffer travels without the rest of its memory.
    const views = [...parts].filter(isCopiedView).filter((view) => !Buffer.isBuffer(view));
    for (const { buffer, constructor: Type } of views) {
      const used = views.reduce((sum, view) => sum + (view.buffer === buffer ? view.byteLength : 0), 0);
      if (parts.has(buffer) || buffer.byteLength < LARGE_BYTES || used > buffer.byteLength * SMALL_SHARE) continue;
      this.warnedOfView = true;
      warn(
        `An input holds a ${Type.name} of ${used} bytes, and the whole buffer of ${buffer.byteLength} bytes behind it is ` +
          'copied with it. Make the large array with sharedArray(Type, lengthOrValues), or send a slice() of it',
      );
      return;
    }
  }
}
