/** The slow path of `join()`: waits for a child that another worker has stolen, and helps with its work meanwhile. */
import { SkuaError } from '../../api/errors.js';
import { now } from '../../platform/clock.js';
import { wait } from '../../platform/threads.js';
import { STOLEN, STOLEN_ASYNC } from '../../protocol/fork/offers.js';
import { RUNNING as AWAKE, WAITING } from '../../protocol/sleep/parking.js';
import type { Parts } from '../parts.js';
import { DROPPED, Frame, FULFILLED, PRIVATE, REJECTED, SHARED } from './frame.js';
import type { OwnChildren } from './own-children.js';
import type { StolenChildren } from './stolen-children.js';

type Needs = Pick<Parts, 'memory' | 'area' | 'claimant' | 'offers' | 'loop'>;

/** How many waiting joins may be stacked on one thread, each helping with other children. */
const MAX_HELP_DEPTH = 64;
const SPIN_MS = 0.02;
/** An unrelated sleeper on the same word may take a wake-up. This bounds the delay that it causes. */
const LONGEST_WAIT_MS = 100;

export function invalidJoin(frame: Frame): SkuaError {
  const task = Frame.taskOf(frame);
  const problem =
    Frame.stateOf(frame) === DROPPED
      ? `The child "${task.name}" was dropped when its parent returned, and cannot be joined`
      : `The child "${task.name}" is async, so join() cannot wait for it: await its handle`;
  return new SkuaError('SKUA_INVALID_JOIN', problem);
}

export class Joins {
  private readonly own: OwnChildren;
  private readonly stolen: StolenChildren;
  private readonly parts: Needs;
  private depth = 0;

  constructor(parts: Needs, own: OwnChildren, stolen: StolenChildren) {
    this.parts = parts;
    this.own = own;
    this.stolen = stolen;
  }

  join(frame: Frame): unknown {
    if (Frame.stateOf(frame) === SHARED && !Frame.taskOf(frame).isAsync) {
      if (this.own.guard.broken !== undefined) throw this.own.guard.broken.error;
      this.own.guard.run(() => this.waitFor(frame));
      if (Frame.stateOf(frame) === SHARED && !Frame.isAsync(frame)) this.own.attend(Frame.scopeOf(frame));
    }
    if (Frame.stateOf(frame) === PRIVATE && !Frame.isAsync(frame)) Frame.runHere(frame);
    if (Frame.stateOf(frame) === FULFILLED && !Frame.isAsync(frame)) return Frame.contentOf(frame);
    throw Frame.stateOf(frame) === REJECTED && !Frame.isAsync(frame) ? Frame.contentOf(frame) : invalidJoin(frame);
  }

  /** Waits until the frame is back on this thread, turns out to be async, or is no longer wanted. */
  private waitFor(frame: Frame): void {
    const { offered } = this.own;
    const ticket = offered.ticketOf(frame);
    this.depth++;
    while (
      Frame.stateOf(frame) === SHARED &&
      !offered.recall(frame) &&
      !Frame.scopeOf(frame).aborted &&
      !this.own.guard.broken
    ) {
      if (this.parts.offers.phaseOf(ticket) === STOLEN_ASYNC) {
        Frame.markAsync(frame);
        break;
      }
      if (!this.help(frame, ticket)) this.sleep(frame, ticket);
    }
    this.depth--;
  }

  private mayHelp(): boolean {
    return this.depth <= MAX_HELP_DEPTH && !this.parts.claimant.doomed;
  }

  private help(frame: Frame, ticket: number): boolean {
    const { stolen } = this;
    if (!this.mayHelp()) return false;
    const sibling = this.takeSibling(frame);
    if (sibling !== undefined && Frame.stateOf(sibling) === PRIVATE) Frame.runHere(sibling);
    if (sibling !== undefined) return true;
    if (!stolen.stealDescendantOf(ticket)) return false;
    stolen.runStolen();
    return true;
  }

  /** Takes a child that the same parent forked later. The parent will want it too, so running it delays nothing. */
  private takeSibling(frame: Frame): Frame | undefined {
    const { ring, offered } = this.own;
    const isSibling = (other: Frame): boolean =>
      Frame.orderOf(other) > Frame.orderOf(frame) &&
      Frame.scopeOf(other) === Frame.scopeOf(frame) &&
      !Frame.taskOf(other).isAsync;
    if (isSibling(ring.newest())) return ring.newest();
    return offered.frames().findLast((other) => isSibling(other) && offered.recall(other));
  }

  private sleep(frame: Frame, ticket: number): void {
    const { offers, claimant, memory, area } = this.parts;
    const mustWait = (): boolean =>
      offers.phaseOf(ticket) === STOLEN &&
      !Frame.scopeOf(frame).aborted &&
      !(this.mayHelp() && this.stolen.canStealDescendantOf(ticket));
    for (const until = now() + SPIN_MS; now() < until; ) if (!mustWait()) return;
    this.parts.loop.stopSearching();
    claimant.parking.announce(area, WAITING);
    if (mustWait()) wait(memory.words, claimant.parking.wordOf(area), WAITING, LONGEST_WAIT_MS);
    claimant.parking.announce(area, AWAKE);
  }
}
