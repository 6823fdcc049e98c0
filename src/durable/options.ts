/** What the names, times and run options of durable work must be in order to be stored. */
import {
  boolean,
  type CheckTable,
  check,
  invalidOption,
  oneOf,
  orInfinity,
  type Rule,
  readOptions,
  record,
  whole,
} from '../options/checks.js';
import { types } from '../platform/builtins.js';
import { ATTEMPT_CHECKS } from '../retry/policy.js';
import { MAX_DURATION_MS, MAX_KEY_BYTES, MAX_LIMIT, MAX_NAME_BYTES, MAX_PAGE } from './limits.js';
import type { Limit } from './types.js';

function within(value: unknown, least: number, most: number): boolean {
  return typeof value === 'number' && value >= least && value <= most;
}

/** Databases refuse NUL, and UTF-8 would make two different lone surrogates the same. */
function text(maxBytes: number): Rule {
  return check(
    `a string of 1 to ${maxBytes} bytes, well-formed and without NUL`,
    (value) =>
      typeof value === 'string' &&
      within(Buffer.byteLength(value), 1, maxBytes) &&
      value.isWellFormed() &&
      !value.includes('\0'),
  );
}

export const NAME = text(MAX_NAME_BYTES);
export const KEY = text(MAX_KEY_BYTES);
export const DURATION = check('milliseconds, from 0 to 100 years', (value) => within(value, 0, MAX_DURATION_MS));
export const WINDOW = orInfinity(DURATION);
export const PERIOD = check(
  'milliseconds, above 0 and up to 100 years',
  (value) => value !== 0 && DURATION.accepts(value),
);
export const TIME = check('a valid Date, or milliseconds since 1970, before the year 10000', (value) =>
  within(types.isDate(value) ? value.getTime() : value, 0, Date.UTC(10_000, 0) - 1),
);

const LIMIT_CHECKS: CheckTable = {
  key: KEY,
  concurrency: whole(1, MAX_LIMIT),
  perSecond: check(`a number from ${1 / MAX_LIMIT} to ${MAX_LIMIT}`, (value) =>
    within(value, 1 / MAX_LIMIT, MAX_LIMIT),
  ),
};

function limit(value: unknown, name: string): void {
  record(value, name);
  const { key, concurrency, perSecond } = readOptions('limit', value as Partial<Limit>, LIMIT_CHECKS);
  if (key === undefined) throw invalidOption(`${name} needs a "key", which names what is limited.`);
  if ((concurrency ?? perSecond) === undefined)
    throw invalidOption(`${name} needs "concurrency", "perSecond" or both.`);
}

export const RUN_CHECKS: CheckTable = {
  ...ATTEMPT_CHECKS,
  retryOnError: check('true or false (a function cannot be stored: give it to the pool)', boolean.accepts),
  deadlineMs: orInfinity(DURATION),
  priority: oneOf('high', 'normal', 'low'),
  group: NAME,
  affinity: check('a string or a number', (value) => typeof value === 'string' || Number.isFinite(value)),
  limit,
};

export const PAGE_CHECKS: CheckTable = { limit: whole(1, MAX_PAGE), after: KEY, order: oneOf('oldest', 'newest') };
