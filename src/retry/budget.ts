/** Caps the retries of errors at a share of the traffic, so that a failing dependency is not hit ever harder. */

/** The option `retryBudget`, with its defaults filled in. */
export type BudgetLimits = false | { ratio: number; minPerSecond: number };

/** Credit that traffic has earned fades over about this long. */
const MEMORY_MS = 10_000;
/** Under `minPerSecond: 0`, one retry goes ahead after this long without any, since traffic may never come. */
const LONGEST_STANDSTILL_MS = 1000;

/** Credit for retries. It reads no clock: each call is told the time in milliseconds. */
export class RetryBudget {
  private readonly limits: BudgetLimits;
  private traffic = 0;
  private earned = 0;
  /** What `minPerSecond` has granted. It is negative while reservations are outstanding. */
  private allowance: number;
  private updatedAt: number;
  private refusedSince: number | undefined;

  constructor(limits: BudgetLimits, time: number) {
    this.limits = limits;
    this.allowance = limits ? limits.minPerSecond : 0;
    this.updatedAt = time;
  }

  /** Counts first attempts. */
  earn(count = 1): void {
    this.traffic += count;
  }

  /** Pays for one retry if that can be done now. */
  tryWithdraw(time: number): boolean {
    if (this.withdrawCredit(time) || this.hasStoodStill(time)) {
      this.refusedSince = undefined;
      return true;
    }
    this.refusedSince ??= time;
    return false;
  }

  /** Pays for one retry in advance, and returns how long it must wait. A stored retry needs a time of its own. */
  reserve(time: number): number {
    if (this.withdrawCredit(time)) return 0;
    return -(--this.allowance) / this.leastPerMs();
  }

  private leastPerMs(): number {
    return this.limits && this.limits.minPerSecond > 0 ? this.limits.minPerSecond / 1000 : 1 / LONGEST_STANDSTILL_MS;
  }

  private hasStoodStill(time: number): boolean {
    if (!this.limits || this.limits.minPerSecond > 0) return false;
    return time - (this.refusedSince ?? time) >= LONGEST_STANDSTILL_MS;
  }

  private withdrawCredit(time: number): boolean {
    if (!this.limits) return true;
    const { ratio, minPerSecond } = this.limits;
    const elapsedMs = Math.max(0, time - this.updatedAt);
    const recentTraffic = this.traffic * Math.min(1, MEMORY_MS / (elapsedMs || 1));
    const ceiling = minPerSecond === 0 ? 0 : Math.max(1, minPerSecond);
    this.earned = this.earned * Math.exp(-elapsedMs / MEMORY_MS) + ratio * recentTraffic;
    this.allowance = Math.min(ceiling, this.allowance + this.leastPerMs() * elapsedMs);
    this.traffic = 0;
    this.updatedAt = time;
    // Rounding keeps a moment's fading from taking a whole retry away.
    if (Math.round(this.earned * 100) >= 100) this.earned--;
    else if (this.allowance >= 1) this.allowance--;
    else return false;
    return true;
  }
}
