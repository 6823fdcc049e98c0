import { SkuaError } from '../../api/errors.js';
import { now } from '../../platform/clock.js';
import { STOLEN, STOLEN_ASYNC } from '../../protocol/fork/offers.js';
import { RUNNING as AWAKE, WAITING } from '../../protocol/sleep/parking.js';
import type { Host } from '../host.js';
import type { Forks } from './forks.js';
import { DROPPED, type Frame, FULFILLED, PRIVATE, REJECTED, SHARED } from './frame.js';

/** How many waiting joins may be stacked on one thread, each helping with other children. */
const MAX_HELP_DEPTH = 64;
const SPIN_MS = 0.02;
/** Only a bound on the harm of a wake-up that an unrelated sleeper on the same word took. */
const LONGEST_WAIT_MS = 100;

export function invalidJoin({ task, state }: Frame): SkuaError {
  const problem =
    state === DROPPED
      ? `The child "${task.name}" was dropped when its parent returned, and cannot be joined`
      : `The child "${task.name}" is async, so join() cannot wait for it: await its handle`;
  return new SkuaError('SKUA_INVALID_JOIN', problem);
}

/** `join()` for a child that did not simply run inline and return. */
export class Joins {
  private readonly forks: Forks;
  private readonly host: Host;
  private depth = 0;

  constructor(forks: Forks) {
    this.forks = forks;
    this.host = forks.host;
  }

  join(frame: Frame): unknown {
    if (frame.state === SHARED && !frame.task.isAsync) {
      if (this.forks.broken !== undefined) throw this.forks.broken.error;
      this.forks.guarded(() => this.waitFor(frame));
      if (frame.state === SHARED && frame.extras?.wasAsync !== true) this.forks.attend(frame.context);
    }
    const isAsync = (): boolean => frame.task.isAsync || frame.extras?.wasAsync === true;
    if (frame.state === PRIVATE && !isAsync()) frame.runHere();
    if (frame.state === FULFILLED && !isAsync()) return frame.value;
    throw frame.state === REJECTED && !isAsync() ? frame.value : invalidJoin(frame);
  }

  /** Until the frame is back on this thread, turns out to be async, or is no longer wanted. */
  private waitFor(frame: Frame): void {
    const { stock } = this.forks;
    const ticket = stock.ticketOf(frame);
    this.depth++;
    while (frame.state === SHARED && !stock.recall(frame) && !frame.context.aborted && !this.forks.broken) {
      if (this.host.offers.phaseOf(ticket) === STOLEN_ASYNC) {
        frame.markAsync();
        break;
      }
      if (!this.help(frame, ticket)) this.sleep(frame, ticket);
    }
    this.depth--;
  }

  private mayHelp(): boolean {
    return this.depth <= MAX_HELP_DEPTH && !this.host.claimant.doomed;
  }

  private help(frame: Frame, ticket: number): boolean {
    const { guests } = this.forks;
    if (!this.mayHelp()) return false;
    const sibling = this.takeSibling(frame);
    if (sibling?.state === PRIVATE) sibling.runHere();
    if (sibling !== undefined) return true;
    if (!guests.stealDescendantOf(ticket)) return false;
    guests.runStolen();
    return true;
  }

  /** A child that the same parent forked later. The parent will want it too, so running it buries nothing. */
  private takeSibling(frame: Frame): Frame | undefined {
    const { ring, stock } = this.forks;
    const isSibling = ({ order, context, task }: Frame): boolean =>
      order > frame.order && context === frame.context && !task.isAsync;
    if (isSibling(ring.older)) return ring.older;
    return stock.frames().findLast((other) => isSibling(other) && stock.recall(other));
  }

  private sleep(frame: Frame, ticket: number): void {
    const { offers, claimant, memory, boot } = this.host;
    const mustWait = (): boolean =>
      offers.phaseOf(ticket) === STOLEN &&
      !frame.context.aborted &&
      !(this.mayHelp() && this.forks.guests.canStealDescendantOf(ticket));
    for (const until = now() + SPIN_MS; now() < until; ) if (!mustWait()) return;
    this.host.loop.stopSearching();
    claimant.parking.announce(boot.area, WAITING);
    if (mustWait()) Atomics.wait(memory.words, claimant.parking.wordOf(boot.area), WAITING, LONGEST_WAIT_MS);
    claimant.parking.announce(boot.area, AWAKE);
  }
}
