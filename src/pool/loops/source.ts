import { mustBe } from '../checks.js';

/** The inputs of a `map` or `stream`, behind one face. Exactly one of the three ways to read them is set. */
export class Source {
  /** An array or a typed array, which is read by index. */
  readonly indexed: ArrayLike<unknown> | undefined;
  readonly iterator: Iterator<unknown> | undefined;
  readonly asyncIterator: AsyncIterator<unknown> | undefined;
  /** How many inputs there are, if the collection says. */
  readonly length: number | undefined;
  /** Whether an async `next()` has yet to answer. */
  pulling = false;
  exhausted = false;
  private readonly inputs: unknown;

  static check(inputs: unknown): void {
    const candidate = inputs as Partial<Iterable<unknown> & AsyncIterable<unknown>> | null | undefined;
    if (typeof (candidate?.[Symbol.asyncIterator] ?? candidate?.[Symbol.iterator]) === 'function') return;
    throw mustBe('The inputs', 'an iterable or an async iterable', inputs);
  }

  constructor(inputs: unknown) {
    this.inputs = inputs;
    if (Array.isArray(inputs) || ArrayBuffer.isView(inputs)) {
      this.indexed = inputs as ArrayLike<unknown>;
      this.length = this.indexed.length;
    } else if (Symbol.asyncIterator in Object(inputs)) {
      this.asyncIterator = (inputs as AsyncIterable<unknown>)[Symbol.asyncIterator]();
    } else {
      this.iterator = (inputs as Iterable<unknown>)[Symbol.iterator]();
      if (inputs instanceof Set || inputs instanceof Map) this.length = inputs.size;
    }
  }

  /** Tells the source that no more is wanted. As with `for…of` after a throw, an error in closing it is dropped. */
  async close(): Promise<void> {
    if (this.exhausted) return;
    this.exhausted = true;
    const closed = (async () => (this.iterator ?? this.asyncIterator)?.return?.())().catch(() => {});
    // A generator closes only after its pending step, which may never come. A Node stream can be told directly.
    if (this.pulling) (this.inputs as { destroy?: () => void }).destroy?.();
    else await closed;
  }
}
