/** The shape of `Atomics.waitAsync`. */
type WaitAsync = (
  words: Int32Array,
  index: number,
  value: number,
) => { async: false } | { async: true; value: { then(callback: () => void): unknown } };

/**
 * One thread's wait on one word. A wait cannot be cancelled, so when something else has woken the thread, the wait
 * that is still pending serves for its next sleep.
 */
export class AsyncWait {
  private isPending = false;
  private readonly waitAsync: WaitAsync;
  private readonly onWake: () => void;

  constructor(waitAsync: WaitAsync, onWake: () => void) {
    this.waitAsync = waitAsync;
    this.onWake = onWake;
  }

  /** True if `onWake` will follow the next notification, and false if the word has changed already. */
  begin(words: Int32Array, index: number, value: number): boolean {
    if (this.isPending) return true;
    const wait = this.waitAsync(words, index, value);
    if (!wait.async) return false;
    this.isPending = true;
    wait.value.then(this.notified);
    return true;
  }

  readonly notified = (): void => {
    this.isPending = false;
    this.onWake();
  };
}
