import { UNDEFINED } from './format.js';
import { Output } from './output.js';
import { Refusal } from './refusal.js';
import type { Region } from './region.js';
import type { ShapeWriter } from './shapes.js';
import { ValueWriter } from './value-writer.js';

/** Turns values into bytes, and holds them until `writeTo`. */
export class Encoder {
  readonly #output = new Output();
  readonly #shapes: ShapeWriter | undefined;
  readonly #root: string;
  readonly #allowExternals: boolean;
  #externals: Map<unknown, number> | undefined;
  #busy = false;

  /**
   * @param shapes Without a shape table, the bytes are self-contained.
   * @param root Starts the path in error messages.
   * @param allowExternals If false, what cannot become bytes is uncloneable.
   */
  constructor(shapes?: ShapeWriter, root = 'value', allowExternals = true) {
    this.#shapes = shapes;
    this.#root = root;
    this.#allowExternals = allowExternals;
  }

  /** True while a value is being walked. A getter that has something to encode must take another encoder. */
  get busy(): boolean {
    return this.#busy;
  }

  /** The size of the content in bytes. */
  get size(): number {
    return this.#output.size;
  }

  /** What must be cloned or transferred beside the bytes, if anything. Held until the content is replaced. */
  get externals(): unknown[] | undefined {
    return this.#externals?.size ? [...this.#externals.keys()] : undefined;
  }

  reset(): void {
    this.#output.clear();
    this.#externals = undefined;
  }

  /**
   * Replaces the content and returns its size. Large binary data is not copied until `writeTo`, so call that before
   * any other code runs. Every object in `transfer` becomes an external, whether the value holds it or not.
   */
  encode(value: unknown, transfer?: readonly object[]): number {
    this.reset();
    if (transfer?.length) this.#walk(value, true, false, new Set(transfer));
    else if (typeof value === 'number') this.#output.number(value);
    else if (value === undefined) this.#output.tag(UNDEFINED);
    else this.#walk(value, true, false, undefined);
    return this.#output.size;
  }

  /** Adds a value that shares no identity with earlier ones, captured at once. If it throws, nothing has changed. */
  append(value: unknown): void {
    if (typeof value !== 'number') {
      this.#walk(value, false, false, undefined);
      return;
    }
    try {
      this.#output.number(value);
    } catch (thrown) {
      throw Refusal.from(thrown).toError(this.#root);
    }
  }

  /** Like `append`, but leaves out the parts of the value that are uncloneable or too large. */
  salvage(value: unknown): void {
    this.#walk(value, false, true, undefined);
  }

  /** Copies the content, once. There must be room for `size` rounded up to 8. */
  writeTo(region: Region, offset: number): void {
    this.#output.writeTo(region, offset);
  }

  #walk(value: unknown, borrow: boolean, salvage: boolean, transfer: Set<object> | undefined): void {
    const output = this.#output;
    const size = output.size;
    const externalCount = this.#externals?.size ?? 0;
    const writer = new ValueWriter(output, this.#shapes);
    writer.externals = transfer ? new Map([...transfer].map((object, index) => [object, index])) : this.#externals;
    writer.transfer = transfer;
    writer.allowExternals = this.#allowExternals;
    writer.borrow = borrow;
    writer.salvage = salvage;
    this.#busy = true;
    try {
      writer.write(value);
      output.checkRoom(0);
      this.#externals = writer.externals;
    } catch (thrown) {
      output.truncate(size);
      for (const [external, index] of this.#externals ?? [])
        if (index >= externalCount) this.#externals?.delete(external);
      throw Refusal.from(thrown).toError(this.#root);
    } finally {
      this.#busy = false;
    }
  }
}

/**
 * Like `encode`, for a thrown value, and never throws. Parts that cannot be cloned are left out at any depth. Where
 * that leaves nothing, as of a thrown function, the content is the SkuaError that says so.
 */
export function encodeFailure(encoder: Encoder, thrown: unknown): number {
  encoder.reset();
  try {
    encoder.salvage(thrown);
  } catch (refusal) {
    encoder.salvage(refusal);
  }
  return encoder.size;
}
