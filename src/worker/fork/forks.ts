/** Puts together a worker's fork scheduler, which runs the children of `ctx.fork` and shares them with other workers. */
import type { Parts } from '../parts.js';
import { Awaits } from './awaits.js';
import { FrameRing } from './frame-ring.js';
import { ForkGuard } from './guard.js';
import { Joins } from './joins.js';
import { OfferedChildren } from './offered-children.js';
import { OwnChildren } from './own-children.js';
import { type NewScope, StolenChildren } from './stolen-children.js';

type Needs = Pick<
  Parts,
  | 'memory'
  | 'bytes'
  | 'area'
  | 'claimant'
  | 'offers'
  | 'gauges'
  | 'port'
  | 'handles'
  | 'errorClasses'
  | 'tasks'
  | 'loop'
>;

export class Forks {
  readonly guard: ForkGuard;
  readonly own: OwnChildren;
  readonly stolen: StolenChildren;
  private readonly joins: Joins;
  readonly awaits: Awaits;

  /** `newScope` makes the scope of a stolen child. */
  constructor(parts: Needs, newScope: NewScope) {
    this.guard = new ForkGuard(parts.memory, parts.area);
    const ring = new FrameRing(this.guard.attention, {
      attendAfterFork: (frame) => this.own.attendAfterFork(frame),
      attend: (scope) => this.own.attend(scope),
      dropAfter: (mark) => this.own.dropAfter(mark),
      join: (frame) => this.joins.join(frame),
      promiseOf: (frame) => this.awaits.promiseOf(frame),
    });
    const offered = new OfferedChildren(parts, ring, this.guard, (frame) => this.awaits.want(frame));
    this.own = new OwnChildren(ring, this.guard, offered);
    this.stolen = new StolenChildren(parts, offered, this.guard, newScope);
    this.joins = new Joins(parts, this.own, this.stolen);
    this.awaits = new Awaits(parts, this.own, this.stolen);
  }

  /** Whether this worker has children with others, or others' children, that it must stay awake for. */
  isActive(): boolean {
    return this.own.offered.size > 0 || this.stolen.size > 0 || this.awaits.isScheduled;
  }
}
