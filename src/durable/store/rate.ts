// What every store works out in the same way for a limit: its rate, and its refusal of other numbers.
//
// Claims are spaced evenly, so all that a store keeps for a key is the time from which its next claim may be made.

import { SkuaError } from '../../api/errors.js';
import type { Limit, LimitNumbers } from './contract.js';

/** A claimer that comes this late may make up for it. Without that, a high rate would need a call for each claim. */
const CATCH_UP_MS = 25;
/** A claim's `now` may be older than that of one which went before it, by as long as it has waited for a lock. */
const CLOCK_SLACK_MS = 60_000;

/** The interval is longer by the catch-up's share, so that no second has more than `perSecond` claims even with it. */
function intervalMs(perSecond: number): number {
  return (1000 + CATCH_UP_MS) / perSecond;
}

/** A time further ahead than any claim could have set it was set by a clock that has gone back since, and is void. */
function trusted(perSecond: number, nextAt: number, now: number): number {
  return nextAt > now + intervalMs(perSecond) + CLOCK_SLACK_MS ? 0 : nextAt;
}

/** How many claims may be made now. `nextAt` is 0 for a key that has had none. */
export function claimsAllowed(perSecond: number, nextAt: number, now: number): number {
  const late = now - trusted(perSecond, nextAt, now);
  if (late < 0) return 0;
  return Math.floor(Math.min(late, CATCH_UP_MS) / intervalMs(perSecond)) + 1;
}

/** The key's `nextAt` once `count` claims have been made now. */
export function nextAtAfter(perSecond: number, nextAt: number, now: number, count: number): number {
  return Math.max(trusted(perSecond, nextAt, now), now - CATCH_UP_MS) + count * intervalMs(perSecond);
}

export function isSameLimit(left: LimitNumbers, right: LimitNumbers): boolean {
  return left.concurrency === right.concurrency && left.perSecond === right.perSecond;
}

/** `consequence` tells the reader what has become of the work that wanted other numbers. */
export function limitConflict(wanted: Limit, inForce: LimitNumbers, consequence: string): SkuaError {
  const numbers = ({ concurrency, perSecond }: LimitNumbers) => JSON.stringify({ concurrency, perSecond });
  return new SkuaError(
    'SKUA_LIMIT_CONFLICT',
    `The limit ${JSON.stringify(wanted.key)} is ${numbers(inForce)} for work that has not finished, so it cannot be ${numbers(wanted)}. ${consequence}`,
  );
}

/** Throws unless a new run's limit has the numbers that are in force for its key. */
export function assertSameLimit(wanted: Limit, inForce: LimitNumbers): void {
  if (!isSameLimit(wanted, inForce)) throw limitConflict(wanted, inForce, 'Use the same numbers or another key.');
}
