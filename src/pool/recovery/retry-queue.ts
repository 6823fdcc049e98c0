/** Holds the retries of errors back, in order, until the retry budget can pay for them. */
import { now } from '../../platform/clock.js';
import type { Timers } from '../../platform/timers.js';
import { type BudgetLimits, RetryBudget } from '../../retry/budget.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { type Item, RETRY_BUDGET } from '../items/item.js';
import type { ItemStates } from '../items/item-states.js';
import type { PoolStatus } from '../items/status.js';

const POLL_MS = 20;

interface Parts {
  limits: BudgetLimits;
  items: ItemStates;
  status: PoolStatus;
  timers: Timers;
  dispatcherOf(item: Item): Dispatcher;
}

export class RetryQueue {
  private readonly parts: Parts;
  private readonly budget: RetryBudget;
  private readonly waiting = new Set<Item>();
  /** Traffic is read off the ids, so that plain items pay nothing for the budget. */
  private countedId = 1;
  private polling = false;

  constructor(parts: Parts) {
    this.parts = parts;
    this.budget = new RetryBudget(parts.limits, now());
  }

  /** Pays for an item's retry, or puts a hold on the item until that can be done. */
  pay(item: Item): void {
    if (this.waiting.size === 0 && this.withdraw()) return;
    const extras = item.ownExtras();
    extras.holds |= RETRY_BUDGET;
    extras.budgetWait = { end: () => this.waiting.delete(item) };
    this.waiting.add(item);
    this.poll();
  }

  private poll(): void {
    if (this.polling || this.waiting.size === 0) return;
    this.polling = true;
    this.parts.timers.after(POLL_MS, () => {
      this.polling = false;
      for (const item of this.waiting) {
        if (!this.withdraw()) break;
        this.waiting.delete(item);
        this.parts.dispatcherOf(item).release(item, RETRY_BUDGET);
      }
      this.poll();
    });
  }

  private withdraw(): boolean {
    const { items, status, limits } = this.parts;
    // A closing pool gets no more traffic, so a budget that only traffic refills would drag its closing out.
    if (!status.isOpen && limits && limits.minPerSecond === 0) return true;
    this.budget.earn(items.nextId - this.countedId);
    this.countedId = items.nextId;
    return this.budget.tryWithdraw(now());
  }
}
