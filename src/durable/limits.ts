/** The largest sizes, counts and durations that durable work accepts. */

/** In UTF-8, for the name of a task, workflow, step, signal, schedule, event or group. */
export const MAX_NAME_BYTES = 256;
export const MAX_KEY_BYTES = 1024;
/** For one input, result or signal, as it is stored. */
export const MAX_VALUE_BYTES = 64 * 2 ** 20;
/** For a captured context, and for a value of `ctx.progress`. Both are stored again and again. */
export const MAX_NOTE_BYTES = 64 * 2 ** 10;
/** For a limit's `concurrency` and `perSecond`. The least rate is its inverse. */
export const MAX_LIMIT = 1_000_000;
/** A hundred years: the longest delay, sleep or window that is not `Infinity`. */
export const MAX_DURATION_MS = 100 * 365.25 * 86_400_000;
export const MAX_PAGE = 10_000;
export const MAX_MAP_ELEMENTS = 250_000;
/** A step takes two. */
export const MAX_HISTORY_EVENTS = 1_000_000;
/** Late runs that a schedule with `missed: 'all'` makes up for in a row. */
export const MAX_CATCH_UP_RUNS = 1000;
/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
