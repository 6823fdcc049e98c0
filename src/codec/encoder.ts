// Turns values into bytes, for a `Decoder` on another thread or for a store.

import { UNDEFINED } from './format.js';
import type { Handle, HandleFinder } from './handles.js';
import { Identities } from './identities.js';
import { BORROW, COPY_TO_EXTERNALS, SKIP_TOO_LARGE, SKIP_UNCLONEABLE } from './modes.js';
import { Output } from './output.js';
import { Refusal } from './refusal.js';
import type { Region } from './region.js';
import type { ShapeWriter } from './shape-table.js';
import { refuseDetached } from './transfer-list.js';
import { type Target, writeValue } from './value-writer.js';

/** The bytes of one or more values, called its content, stay in the encoder until `writeTo` copies them out. */
export class Encoder {
  readonly #output = new Output();
  readonly #externals = new Map<unknown, number>();
  readonly #target: Target;
  readonly #root: string;
  #busy = false;

  /**
   * @param shapes Without a shape table, the bytes are self-contained.
   * @param root Starts the path in error messages.
   * @param allowExternals If false, what cannot become bytes is uncloneable.
   * @param finder Without one, the bytes name no handles.
   */
  constructor(shapes?: ShapeWriter, root = 'value', allowExternals = true, finder?: HandleFinder) {
    const externals = allowExternals ? this.#externals : undefined;
    const seen = new Identities();
    this.#target = {
      output: this.#output,
      shapes,
      seen,
      externals,
      copies: [],
      finder,
      handles: undefined,
      whole: undefined,
      errorClasses: [],
    };
    this.#root = root;
  }

  /** Has errors keep the classes of these names, for a decoder that has been told of the same list. */
  withErrorClasses(names: readonly string[]): this {
    this.#target.errorClasses = names;
    return this;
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
    return this.#externals.size ? [...this.#externals.keys()] : undefined;
  }

  /** Those of the externals that are the encoder's own copies, which the sender should transfer. */
  get copies(): readonly ArrayBuffer[] {
    return this.#target.copies;
  }

  /** The handles that the content names, which must stay live for as long as it may be read. Held until `writeTo`. */
  get handles(): Handle[] | undefined {
    return this.#target.handles;
  }

  /** Empties the content and lets go of the externals. */
  reset(): void {
    this.#output.clear();
    this.#target.handles = undefined;
    if (this.#externals.size === 0) return;
    this.#externals.clear();
    this.#target.copies = [];
  }

  /**
   * Replaces the content and returns its size. Large binary data is not copied until `writeTo`, so call that before
   * any other code runs. Every object in `transfer` becomes an external, whether the value holds it or not. If it
   * throws, the content is empty.
   *
   * @param copyLarge Makes `copies` of large binary data, which the receiver keeps as they are. That saves a copy where
   *   the content is sent once, and a port can be used.
   */
  encode(value: unknown, transfer?: readonly object[], copyLarge = false): number {
    this.reset();
    if (transfer) this.#addTransferred(transfer);
    // None of these can be refused: the longest string is just under the limit.
    if (typeof value === 'number') this.#output.number(value);
    else if (typeof value === 'string') this.#output.string(value);
    else if (value === undefined) this.#output.tag(UNDEFINED);
    else this.#walk(value, copyLarge ? BORROW | COPY_TO_EXTERNALS : BORROW, 0);
    return this.#output.size;
  }

  /** Like `encode`, for a value whose transferred buffers travel as bytes. The caller detaches them after `writeTo`. */
  encodeWhole(value: unknown, buffers: readonly ArrayBuffer[]): number {
    this.#target.whole = buffers;
    try {
      return this.encode(value);
    } finally {
      this.#target.whole = undefined;
    }
  }

  /** Adds a value that shares no identity with earlier ones, captured at once. If it throws, nothing has changed. */
  append(value: unknown): void {
    this.#walk(value, 0, this.#externals.size);
  }

  /**
   * Like `append`, for a thrown value, and never throws. Parts that are uncloneable or too large are left out at any
   * depth. Where that leaves nothing, as of a thrown function, it adds the SkuaError that says so.
   */
  appendFailure(thrown: unknown): void {
    const mode = SKIP_UNCLONEABLE | SKIP_TOO_LARGE;
    try {
      this.#walk(thrown, mode, this.#externals.size);
    } catch (refusal) {
      this.#walk(refusal, mode, this.#externals.size);
    }
  }

  /** Copies the `size` bytes of the content, once. */
  writeTo(region: Region, offset: number): void {
    this.#output.writeTo(region, offset);
    this.#target.handles = undefined;
  }

  #addTransferred(list: readonly object[]): void {
    refuseDetached(list, this.#root);
    for (const object of new Set(list)) this.#externals.set(object, this.#externals.size);
  }

  /** If the value is refused, the output is left as it was and only the first `keptExternals` externals stay. */
  #walk(value: unknown, mode: number, keptExternals: number): void {
    const position = this.#output.position;
    this.#busy = true;
    try {
      if (typeof value === 'number') this.#output.number(value);
      else writeValue(value, this.#target, mode);
    } catch (thrown) {
      this.#output.truncate(position);
      // With nothing to keep, the copies go too.
      if (position === 0 && keptExternals === 0) this.reset();
      for (const [external, index] of this.#externals) if (index >= keptExternals) this.#externals.delete(external);
      throw Refusal.from(thrown).toError(this.#root);
    } finally {
      this.#busy = false;
    }
  }
}

/** Replaces an encoder's content with a thrown value, as `appendFailure` writes it, and returns its size. */
export function encodeFailure(encoder: Encoder, thrown: unknown): number {
  encoder.reset();
  encoder.appendFailure(thrown);
  return encoder.size;
}
