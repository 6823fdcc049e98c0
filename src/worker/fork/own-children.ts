/**
 * Looks after the children of this worker's own tasks when a fork or a join leaves its fast path: offers the oldest to
 * other workers, unwinds a tree that is no longer wanted, and drops the children that were never joined.
 */
import type { Scope } from '../scope.js';
import { DROPPED, Frame, REJECTED } from './frame.js';
import type { FrameRing } from './frame-ring.js';
import type { ForkGuard } from './guard.js';
import type { OfferedChildren } from './offered-children.js';

export class OwnChildren {
  readonly ring: FrameRing;
  readonly guard: ForkGuard;
  readonly offered: OfferedChildren;

  constructor(ring: FrameRing, guard: ForkGuard, offered: OfferedChildren) {
    this.ring = ring;
    this.guard = guard;
    this.offered = offered;
  }

  /** Called at a scope's first fork. Returns the order that all of its frames will be above. */
  begin(scope: Scope): number {
    if (scope.extras.origin === scope) this.offered.expectThieves();
    if (scope.aborted || scope.ended) this.guard.askForAttention();
    return this.ring.count;
  }

  /** The slow path of a fork or join. Throws if the work is no longer wanted, which unwinds a whole tree quickly. */
  attend(scope: Scope): void {
    const { guard } = this;
    guard.clearAttention();
    if (guard.broken === undefined && !scope.aborted) {
      guard.run(() => this.offered.replenish());
      return;
    }
    guard.askForAttention();
    throw guard.broken ? guard.broken.error : scope.abortReason();
  }

  /** Offers children at a heartbeat or a yield, where nothing may be thrown on account of an abort. */
  offerIfAsked(): void {
    const { guard } = this;
    if (!guard.needsAttention() || this.ring.isEmpty() || guard.broken !== undefined) return;
    guard.run(() => this.offered.replenish());
  }

  /** Drops a scope's unfinished children. With a `reason`, whoever awaits them is told. */
  dropAll(scope: Scope, reason: Error | undefined): void {
    this.drop(scope.extras.mark, scope, reason);
    if (reason !== undefined) this.guard.askForAttention();
  }

  /** Drops what a child that ran inline forked and did not join. */
  dropAfter(mark: number): void {
    this.drop(mark, undefined, undefined);
    this.ring.newestShared = mark;
  }

  attendAfterFork(frame: Frame): void {
    if (Frame.scopeOf(frame).ended) this.end(frame, undefined);
    else this.attend(Frame.scopeOf(frame));
  }

  private drop(mark: number, scope: Scope | undefined, reason: Error | undefined): void {
    const unwanted = (frame: Frame): boolean =>
      Frame.orderOf(frame) > mark && (scope ?? Frame.scopeOf(frame)) === Frame.scopeOf(frame);
    for (let frame = this.ring.newest(); Frame.orderOf(frame) > mark; ) {
      const older = Frame.olderOf(frame);
      if (unwanted(frame)) this.end(frame, reason);
      frame = older;
    }
    if (this.offered.size === 0 || this.guard.broken !== undefined) return;
    for (const frame of this.guard.run(() => this.offered.abandon(unwanted))) this.end(frame, reason);
  }

  private end(frame: Frame, reason: Error | undefined): void {
    Frame.detach(frame);
    if (reason !== undefined) Frame.settle(frame, REJECTED, reason);
    else Frame.setState(frame, DROPPED);
  }
}
