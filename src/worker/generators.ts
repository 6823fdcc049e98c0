/** Runs the generator tasks of `pool.iterate`: it sends their values, and waits whenever the reader has fallen behind. */
import { SkuaError } from '../api/errors.js';
import { isThenable } from '../api/thenable.js';
import { transferListOf, unmarked } from '../api/transfer.js';
import { type Header, WINDOW, weightOf, YIELDED } from '../codec/channel-format.js';
import { detach, isSmallTransfer } from '../codec/detach.js';
import { Digest } from '../codec/digest.js';
import { slotOfHint } from '../protocol/memory/slot.js';
import type { HostCaller } from './host-calls.js';
import type { WorkerChannel } from './worker-channel.js';

type Stream = Pick<ReadableStream, 'getReader'> & { destroy(): void };
type Source = Partial<AsyncIterable<unknown> & Iterable<unknown> & Iterator<unknown> & Stream>;
type Opened = [iterator: AsyncIterator<unknown> | Iterator<unknown>, closeStream?: () => void];

/** One attempt at a generator task. */
interface Running {
  readonly task: HostCaller;
  /** Ends a stream at once. Its iterator would do so only after its next value, which may never come. */
  readonly closeStream: (() => void) | undefined;
  readonly digest: Digest;
  /** How much more the values that it sends may weigh before it must wait. */
  room: number;
  goOn: (() => void) | undefined;
}

/** The errors of this module, as opposed to those of tasks. */
const refusals = new WeakSet<object>();

/** Whether a retry would only repeat the error. */
export function isRefusal(error: unknown): boolean {
  return refusals.has(error as object);
}

function refuse(error: unknown): never {
  refusals.add(error as object);
  throw error;
}

/** An array or a string can be iterated too, but a task that returns one is a plain task. */
function open(source: Source, name: string): Opened {
  if (typeof source.getReader === 'function') {
    const reader = source.getReader();
    const cancel = (): Promise<IteratorResult<unknown>> =>
      reader.cancel().then(() => ({ done: true, value: undefined }));
    const next = (): Promise<IteratorResult<unknown>> => reader.read() as Promise<IteratorResult<unknown>>;
    return [{ next, return: cancel }, () => cancel().catch(() => {})];
  }
  const iterator = source[Symbol.asyncIterator]?.() ?? (source.next && source[Symbol.iterator]?.());
  if (iterator) return [iterator, typeof source.destroy === 'function' ? () => source.destroy?.() : undefined];
  const problem = `Task "${name}" is no generator, and returned no async iterable or stream: call it with run`;
  refuse(new SkuaError('SKUA_NOT_ITERABLE', problem));
}

export class Generators {
  private readonly channel: WorkerChannel;
  /** By slot. */
  private readonly running = new Map<number, Running>();

  constructor(channel: WorkerChannel) {
    this.channel = channel;
  }

  /** Sends the values of what a task has returned, and resolves when they have ended or are no longer wanted. */
  async drive(task: HostCaller, name: string, returned: unknown): Promise<void> {
    const source: Source = Object(unmarked(isThenable(returned) ? await returned : returned));
    const [iterator, closeStream] = open(source, name);
    const slot = slotOfHint(task.hint);
    const running: Running = { task, closeStream, digest: new Digest(), room: WINDOW, goOn: undefined };
    let mustClose = true;
    this.running.set(slot, running);
    try {
      while (!task.aborted && !task.ended) {
        if (running.room <= 0) {
          await this.credit(running);
          continue;
        }
        mustClose = false;
        const next = iterator.next();
        const { done, value } = isThenable(next) ? await next : next;
        if (done) return;
        mustClose = true;
        const settled = isThenable(value) ? await value : value;
        try {
          this.send(running, settled);
        } catch (refusal) {
          refuse(refusal);
        }
      }
    } finally {
      this.running.delete(slot);
      if (mustClose) await iterator.return?.();
      // The iterator of a Node stream closes nothing unless it has been read from.
      if (mustClose) closeStream?.();
    }
  }

  credited({ slot, itemId, attempt, first }: Header): void {
    const running = this.running.get(slot);
    if (running?.task.itemId !== itemId || running.task.attempt !== attempt) return;
    running.room += first;
    running.goOn?.();
  }

  abort(task: HostCaller): void {
    const running = this.running.get(slotOfHint(task.hint));
    if (running?.task !== task) return;
    running.goOn?.();
    running.closeStream?.();
  }

  private credit(running: Running): Promise<void> {
    this.channel.listen();
    return new Promise((resolve) => {
      running.goOn = resolve;
    });
  }

  private send(running: Running, value: unknown): void {
    const { channel } = this;
    const { hint, itemId, attempt } = running.task;
    const encoder = channel.encoder('yielded');
    const moved = transferListOf(value);
    // Buffers are copied at any size, since the digest must cover their bytes.
    const byCopy = moved !== undefined && isSmallTransfer(moved, Infinity);
    const size = byCopy ? encoder.encodeWhole(unmarked(value), moved) : encoder.encode(unmarked(value), moved);
    const header = { kind: YIELDED, slot: slotOfHint(hint), itemId, attempt, first: 0, second: 0 };
    running.room -= weightOf(size);
    channel.sendForTask(header, encoder, 'yielded value', byCopy ? undefined : moved, running.digest);
    if (byCopy) detach(moved);
  }
}
