import type { PoolSettings } from '../../pool/extension.js';

/** Credit that quiet times can save up, in seconds of the least rate and in items' worth of the ratio. */
const SAVED_SECONDS = 10;
const SAVED_ITEMS = 1000;

/** Spaces out the retries of errors, so that an outage downstream is not met with more traffic than before it. */
export class RetryBudget {
  readonly #settings: PoolSettings['retryBudget'];
  readonly #most: number;
  #credit: number;
  #refilledAt: number;

  constructor(settings: PoolSettings['retryBudget'], now: number) {
    this.#settings = settings;
    this.#credit = settings ? settings.minPerSecond : 0;
    this.#most = settings ? Math.max(1, settings.minPerSecond * SAVED_SECONDS + settings.ratio * SAVED_ITEMS) : 0;
    this.#refilledAt = now;
  }

  /** A first attempt has started. */
  earn(): void {
    if (this.#settings) this.#credit = Math.min(this.#most, this.#credit + this.#settings.ratio);
  }

  /** Books one retry, and gives how long it must wait. A stored retry needs a time, so none waits for traffic alone. */
  spend(now: number): number {
    if (!this.#settings) return 0;
    const perMs = (this.#settings.minPerSecond || 1) / 1000;
    this.#credit = Math.min(this.#most, this.#credit + Math.max(0, now - this.#refilledAt) * perMs) - 1;
    this.#refilledAt = now;
    return this.#credit >= 0 ? 0 : -this.#credit / perMs;
  }
}
