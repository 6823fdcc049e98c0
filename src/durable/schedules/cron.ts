/** Works out the times of a cron pattern in a time zone. */
import { Cron } from 'croner';
import { describeError } from '../../api/errors.js';
import { type CheckTable, check, checkValue, readOptions, string, whole } from '../../options/checks.js';
import { TIME } from '../options.js';
import { invalidCron, normalizeCron } from './dialect.js';
import { type NextTime, withSkippedTimes } from './skipped-times.js';

/** `Intl` also takes three-letter names that are not IANA's, and guesses: `BST` is Dhaka to it, and `AST` Anchorage. */
const GUESSED_ZONE = /^(?!UTC|UCT|GMT|[CEMW]ET|[EHM]ST|PRC|RO[CK])[a-z]{3}$/i;

function isTimeZone(value: unknown): boolean {
  if (typeof value !== 'string' || GUESSED_ZONE.test(value)) return false;
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone: value }));
  } catch {
    return false;
  }
}

export const TIME_ZONE = check("an IANA time zone, such as 'Europe/Oslo'", isTimeZone);
const NEXT_RUNS_CHECKS: CheckTable = { timezone: TIME_ZONE, from: TIME, count: whole(1, 10_000) };

/** Throws `SKUA_INVALID_CRON` for a pattern that is malformed, ambiguous or can never fire. */
export function parseCron(pattern: string, timezone: string): NextTime {
  checkValue('A cron pattern', pattern, string);
  const normalized = normalizeCron(pattern);
  let cron: Cron;
  try {
    // By default croner would drop 02:30 from `30 2,14 * * *` on the day that the clocks skip it.
    cron = new Cron(normalized, { timezone, fixedTimeRule: 'no-wildcard' });
  } catch (error) {
    throw invalidCron(pattern, `cannot be used: ${describeError(error)}`);
  }
  const next = withSkippedTimes((after) => cron.nextRun(new Date(after))?.getTime(), normalized, timezone);
  if (next(Date.now()) === undefined) {
    throw invalidCron(pattern, 'can never fire: no date has its day-of-month together with its month and day-of-week');
  }
  return next;
}

/** The options of `nextRuns`. */
export interface NextRunsOptions {
  /** An IANA name. Default `'UTC'`. */
  timezone?: string;
  /** Only times later than this. Default now. */
  from?: Date | number;
  /** Default 5, at most 10,000. */
  count?: number;
}

/** When a schedule with this pattern would fire. Throws `SKUA_INVALID_CRON`, naming the field, for a bad pattern. */
export function nextRuns(cron: string, options?: NextRunsOptions): Date[] {
  const { timezone = 'UTC', from = Date.now(), count = 5 } = readOptions('nextRuns', options, NEXT_RUNS_CHECKS);
  const next = parseCron(cron, timezone);
  const runs: Date[] = [];
  for (let at = next(Number(from)); at !== undefined && runs.length < count; at = next(at)) runs.push(new Date(at));
  return runs;
}
