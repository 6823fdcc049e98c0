// The frames on the socket between an app and a client.

import type { Socket } from 'node:net';
import { deserialize, serialize } from '../../../codec/index.js';
import { MAX_VALUE_BYTES } from '../../limits.js';

/** An app's first frame. After it a client sends each `Call`, and the app sends `FromThread`s. */
export const GREETING = 'skua store protocol 2';

const LENGTH_BYTES = 4;
/** Four values of the largest size, as when an event goes to four subscribers. */
export const MAX_CALL_BYTES = 4 * MAX_VALUE_BYTES + 2 ** 20;
export const MAX_REPLY_BYTES = 2 ** 31;

/** A value as one frame: its length, then its stored form. */
export function frameOf(value: unknown, maxBytes: number): Buffer {
  const body = serialize(value);
  if (LENGTH_BYTES + body.length > maxBytes) {
    throw new RangeError(`one call between processes carries at most ${maxBytes / 2 ** 20} MiB`);
  }
  const length = Buffer.allocUnsafe(LENGTH_BYTES);
  length.writeUInt32LE(body.length);
  return Buffer.concat([length, body]);
}

/** Passes on each frame's value, and hangs up on anything that is not a frame or that `onValue` throws at. */
export function receive(socket: Socket, maxBytes: number, onValue: (value: unknown) => void): void {
  let chunks: Buffer[] = [];
  let buffered = 0;
  let needed = LENGTH_BYTES;
  socket.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    buffered += chunk.length;
    if (buffered < needed) return;
    let rest = Buffer.concat(chunks);
    try {
      for (;;) {
        needed = LENGTH_BYTES + (rest.length < LENGTH_BYTES ? 0 : rest.readUInt32LE());
        if (needed > maxBytes) throw new RangeError('Not a frame');
        if (rest.length < needed) break;
        onValue(deserialize(rest.subarray(LENGTH_BYTES, needed)));
        rest = rest.subarray(needed);
      }
    } catch {
      socket.destroy();
    }
    chunks = [rest];
    buffered = rest.length;
  });
}
