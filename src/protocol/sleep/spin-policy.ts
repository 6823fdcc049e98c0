/** Decides, from a thread's waits so far, whether it should spin before it sleeps. */

/** A wait this short costs less spent spinning than spent falling asleep and being woken. */
const SHORT_WAIT_MS = 0.03;
/** A wait up to this long may be just the other side waking up, which spinning would spare it next time. */
const PROMISING_WAIT_MS = 0.4;
const TOLERATED_MISSES = 3;
const MAX_SKIPS = 512;

/** Spinning that does not pay is tried ever more seldom, and a quiet or steady load never spins. */
export class SpinPolicy {
  private readonly limitMs: number;
  private promising = false;
  private misses = 0;
  private skips = 0;
  private penalty = 1;

  constructor(limitMs: number) {
    this.limitMs = limitMs;
  }

  /** How long to spin before sleeping. */
  allowanceMs(): number {
    return this.promising && this.skips === 0 ? this.limitMs : 0;
  }

  /** Takes the length of every wait, spun or slept. */
  record(waitedMs: number): void {
    if (waitedMs < SHORT_WAIT_MS) {
      this.misses = 0;
      this.skips = 0;
      this.penalty = 1;
    } else if (this.skips > 0) {
      this.skips--;
    } else if (this.promising && ++this.misses > TOLERATED_MISSES) {
      this.misses = 0;
      this.penalty = Math.min(2 * this.penalty, MAX_SKIPS);
      this.skips = this.penalty;
    }
    this.promising = waitedMs < PROMISING_WAIT_MS;
  }
}
