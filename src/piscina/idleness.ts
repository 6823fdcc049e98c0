import { clearTimeout, setTimeout } from '../platform/clock.js';
import type { Member } from './member.js';

/** About what a new thread costs, so that stopping one sooner could only lose time. */
const LEAST_IDLE_MS = 25;
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface IdleThreads {
  /** How many threads could stop. */
  surplus(): number;
  /** The threads that have nothing to do, with how many tasks each has ended. */
  idle(): Map<Member, number>;
  stop(member: Member): void;
}

/** Stops surplus threads that were idle at two looks, `idleTimeout` apart, and did nothing in between. */
export class Idleness {
  private readonly threads: IdleThreads;
  private readonly periodMs: number;
  private timer: NodeJS.Timeout | undefined;

  constructor(threads: IdleThreads, idleTimeout: number) {
    this.threads = threads;
    this.periodMs = Math.max(idleTimeout, LEAST_IDLE_MS);
  }

  /** Called whenever a thread may have become idle. */
  watch(): void {
    if (this.timer !== undefined || this.periodMs > LONGEST_TIMER_MS || this.threads.surplus() <= 0) return;
    const before = this.threads.idle();
    this.timer = setTimeout(() => this.look(before), this.periodMs).unref();
  }

  cancel(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private look(before: Map<Member, number>): void {
    this.timer = undefined;
    for (const [member, ended] of [...this.threads.idle()].reverse()) {
      if (before.get(member) === ended && this.threads.surplus() > 0) this.threads.stop(member);
    }
    this.watch();
  }
}
