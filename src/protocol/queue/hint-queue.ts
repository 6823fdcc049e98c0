/**
 * The lanes' rings and the workers' deques: one producer, any number of consumers, first in, first out.
 *
 * A consumer never holds the only copy of a hint. It claims the item, or publishes the hints in its own deque, and only
 * then removes them from the source. A thread that dies or stalls in between leaves a duplicate, which the slot's CAS
 * makes harmless, and never a gap that somebody would have to notice and repair.
 */
import { QUEUE_HEAD, QUEUE_HINTS, QUEUE_TAIL } from '../memory/layout.js';

/** What any thread may do with a queue. */
export class HintQueue {
  protected readonly words: Int32Array;
  protected readonly base: number;
  readonly capacity: number;

  constructor(words: Int32Array, base: number, capacity: number) {
    this.words = words;
    this.base = base;
    this.capacity = capacity;
  }

  head(): number {
    return Atomics.load(this.words, this.base + QUEUE_HEAD);
  }

  /** The hints from `head` on. More than there are if `head` is out of date, in which case `remove` fails. */
  depthFrom(head: number): number {
    return (Atomics.load(this.words, this.base + QUEUE_TAIL) - head) | 0;
  }

  isEmpty(): boolean {
    return this.depthFrom(this.head()) === 0;
  }

  hintAt(position: number): number {
    return this.words[this.base + QUEUE_HINTS + (position & (this.capacity - 1))];
  }

  /** Removes `count` hints if the head is still at `head`. Returns where the head was, so `head` means success. */
  remove(head: number, count: number): number {
    return Atomics.compareExchange(this.words, this.base + QUEUE_HEAD, head, (head + count) | 0);
  }
}

/** What only the queue's one producer may do. */
export class ProducerQueue extends HintQueue {
  tail: number;
  /** At or behind the real head; saves reading a cache line that consumers keep writing. */
  knownHead: number;

  constructor(words: Int32Array, base: number, capacity: number) {
    super(words, base, capacity);
    this.knownHead = this.head();
    this.tail = (this.knownHead + this.depthFrom(this.knownHead)) | 0;
  }

  isFull(): boolean {
    if (((this.tail - this.knownHead) | 0) < this.capacity) return false;
    this.knownHead = this.head();
    return ((this.tail - this.knownHead) | 0) === this.capacity;
  }

  push(hint: number): void {
    this.write(hint);
    this.publish();
  }

  /**
   * Moves `count` hints, from `head` on, out of `source` into this queue, which must be empty. Fails, leaving this
   * queue empty, if another consumer got there first.
   */
  takeFrom(source: HintQueue, head: number, count: number): boolean {
    for (let offset = 0; offset < count; offset++) this.write(source.hintAt(head + offset));
    this.publish();
    if (source.remove(head, count) === head) return true;
    this.knownHead = this.tail;
    Atomics.store(this.words, this.base + QUEUE_HEAD, this.tail);
    return false;
  }

  /** Drops the hints that `keep` refuses. Consumers may find the queue empty meanwhile, so wake one afterwards. */
  compact(keep: (hint: number) => boolean): void {
    const end = this.tail;
    let head = this.head();
    while (this.remove(head, (end - head) | 0) !== head) head = this.head();
    this.knownHead = end;
    const hints = Array.from({ length: (end - head) | 0 }, (_, offset) => this.hintAt(head + offset));
    for (const hint of hints) if (keep(hint)) this.write(hint);
    this.publish();
  }

  private write(hint: number): void {
    this.words[this.base + QUEUE_HINTS + (this.tail & (this.capacity - 1))] = hint;
    this.tail = (this.tail + 1) | 0;
  }

  private publish(): void {
    Atomics.store(this.words, this.base + QUEUE_TAIL, this.tail);
  }
}
