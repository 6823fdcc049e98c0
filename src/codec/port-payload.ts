// Packs an encoded value for a message port, which carries what is too large for shared memory or cannot be bytes.

import { describeError, SkuaError } from '../api/errors.js';
import { padded } from '../protocol/memory/layout.js';
import { type Decoder, type Encoder, Region } from './index.js';
import { faultInList } from './transfer-list.js';

/** An encoded value on its way through a message port, with whatever in it could not become bytes. */
export interface PortPayload {
  bytes: ArrayBuffer;
  externals: unknown[] | undefined;
  /** Those of the externals that only this payload holds, which are transferred as its bytes are. */
  copies?: readonly ArrayBuffer[];
}

const NO_BYTES = new Region(new ArrayBuffer(0));

/** Private memory for `size` encoded bytes, not cleared. */
export function allocate(size: number): Region {
  return new Region(Buffer.allocUnsafeSlow(padded(size)).buffer);
}

/** Empties an encoder into a payload. */
export function pack(encoder: Encoder): PortPayload {
  const region = allocate(encoder.size);
  const { externals, copies } = encoder;
  encoder.writeTo(region, 0);
  encoder.reset();
  const bytes = region.buffer as ArrayBuffer;
  return copies.length > 0 ? { bytes, externals, copies } : { bytes, externals };
}

export function unpack(decoder: Decoder, { bytes, externals }: PortPayload): unknown {
  const value = decoder.decode(new Region(bytes), 0, externals);
  releaseBuffer(decoder);
  return value;
}

/** A decoder keeps what it last read alive, which matters if that was a large payload or shared memory. */
export function releaseBuffer(decoder: Decoder): void {
  decoder.open(NO_BYTES, 0);
}

/** The error for externals that were sent, and that the port at the other end could not rebuild. */
export function lostByPort(what: string): SkuaError {
  return new SkuaError('SKUA_UNCLONEABLE', `The ${what} holds an object that the other thread could not receive`);
}

/** The error for externals that Node's own cloning refused. `moved` is the transfer list that the user gave. */
export function refusedByPort(what: string, cause: unknown, moved: readonly object[] = []): SkuaError {
  const reason = faultInList(moved) ?? describeError(cause);
  return new SkuaError('SKUA_UNCLONEABLE', `The ${what} cannot be sent: ${reason}`, { cause });
}
