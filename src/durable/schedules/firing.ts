/** Decides what a schedule does when its time has come, or when the clock has been set. It stores nothing. */
import { MAX_CATCH_UP_RUNS } from '../limits.js';
import type { Schedule } from './definition.js';
import type { NextTime } from './skipped-times.js';

/** A time that is this long past is missed even though the app was open: the machine slept, or the store was away. */
const MISSED_AFTER_MS = 60_000;

/** A clock that goes back by less than this is waited for, so that no time fires twice. */
export const SET_BACK_MS = 60_000;

export interface Moment {
  now: number;
  /** Times before this passed while no app was known to run. */
  openedAt: number;
  /** Whether the schedule's last run is unfinished. */
  busy: boolean;
}

/** What to do about a due schedule. */
export interface Firing extends Pick<Schedule, 'nextRunAt' | 'lateRuns'> {
  /** The time to start a run for, if any. */
  fire?: number;
}

/** Applies the policies to a schedule whose time `due` has come. Gives nothing if it must wait for its last run. */
export function decideFiring(
  { missed, overlap, lateRuns }: Pick<Schedule, 'missed' | 'overlap' | 'lateRuns'>,
  due: number,
  next: NextTime,
  { now, openedAt, busy }: Moment,
): Firing | undefined {
  const missedBefore = overlap === 'queue' ? openedAt : Math.max(openedAt, now - MISSED_AFTER_MS);
  const caughtUp = { nextRunAt: next(now), lateRuns: 0 };
  if (busy && overlap !== 'allow') {
    return overlap === 'queue' || (missed === 'all' && (due < missedBefore || lateRuns > 0)) ? undefined : caughtUp;
  }
  if (missed === 'all') {
    const following = next(due);
    const behind = following !== undefined && following <= now && lateRuns + 1 < MAX_CATCH_UP_RUNS;
    return behind ? { fire: due, nextRunAt: following, lateRuns: lateRuns + 1 } : { fire: due, ...caughtUp };
  }
  const fire = missed === 'skip' && due < missedBefore ? next(missedBefore - 1) : due;
  return fire !== undefined && fire <= now ? { fire, ...caughtUp } : caughtUp;
}

/**
 * Moves a schedule to the times of a clock that has been set back, since it would otherwise wait for as long as the
 * clock had been ahead. Nobody can tell which reading was the wrong one, so the old place is remembered: if the clock
 * leaps back there, the times in between have fired already and are not made up for. Gives nothing if all is in order.
 */
export function followClock(schedule: Schedule, next: NextTime, now: number): Partial<Schedule> | undefined {
  const { nextRunAt, lastRunAt, createdAt, movedAt = lastRunAt ?? createdAt, beforeSetBack } = schedule;
  if (nextRunAt === undefined) return undefined;
  if (now < movedAt - SET_BACK_MS) {
    const first = next(now);
    return {
      nextRunAt: first !== undefined && first === lastRunAt ? next(first) : first,
      movedAt: now,
      lateRuns: 0,
      beforeSetBack: { nextRunAt, movedAt },
    };
  }
  if (!beforeSetBack || now < beforeSetBack.movedAt) return undefined;
  const leapt = nextRunAt < Math.min(now - MISSED_AFTER_MS, beforeSetBack.nextRunAt);
  return { ...(leapt && beforeSetBack), beforeSetBack: undefined };
}
