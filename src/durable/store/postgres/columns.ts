// A batch of rows goes to the server as one array for each column, which `unnest` turns back into rows. The driver sends
// a Buffer in PostgreSQL's binary format, so neither side escapes or parses text, and bytes do not double into hex.
import { SkuaError } from '../../../api/errors.js';

type Nullable<T> = T | null | undefined;

interface ElementType<T> {
  oid: number;
  size(value: T): number;
  write(target: Buffer, value: T, at: number): unknown;
}

/** Dimensions, a has-nulls flag, the element type, the length and the lower bound: `array_recv` in PostgreSQL. */
const HEADER_BYTES = 20;
/** The server hangs up on a message of 1 GiB, which would pass for an outage and be repeated for ever. */
const MAX_COLUMN_BYTES = 500 * 2 ** 20;
const LENGTH_BYTES = 4;
const NULL_LENGTH = -1;

function arrayOf<T>({ oid, size, write }: ElementType<T>): (values: readonly Nullable<T>[]) => Buffer {
  return (values) => {
    const sizes = values.map((value) => (value == null ? NULL_LENGTH : size(value)));
    const total = sizes.reduce((sum, bytes) => sum + LENGTH_BYTES + Math.max(bytes, 0), HEADER_BYTES);
    if (total > MAX_COLUMN_BYTES) {
      throw new SkuaError(
        'SKUA_STORE_FAILED',
        `One write to PostgreSQL cannot hold more than ${MAX_COLUMN_BYTES / 2 ** 20} MiB of values`,
      );
    }
    const target = Buffer.allocUnsafe(total);
    let at = 0;
    for (const word of [1, Number(sizes.includes(NULL_LENGTH)), oid, values.length, 1])
      at = target.writeInt32BE(word, at);
    values.forEach((value, index) => {
      at = target.writeInt32BE(sizes[index], at);
      if (value == null) return;
      write(target, value, at);
      at += sizes[index];
    });
    return target;
  };
}

/** A parameter of type `text[]`. */
export const texts = arrayOf<string>({
  oid: 25,
  size: (value) => Buffer.byteLength(value),
  write: (target, value, at) => target.write(value, at),
});

/** A parameter of type `bytea[]`. */
export const blobs = arrayOf<Uint8Array>({
  oid: 17,
  size: (value) => value.byteLength,
  write: (target, value, at) => target.set(value, at),
});

/** A parameter of type `float8[]`, which holds any of JavaScript's numbers. */
export const numbers = arrayOf<number>({
  oid: 701,
  size: () => 8,
  write: (target, value, at) => target.writeDoubleBE(value, at),
});

/** A parameter of type `bool[]`. */
export const flags = arrayOf<boolean>({
  oid: 16,
  size: () => 1,
  write: (target, value, at) => target.writeUInt8(Number(value), at),
});
