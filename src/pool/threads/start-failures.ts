/** Remembers which workers of a group cannot get a thread to load, and says when each is to try again. */
import { now } from '../../platform/clock.js';

const FIRST_RETRY_MS = 100;
/** This also bounds how long a call waits for a worker that is down. */
const LONGEST_RETRY_MS = 2000;
/** A worker is down after this many failures in a row, or after slow ones that have taken this long together. */
const DOWN_AFTER_FAILURES = 5;
const DOWN_AFTER_MS = 10_000;
/** A failure that comes this long after the last try has a cause of its own. */
const FORGET_AFTER_MS = 10_000;

/** The failures of one worker since it last loaded. */
interface Streak {
  count: number;
  beganAt: number;
  endedAt: number;
  cause: unknown;
}

export class StartFailures {
  private readonly streaks = new Map<number, Streak>();

  /** Records a try that began at `startedAt`, and says whether it is the first to fail in this group for a while. */
  add(index: number, startedAt: number, cause: unknown): boolean {
    const isRecent = ({ endedAt }: Streak): boolean => startedAt - endedAt < FORGET_AFTER_MS;
    const isNews = ![...this.streaks.values()].some(isRecent);
    const earlier = this.streaks.get(index);
    const { count, beganAt } = earlier && isRecent(earlier) ? earlier : { count: 0, beganAt: startedAt };
    this.streaks.set(index, { count: count + 1, beganAt, endedAt: now(), cause });
    return isNews;
  }

  clear(index: number): void {
    this.streaks.delete(index);
  }

  has(index: number): boolean {
    return this.streaks.has(index);
  }

  causeOf(index: number): unknown {
    return this.streaks.get(index)?.cause;
  }

  /** Whether the fault has lasted too long for calls to go on waiting for this worker. */
  isDown(index: number): boolean {
    const streak = this.streaks.get(index);
    if (streak === undefined || streak.count < 2) return false;
    return streak.count >= DOWN_AFTER_FAILURES || streak.endedAt - streak.beganAt >= DOWN_AFTER_MS;
  }

  retryDelayMs(index: number): number {
    const { count } = this.streaks.get(index) as Streak;
    return Math.min(FIRST_RETRY_MS * 2 ** (count - 1), LONGEST_RETRY_MS);
  }
}
