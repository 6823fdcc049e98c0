/** Says what a loop needs of its source, and pulls inputs from an array, an iterable or an async iterable. */
import { mustBe } from '../../options/checks.js';
import { clearTimeout, now, setImmediate, setTimeout } from '../../platform/clock.js';
import type { LineRun } from './lines/scanner.js';

/** How long one pull may hold the event loop on account of a slow iterator. */
const PULL_MS = 0.4;
/** A generator closes only after its pending step, which may never come. */
const CLOSE_WAIT_MS = 250;

/** Where a source's inputs go. */
export interface Inlet {
  /** Says whether the same pull may go on. */
  add(input: unknown): boolean;
  /** A short cut after an `add` that may go on. Takes the numbers that come next, and says how many there were. */
  addNumbers(inputs: ArrayLike<unknown>, start: number, end: number): number;
  /** Takes lines of a file, for a worker to read. Nothing is left to flush. */
  addLines(run: LineRun): void;
  /** What has been added must not wait for more. */
  flush(): void;
  sourceEnded(): void;
  sourceFailed(error: unknown): void;
}

export interface Source<Into extends Inlet = Inlet> {
  /** How many inputs there are, if the source says. */
  readonly length: number | undefined;
  /** Whether an async pull has yet to finish. */
  readonly pulling: boolean;
  /** Gives the inlet up to `most` inputs, and flushes it. A pull that must wait returns a promise, which never rejects. */
  pull(most: number, inlet: Into): Promise<void> | undefined;
  /** Tells the source that no more is wanted. */
  close(): Promise<unknown>;
  /** Called when the loop has ended, and no worker needs anything of the source. */
  release?(): unknown;
}

export class IterableSource implements Source {
  readonly length: number | undefined;
  pulling = false;
  private readonly inputs: unknown;
  private readonly isAsync: boolean;
  /** An array or a typed array needs none: it is read by index. */
  private iterator: Iterator<unknown> | AsyncIterator<unknown> | undefined;
  private position = 0;
  private closed: Promise<unknown> | undefined;

  constructor(inputs: unknown) {
    const object = Object(inputs);
    this.inputs = inputs;
    this.isAsync = typeof object[Symbol.asyncIterator] === 'function';
    if (!this.isAsync && typeof object[Symbol.iterator] !== 'function') {
      throw mustBe('The inputs', 'an iterable or an async iterable', inputs);
    }
    if (isIndexed(inputs)) this.length = inputs.length;
    else if (inputs instanceof Set || inputs instanceof Map) this.length = inputs.size;
  }

  pull(most: number, inlet: Inlet): Promise<void> | undefined {
    const { inputs } = this;
    try {
      if (isIndexed(inputs)) {
        this.pullIndexed(inputs, most, inlet);
      } else {
        this.iterator ??= Object(inputs)[this.isAsync ? Symbol.asyncIterator : Symbol.iterator]();
        if (this.isAsync) return this.pullAsync(this.iterator as AsyncIterator<unknown>, most, inlet);
        this.pullSync(this.iterator as Iterator<unknown>, most, inlet);
      }
    } catch (error) {
      this.fail(inlet, error);
    }
    inlet.flush();
    return undefined;
  }

  /** As with `for...of` after a throw, an error in closing it is dropped. */
  close(): Promise<unknown> {
    this.closed ??= new Promise((resolve) => {
      const timer = this.pulling ? setTimeout(resolve, CLOSE_WAIT_MS) : undefined;
      // Later, since a generator that is itself the cause cannot be closed while it runs.
      Promise.resolve()
        .then(() => {
          // A Node stream need not wait for its pending read.
          if (this.pulling) (this.inputs as { destroy?: () => void }).destroy?.();
          return this.iterator?.return?.();
        })
        .then(resolve, resolve)
        .then(() => clearTimeout(timer));
    });
    return this.closed;
  }

  private pullIndexed(inputs: ArrayLike<unknown>, most: number, inlet: Inlet): void {
    const end = Math.min(inputs.length, this.position + most);
    while (this.position < end) {
      const input = inputs[this.position++];
      if (!inlet.add(input)) break;
      if (typeof input === 'number') this.position += inlet.addNumbers(inputs, this.position, end);
    }
    if (this.position >= inputs.length) inlet.sourceEnded();
  }

  private pullSync(iterator: Iterator<unknown>, most: number, inlet: Inlet): void {
    const until = now() + PULL_MS;
    // The clock costs more than a quick iterator's step.
    for (let count = 1; this.pass(iterator.next(), inlet) && count < most; count++) {
      if ((count < 16 || count % 16 === 0) && now() > until) return;
    }
  }

  private async pullAsync(iterator: AsyncIterator<unknown>, most: number, inlet: Inlet): Promise<void> {
    let left = most;
    // If the event loop turns before a chunk is full, its source is slow, and what there is must not wait for it.
    const flushEarly = (): void => {
      if (left > 0) inlet.flush();
      left = 0;
    };
    this.pulling = true;
    try {
      while (this.pass(await iterator.next(), inlet) && --left > 0) if (left === most - 1) setImmediate(flushEarly);
    } catch (error) {
      this.fail(inlet, error);
    }
    left = 0;
    this.pulling = false;
    inlet.flush();
  }

  /** Says whether to go on. */
  private pass(step: IteratorResult<unknown>, inlet: Inlet): boolean {
    if (!step.done) return inlet.add(step.value);
    this.iterator = undefined;
    inlet.sourceEnded();
    return false;
  }

  private fail(inlet: Inlet, error: unknown): void {
    this.iterator = undefined;
    inlet.sourceFailed(error);
  }
}

function isIndexed(inputs: unknown): inputs is ArrayLike<unknown> {
  return Array.isArray(inputs) || ArrayBuffer.isView(inputs);
}
