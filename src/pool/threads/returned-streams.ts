/**
 * Stands between a caller and the web streams that one thread's tasks have returned. Their other ends live on that
 * thread, and Node leaves a transferred stream waiting for ever when the other end's thread exits.
 */
import { now, setImmediate } from '../../platform/clock.js';

export class ReturnedStreams {
  /** How many have neither ended, failed nor been cancelled. */
  open = 0;
  private readonly allEnded: () => void;
  /** Rejects each read and write that waits for the thread. */
  private readonly waiting = new Set<(error: unknown) => void>();
  private usedAt = 0;
  private failure: { error: unknown } | undefined;

  constructor(allEnded: () => void) {
    this.allEnded = allEnded;
  }

  /** Puts a stand-in in the place of each stream among a result's externals. */
  adopt(externals: unknown[]): void {
    for (const [index, external] of externals.entries()) {
      // `instanceof` would make Node load its web streams for every result that has an external.
      const kind = (external as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
      if (kind === 'ReadableStream') externals[index] = this.readable(external as ReadableStream);
      if (kind === 'WritableStream') externals[index] = this.writable(external as WritableStream);
      if (kind !== 'TransformStream') continue;
      const { readable, writable } = external as TransformStream;
      Object.defineProperty(external, 'readable', { value: this.readable(readable) });
      Object.defineProperty(external, 'writable', { value: this.writable(writable) });
    }
  }

  /** Whether a caller is waiting for one of the streams, or has used one since `time`. */
  usedSince(time: number): boolean {
    return this.waiting.size > 0 || this.usedAt >= time;
  }

  /** The thread has gone. What it had already sent can still be read. */
  cutOff(error: unknown): void {
    this.failure ??= { error };
    for (const reject of this.waiting) this.expire(reject);
  }

  private readable(source: ReadableStream): ReadableStream {
    const reader = source.getReader();
    const end = this.track();
    const pull = async (controller: ReadableStreamDefaultController): Promise<void> => {
      const { done, value } = await this.guard(reader.read(), end);
      if (!done) return controller.enqueue(value);
      end();
      controller.close();
    };
    const cancel = (reason: unknown): Promise<void> => this.guard(reader.cancel(reason), end).then(end);
    return new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
  }

  private writable(sink: WritableStream): WritableStream {
    const writer = sink.getWriter();
    const end = this.track();
    // A write that nobody is left to take would otherwise seem to succeed.
    const whileAlive = (use: () => Promise<void>): Promise<void> =>
      this.guard(this.failure ? Promise.reject(this.failure.error) : use(), end);
    return new WritableStream({
      write: (chunk) => whileAlive(() => writer.write(chunk)),
      close: () => whileAlive(() => writer.close()).then(end),
      abort: (reason) => this.guard(writer.abort(reason), end).then(end),
    });
  }

  /** Counts a stream as open until the result is first called. */
  private track(): () => void {
    let isOpen = true;
    this.open++;
    this.usedAt = now();
    return () => {
      if (isOpen && --this.open === 0) this.allEnded();
      isOpen = false;
    };
  }

  private async guard<Result>(operation: Promise<Result>, end: () => void): Promise<Result> {
    let cutOff!: (error: unknown) => void;
    try {
      return await new Promise<Result>((resolve, reject) => {
        cutOff = reject;
        this.waiting.add(reject);
        if (this.failure !== undefined) this.expire(reject);
        operation.then(resolve, reject);
      });
    } catch (error) {
      end();
      throw error;
    } finally {
      this.waiting.delete(cutOff);
      this.usedAt = now();
    }
  }

  /** A whole poll phase lies between two immediates, in which the stream's port delivers whatever it still holds. */
  private expire(reject: (error: unknown) => void): void {
    setImmediate(() => setImmediate(() => reject(this.failure?.error)));
  }
}
