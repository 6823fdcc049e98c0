import { now } from '../../platform/clock.js';
import type { Coordinator } from '../coordinator.js';
import type { Extras, Item } from '../items/item.js';

/** Credit that traffic has earned fades over about this long. */
const MEMORY_MS = 10_000;
const POLL_MS = 20;

/** Caps retries of errors at a share of the traffic, so that a failing dependency is not hit ever harder. */
export class RetryBudget {
  private readonly coordinator: Coordinator;
  private readonly waiting = new Set<Item>();
  private limits: { ratio: number; minPerSecond: number } | false;
  /** Retries that traffic has earned, and that the steady allowance has. */
  private earned = 0;
  private allowance: number;
  private countedAt = now();
  /** Traffic is read off the ids, so that plain items pay nothing for the budget. */
  private countedId = 1;
  private polling = false;

  constructor(coordinator: Coordinator) {
    this.coordinator = coordinator;
    this.limits = coordinator.settings.retryBudget;
    this.allowance = this.limits ? this.limits.minPerSecond : 0;
  }

  /** Pays for an item's retry, or marks it as waiting until that can be done. */
  spend(item: Item, extras: Extras): void {
    if (this.waiting.size === 0 && this.withdraw()) return;
    extras.overBudget = true;
    this.waiting.add(item);
    this.poll();
  }

  forget(item: Item): void {
    this.waiting.delete(item);
  }

  /** A closing pool gets no more traffic, so a budget that only traffic refills would hold its retries for ever. */
  close(): void {
    if (this.limits && this.limits.minPerSecond === 0) this.limits = false;
  }

  private poll(): void {
    if (this.polling || this.waiting.size === 0) return;
    this.polling = true;
    this.coordinator.timers.after(POLL_MS, () => {
      this.polling = false;
      for (const item of this.waiting) {
        if (!this.withdraw()) break;
        this.waiting.delete(item);
        (item.extras as Extras).overBudget = false;
        this.coordinator.release(item);
      }
      this.poll();
    });
  }

  private withdraw(): boolean {
    if (!this.limits) return true;
    const { ratio, minPerSecond } = this.limits;
    const { nextId } = this.coordinator;
    const time = now();
    const elapsedMs = time - this.countedAt;
    const recentTraffic = (nextId - this.countedId) * Math.min(1, MEMORY_MS / (elapsedMs || 1));
    this.earned = this.earned * Math.exp(-elapsedMs / MEMORY_MS) + ratio * recentTraffic;
    this.allowance = Math.min(Math.max(1, minPerSecond), this.allowance + (minPerSecond * elapsedMs) / 1000);
    this.countedAt = time;
    this.countedId = nextId;
    // Rounded, so that a moment's fading does not take a whole retry away.
    if (Math.round(this.earned * 100) >= 100) this.earned--;
    else if (this.allowance >= 1) this.allowance--;
    else return false;
    return true;
  }
}
