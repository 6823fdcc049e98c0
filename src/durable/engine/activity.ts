/** Counts the work that is under way, so that someone can wait until there is none. */
export class Activity {
  #count = 0;
  #waiters: (() => void)[] = [];

  get isIdle(): boolean {
    return this.#count === 0;
  }

  begin(count = 1): void {
    this.#count += count;
  }

  end(): void {
    if (--this.#count > 0 || this.#waiters.length === 0) return;
    for (const resolve of this.#waiters.splice(0)) resolve();
  }

  /** Resolves when nothing is under way. New work may have begun by the time that the caller goes on. */
  idle(): Promise<void> {
    return this.isIdle ? Promise.resolve() : new Promise((resolve) => this.#waiters.push(resolve));
  }
}
