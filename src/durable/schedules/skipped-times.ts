/**
 * Fires a fixed time that the clocks skip just before midnight. croner moves a skipped time to the end of its gap only
 * if that is on the same date, and otherwise drops it.
 */
import { Cron } from 'croner';

const SECOND_MS = 1000;
const DAY_MS = 86_400_000;

/** The first time of a schedule that is later than `after`. */
export type NextTime = (after: number) => number | undefined;

/** Gives what a clock in the zone shows at an instant, as the instant at which a clock in UTC shows the same. */
function wallClock(timeZone: string): (at: number) => number {
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  return (at) => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(format.format(at)) ?? [];
    return at + (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) * SECOND_MS;
  };
}

/** `pattern` has six fields of numbers. One with `*` or a step in its time fields goes by real time, and needs nothing. */
export function withSkippedTimes(next: NextTime, pattern: string, timezone: string): NextTime {
  if (timezone === 'UTC' || /[*/]/.test(pattern.split(' ', 3).join())) return next;
  const withoutZone = new Cron(pattern, { utcOffset: 0 });
  const shownAt = wallClock(timezone);
  return (after) => {
    const found = next(after);
    const wanted = withoutZone.nextRun(new Date(shownAt(after)))?.getTime();
    if (found === undefined || wanted === undefined || shownAt(found) === wanted) return found;
    // Bisects for the first second at which the clock shows the wanted time or a later one.
    let [before, reached] = [wanted - DAY_MS, wanted + DAY_MS];
    while (reached - before > SECOND_MS) {
      const middle = before + Math.floor((reached - before) / 2 / SECOND_MS) * SECOND_MS;
      if (shownAt(middle) < wanted) before = middle;
      else reached = middle;
    }
    return shownAt(reached) > wanted && reached > after ? Math.min(reached, found) : found;
  };
}
