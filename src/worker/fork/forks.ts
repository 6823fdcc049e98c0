import { ATTENTION } from '../../protocol/memory/layout.js';
import type { Context } from '../context.js';
import type { Host } from '../host.js';
import type { Task } from '../tasks.js';
import { Awaits } from './awaits.js';
import { DROPPED, Frame, REJECTED } from './frame.js';
import { Guests } from './guests.js';
import { Joins } from './joins.js';
import { Stock } from './stock.js';

/** The ring gets a new head every 2,048 forks: the collector makes each store into a long-lived object much dearer. */
const RENEWAL_MASK = 2047;

function ringHead(next: Frame | undefined): Frame {
  return new Frame(undefined as never, undefined as never, undefined, 0, next);
}

/**
 * A worker's forked children. A fork is a private frame and one plain read of shared memory; only when that word asks
 * for attention are the oldest frames encoded and offered to other workers.
 */
export class Forks {
  readonly host: Host;
  /** Stands for no child: its `newer` is the oldest private frame and its `older` the newest. */
  ring = ringHead(undefined);
  /** The order of the latest fork. */
  count = 0;
  /** The highest order that has left the ring to be offered. */
  newestShared = 0;
  /** Set when an error, in practice a stack overflow, has cut a step of the protocol short. */
  broken: { error: unknown } | undefined = undefined;
  readonly stock: Stock;
  readonly guests: Guests;
  readonly joins: Joins;
  readonly awaits: Awaits;
  /** Starts at this worker's attention word. */
  private readonly attention: Int32Array;
  /** Made beforehand, as there may be no stack left to make it with. */
  private readonly breakage: { error: unknown } = { error: undefined };

  constructor(host: Host) {
    this.host = host;
    this.attention = host.memory.words.subarray(host.memory.layout.areas[host.boot.area].base + ATTENTION);
    this.stock = new Stock(this);
    this.guests = new Guests(this);
    this.joins = new Joins(this);
    this.awaits = new Awaits(this);
  }

  /** At a context's first fork. Returns the order that all its frames will be above. */
  begin(context: Context): number {
    if (context.extras.origin === context) this.stock.expectThieves();
    if (context.aborted || context.ended) this.askForAttention();
    return this.count;
  }

  push(context: Context, task: Task, input: unknown): Frame {
    const frame = new Frame(context, task, input, ++this.count, this.ring);
    if ((frame.order & RENEWAL_MASK) === 0) this.renewRing();
    if (this.needsAttention()) this.attendAfterPush(frame);
    return frame;
  }

  needsAttention(): boolean {
    return this.attention[0] !== 0;
  }

  askForAttention(): void {
    this.attention[0] = 1;
  }

  /** The slow path of a fork or join. Throws if the work is no longer wanted, which unwinds a whole tree quickly. */
  attend(context: Context): void {
    Atomics.store(this.attention, 0, 0);
    if (this.broken === undefined && !context.aborted) {
      this.guarded(() => this.stock.replenish());
      return;
    }
    this.askForAttention();
    throw this.broken ? this.broken.error : context.abortReason();
  }

  /** At a heartbeat or a yield, where nothing may be thrown on account of an abort. */
  restockIfAsked(): void {
    if (!this.needsAttention() || this.ring.newer === this.ring || this.broken !== undefined) return;
    this.guarded(() => this.stock.replenish());
  }

  /** Runs protocol code at the task's stack depth, where any call may throw. */
  guarded<Result>(step: () => Result): Result {
    try {
      return step();
    } catch (error) {
      this.breakage.error = error;
      this.broken = this.breakage;
      this.attention[0] = 1;
      throw error;
    }
  }

  /** Whether this worker has children with others, or others' children, that it must stay awake for. */
  isActive(): boolean {
    return this.stock.size > 0 || this.guests.size > 0 || this.awaits.isScheduled;
  }

  hasNews(): boolean {
    return this.stock.hasNews() || this.guests.hasNews();
  }

  hasFramesAfter(mark: number): boolean {
    return this.ring.older.order > mark || this.newestShared > mark;
  }

  /** Drops what a child that ran inline forked and did not join. */
  dropAfter(mark: number): void {
    this.drop(mark, undefined, undefined);
    this.newestShared = mark;
  }

  /** Drops a context's unfinished children. With a `reason`, whoever awaits them is told. */
  dropAll(context: Context, reason: Error | undefined): void {
    this.drop(context.extras.mark, context, reason);
    if (reason !== undefined) this.askForAttention();
  }

  /** No call comes between the two steps, where a stack overflow would leave the ring with two heads. */
  private renewRing(): void {
    const { newer } = this.ring;
    const head = ringHead(this.ring);
    head.newer = newer;
    newer.older = head;
    this.ring = head;
  }

  private attendAfterPush(frame: Frame): void {
    if (frame.context.ended) this.end(frame, undefined);
    else this.attend(frame.context);
  }

  private drop(mark: number, context: Context | undefined, reason: Error | undefined): void {
    const unwanted = (frame: Frame): boolean => frame.order > mark && (context ?? frame.context) === frame.context;
    for (let frame = this.ring.older; frame.order > mark; ) {
      const { older } = frame;
      if (unwanted(frame)) this.end(frame, reason);
      frame = older;
    }
    if (this.stock.size === 0 || this.broken !== undefined) return;
    for (const frame of this.guarded(() => this.stock.abandon(unwanted))) this.end(frame, reason);
  }

  private end(frame: Frame, reason: Error | undefined): void {
    frame.detach();
    if (reason !== undefined) frame.settle(REJECTED, reason);
    else frame.state = DROPPED;
  }
}
