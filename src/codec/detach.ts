// Small buffers in a transfer list travel as copies through shared memory, which needs no message and no wake-up.
// Their owner then loses them here, as a real transfer would have it.

import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { structuredClone } from '../platform/globals.js';
import { RUNTIME } from '../platform/runtime.js';

let closedPort: MessagePort | undefined;

/** Whether a transfer list holds nothing but ArrayBuffers with at most `maxBytes` between them. */
export function isSmallTransfer(list: readonly object[], maxBytes: number): list is readonly ArrayBuffer[] {
  let bytes = 0;
  for (const object of list) {
    // An empty buffer may be a detached one, which the port's route refuses.
    if (!(object instanceof ArrayBuffer) || object.byteLength === 0) return false;
    bytes += object.byteLength;
  }
  return bytes <= maxBytes;
}

/** Posting to a closed port detaches a buffer on every supported Node, and frees its memory at once. */
export function detach(buffers: readonly ArrayBuffer[]): void {
  if (closedPort === undefined) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  for (const buffer of buffers) {
    try {
      // Deno's closed ports ignore what they are given.
      if (RUNTIME === 'deno') structuredClone(undefined, { transfer: [buffer] });
      else closedPort.postMessage(undefined, [buffer]);
    } catch {
      // It is listed twice, or Node lets nobody have it, as with the pool of small Buffers. The copy has gone anyway.
    }
  }
}
