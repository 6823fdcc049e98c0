import { type Decoder, type Encoder, Region } from './codec/index.js';
import { describeError, SkuaError } from './errors.js';
import { padded } from './protocol/layout.js';

/** An encoded value on its way through a message port, with whatever in it could not become bytes. */
export interface Parcel {
  bytes: ArrayBuffer;
  externals: unknown[] | undefined;
}

const NO_BYTES = new Region(new ArrayBuffer(0));

/** Private memory for `size` encoded bytes, not cleared. */
export function allocate(size: number): Region {
  return new Region(Buffer.allocUnsafeSlow(padded(size)).buffer);
}

/** Empties an encoder into a parcel. */
export function pack(encoder: Encoder): Parcel {
  const region = allocate(encoder.size);
  const { externals } = encoder;
  encoder.writeTo(region, 0);
  encoder.reset();
  return { bytes: region.buffer as ArrayBuffer, externals };
}

export function unpack(decoder: Decoder, { bytes, externals }: Parcel): unknown {
  const value = decoder.decode(new Region(bytes), 0, externals);
  letGo(decoder);
  return value;
}

/** A decoder keeps what it last read alive, which matters if that was a large parcel or shared memory. */
export function letGo(decoder: Decoder): void {
  decoder.open(NO_BYTES, 0);
}

/** The error for externals that Node's own cloning refused. */
export function refusedByPort(what: string, cause: unknown): SkuaError {
  return new SkuaError('SKUA_UNCLONEABLE', `The ${what} cannot be sent: ${describeError(cause)}`, { cause });
}
