/** Defines `sharedArray`, which makes a typed array whose memory every thread sees. */
import { describeError, SkuaError } from './errors.js';

/** The class of a typed array, such as `Float32Array`. */
export interface TypedArrayClass<View> {
  readonly BYTES_PER_ELEMENT: number;
  readonly prototype: View;
  new (length: number): unknown;
}

type ElementOf<View> = View extends ArrayLike<infer Element> ? Element : never;

const invalid = (message: string, cause?: unknown): SkuaError =>
  new SkuaError('SKUA_INVALID_OPTION', message, cause === undefined ? undefined : { cause });

/** A typed array on a `SharedArrayBuffer`, of zeros or with a copy of the values. Tasks read and write it in place. */
export function sharedArray<View extends ArrayBufferView>(
  Type: TypedArrayClass<View>,
  lengthOrValues: number | ArrayLike<ElementOf<View>> | Iterable<ElementOf<View>>,
): View {
  if (typeof Type !== 'function' || !(Type.BYTES_PER_ELEMENT > 0)) {
    throw invalid('The first argument of sharedArray must be the class of a typed array, such as Float64Array');
  }
  const values = valuesOf(lengthOrValues);
  const length = values === undefined ? (lengthOrValues as number) : values.length;
  if (!Number.isSafeInteger(length) || length < 0) {
    const given = values === undefined ? describeError(lengthOrValues).slice(0, 60) : 'an object without a length';
    throw invalid(`sharedArray needs a whole number of at least 0, or a list of values, not ${given}`);
  }
  let view: Uint8Array;
  try {
    const buffer = new SharedArrayBuffer(length * Type.BYTES_PER_ELEMENT);
    // Node deprecates `new Buffer`.
    view = (Type as unknown) === Buffer ? Buffer.from(buffer) : Reflect.construct(Type, [buffer]);
  } catch (cause) {
    const problem = `A shared ${Type.name} of ${length} elements cannot be made: ${describeError(cause)}`;
    throw new SkuaError('SKUA_TOO_LARGE', problem, { cause });
  }
  try {
    if (values !== undefined) view.set(values as ArrayLike<number>);
  } catch (cause) {
    throw invalid(`The values do not suit a ${Type.name}: ${describeError(cause)}`, cause);
  }
  return view as unknown as View;
}

function valuesOf(given: unknown): ArrayLike<unknown> | undefined {
  if (typeof given !== 'object' || given === null) return undefined;
  return 'length' in given || !(Symbol.iterator in given) ? (given as ArrayLike<unknown>) : [...(given as unknown[])];
}
