// Writes and reads values in the format that durable stores keep, which every later release must read:
//
//   byte 0      the version, 1
//   bytes 1-7   the start of the SHA-256 of the rest
//   the rest    one value as format.ts describes it, without shapes or externals

import { hash } from 'node:crypto';
import { describeError, SkuaError } from '../api/errors.js';
import { Decoder } from './decoder.js';
import { Encoder, encodeFailure } from './encoder.js';
import { Region } from './region.js';

const VERSION = 1;
const HEADER_BYTES = 8;

/** The checksum with a character for each byte, because a digest as text costs a fraction of one as a Buffer. */
function checksum(stored: Uint8Array): string {
  return hash('sha256', stored.subarray(HEADER_BYTES), 'binary').slice(0, HEADER_BYTES - 1);
}

let idleEncoder: Encoder | undefined;

function store(encode: (encoder: Encoder) => number): Buffer {
  // A getter may serialize something of its own.
  if (!idleEncoder || idleEncoder.busy) idleEncoder = new Encoder(undefined, 'value', false);
  const encoder = idleEncoder;
  const size = encode(encoder);
  const stored = Buffer.allocUnsafe(HEADER_BYTES + size);
  encoder.writeTo(new Region(stored.buffer, stored.byteOffset, stored.length), HEADER_BYTES);
  stored[0] = VERSION;
  stored.write(checksum(stored), 1, 'latin1');
  return stored;
}

/** A value as bytes that stand alone. Refuses what lives only in this process, such as shared memory or a port. */
export function serialize(value: unknown): Buffer {
  return store((encoder) => encoder.encode(value));
}

/** Like `serialize`, for a thrown value: it leaves out what cannot be stored, and never throws. */
export function serializeFailure(thrown: unknown): Buffer {
  return store((encoder) => encodeFailure(encoder, thrown));
}

function unreadable(reason: string, details?: { cause: unknown }): SkuaError {
  return new SkuaError('SKUA_UNREADABLE', `The stored value cannot be read: ${reason}`, details);
}

/** The value that `serialize` or `serializeFailure` stored. Throws `SKUA_UNREADABLE` for any other bytes. */
export function deserialize(bytes: Uint8Array): unknown {
  if (bytes[0] > VERSION) {
    throw unreadable(`it has format version ${bytes[0]}, and this release of skua reads up to version ${VERSION}`);
  }
  if (bytes[0] !== VERSION || checksum(bytes) !== String.fromCharCode(...bytes.subarray(1, HEADER_BYTES))) {
    throw unreadable('its bytes are damaged or cut short');
  }
  try {
    return new Decoder().decode(new Region(bytes.buffer, bytes.byteOffset, bytes.byteLength), HEADER_BYTES);
  } catch (cause) {
    throw unreadable(describeError(cause), { cause });
  }
}
