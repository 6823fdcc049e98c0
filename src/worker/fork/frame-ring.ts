/** Keeps the children that a worker has forked and neither started nor offered, in the order of their forks. */
import { type ForkSite, Frame, type FrameOwner, type SlowPaths } from './frame.js';

/** The ring gets a new head every 2,048 forks: the collector makes each store into a long-lived object much dearer. */
const RENEWAL_MASK = 2047;

export class FrameRing implements FrameOwner {
  /** The order of the latest fork. */
  count = 0;
  /** The highest order that has left the ring to be offered. */
  newestShared = 0;
  /** The head stands for no child and has order 0. An empty ring gives it as its oldest and its newest frame. */
  head = Frame.newHead(undefined);

  readonly attention: Int32Array;
  readonly slow: SlowPaths;

  /** `attention` starts at the word that sends a fork or a join down its slow path. */
  constructor(attention: Int32Array, slow: SlowPaths) {
    this.attention = attention;
    this.slow = slow;
  }

  /** A fork is a new frame and one plain read of shared memory. */
  push(site: ForkSite, input: unknown): Frame {
    const order = ++this.count;
    const frame = new Frame(site, input, order, this.head);
    if ((order & RENEWAL_MASK) === 0) this.head = Frame.newHead(this.head);
    if (this.attention[0] !== 0) this.slow.attendAfterFork(frame);
    return frame;
  }

  isEmpty(): boolean {
    return Frame.newerOf(this.head) === this.head;
  }

  oldest(): Frame {
    return Frame.newerOf(this.head);
  }

  newest(): Frame {
    return Frame.olderOf(this.head);
  }
}
