/**
 * The inputs or the outcomes of a batch, as encoded values: first the numbers that they start with, packed into one
 * typed array, and then each of the rest by itself. Packing is several times quicker than a tag for each number.
 */
import type { Decoder, Encoder } from './codec/index.js';

/** Fewer numbers than this do not repay the making of a typed array. */
const LEAST_PACKED = 64;

/** Appends one run to an encoder. Call `close` before anything else is appended or the content is used. */
export class RunWriter {
  readonly encoder: Encoder;
  readonly values: unknown[] = [];
  private onlyNumbers = true;

  constructor(encoder: Encoder) {
    this.encoder = encoder;
  }

  /** Captures the value. If it throws, the run is as it was. */
  add(value: unknown): void {
    if (typeof value !== 'number' || !this.onlyNumbers) {
      this.close();
      this.encoder.append(value);
    }
    this.values.push(value);
  }

  /** Captures what can be cloned of a thrown value. */
  addError(error: unknown): void {
    this.close();
    try {
      this.encoder.salvage(error);
    } catch (refusal) {
      this.encoder.salvage(refusal);
    }
    this.values.push(error);
  }

  close(): void {
    if (!this.onlyNumbers) return;
    const { encoder } = this;
    const numbers = this.values as number[];
    this.onlyNumbers = false;
    if (numbers.length < LEAST_PACKED) {
      encoder.append(undefined);
      for (const number of numbers) encoder.append(number);
    } else {
      encoder.append(packed(numbers));
    }
  }
}

/** Integers are kept apart from other numbers, so that a task's small integers stay small integers to the engine. */
function packed(numbers: number[]): Int32Array | Float64Array {
  const integers = new Int32Array(numbers.length);
  for (let position = 0; position < numbers.length; position++) {
    const number = numbers[position];
    if ((number | 0) !== number || (number === 0 && 1 / number < 0)) return new Float64Array(numbers);
    integers[position] = number;
  }
  return integers;
}

export function readRun(decoder: Decoder, count: number): unknown[] {
  const numbers = decoder.next() as Int32Array | Float64Array | undefined;
  const values = new Array<unknown>(count);
  let position = 0;
  if (numbers !== undefined) for (; position < numbers.length; position++) values[position] = numbers[position];
  for (; position < count; position++) values[position] = decoder.next();
  return values;
}
