import type { Socket } from 'node:net';
import { deserialize, serialize } from '../../../codec/index.js';
import { MAX_VALUE_BYTES } from '../../limits.js';

/** An app's first frame. The calls and replies that follow are those of `protocol.ts`. */
export const GREETING = 'skua store protocol 1';

const LENGTH_BYTES = 4;
/** A call carries at most one value; a reply may carry a page of them. */
export const MAX_CALL_BYTES = 2 * MAX_VALUE_BYTES;
export const MAX_REPLY_BYTES = 2 ** 31;

/** Sends a value as one frame: its length, then its stored form. */
export function send(socket: Socket, value: unknown): void {
  const body = serialize(value);
  const length = Buffer.allocUnsafe(LENGTH_BYTES);
  length.writeUInt32LE(body.length);
  socket.write(Buffer.concat([length, body]));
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
