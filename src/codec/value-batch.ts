// Encodes the inputs or the outcomes of a batch: first the numbers that they start with, packed into one typed array,
// and then each of the other values by itself. Packing is several times quicker than a tag for each number.

import type { Decoder, Encoder } from './index.js';

/** Fewer numbers than this do not repay the making of a typed array. */
const LEAST_PACKED = 64;

/** Decoded values: an array, or a typed array if all are numbers. */
export interface ValueBatch extends ArrayLike<unknown>, Iterable<unknown> {
  slice(start: number, end: number): ValueBatch;
}

/** Appends a batch to an encoder. Call `close` before anything else is appended or the content is used. */
export class ValueBatchWriter {
  readonly encoder: Encoder;
  count = 0;
  private numbers = new Float64Array(8);
  /** The values after the leading numbers; `undefined` until those have been appended. */
  private rest: unknown[] | undefined = undefined;

  constructor(encoder: Encoder) {
    this.encoder = encoder;
  }

  /** Forgets the batch, and empties the encoder. */
  reset(): void {
    this.encoder.reset();
    this.count = 0;
    this.rest = undefined;
  }

  /** Captures the value. If it throws, the batch is as it was. */
  add(value: unknown): void {
    if (typeof value === 'number' && this.rest === undefined) {
      if (this.count === this.numbers.length) this.grow();
      this.numbers[this.count] = value;
    } else {
      const rest = this.close();
      this.encoder.append(value);
      rest.push(value);
    }
    this.count++;
  }

  /** Captures the numbers from `start` on, up to `end` or the first other value, far faster than `add` would. */
  addNumbers(values: ArrayLike<unknown>, start: number, end: number): void {
    if (this.rest !== undefined) return;
    while (this.count + end - start > this.numbers.length) this.grow();
    const { numbers } = this;
    for (let index = start; index < end; index++) {
      const value = values[index];
      if (typeof value !== 'number') return;
      numbers[this.count++] = value;
    }
  }

  /** Captures what can be cloned of a thrown value. */
  addError(error: unknown): void {
    const rest = this.close();
    this.encoder.appendFailure(error);
    rest.push(error);
    this.count++;
  }

  /** Appends the leading numbers, if that has not been done, and returns the list of the values after them. */
  close(): unknown[] {
    if (this.rest !== undefined) return this.rest;
    const { encoder, numbers, count } = this;
    encoder.append(count < LEAST_PACKED ? undefined : packed(numbers, count));
    if (count < LEAST_PACKED) for (let position = 0; position < count; position++) encoder.append(numbers[position]);
    this.rest = [];
    return this.rest;
  }

  /** The values as they were given, and not as they were captured. */
  originals(): unknown[] {
    const rest = this.close();
    return [...this.numbers.subarray(0, this.count - rest.length), ...rest];
  }

  private grow(): void {
    const { numbers } = this;
    this.numbers = new Float64Array(4 * numbers.length);
    this.numbers.set(numbers);
  }
}

/** Integers are kept apart from other numbers, so that a task's small integers stay small integers to the engine. */
function packed(numbers: Float64Array, count: number): Int32Array | Float64Array {
  const integers = new Int32Array(count);
  for (let position = 0; position < count; position++) {
    const number = numbers[position];
    if ((number | 0) !== number || (number === 0 && 1 / number < 0)) return numbers.slice(0, count);
    integers[position] = number;
  }
  return integers;
}

/** Reads the `count` values that a `ValueBatchWriter` appended. */
export function readValueBatch(decoder: Decoder, count: number): ValueBatch {
  const numbers = decoder.next() as ValueBatch | undefined;
  if (numbers?.length === count) return numbers;
  const values = numbers === undefined ? [] : [...numbers];
  while (values.length < count) values.push(decoder.next());
  return values;
}
