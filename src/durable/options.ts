import { types } from 'node:util';
import { invalidOption, isRecord, mustBe } from '../options/checks.js';
import { MAX_DURATION_MS, MAX_KEY_BYTES, MAX_NAME_BYTES, MAX_PAGE } from './limits.js';

/** What an option's value must be. */
export interface Rule {
  expected: string;
  accepts(value: unknown): boolean;
  /** For an object: the rules of its own options. */
  fields?: Rules;
}

export type Rules = Readonly<Record<string, Rule>>;

export function rule(expected: string, accepts: Rule['accepts']): Rule {
  return { expected, accepts };
}

export function oneOf(...choices: readonly string[]): Rule {
  return rule(`one of ${choices.map((choice) => `'${choice}'`).join(', ')}`, (value) =>
    choices.includes(value as string),
  );
}

export function wholeNumber(least: number, most: number): Rule {
  return rule(
    `a whole number from ${least} to ${most}`,
    (value) => Number.isInteger(value) && within(value, least, most),
  );
}

function within(value: unknown, least: number, most: number): boolean {
  return typeof value === 'number' && value >= least && value <= most;
}

export function orInfinity({ expected, accepts }: Rule): Rule {
  return rule(`${expected}, or Infinity`, (value) => value === Number.POSITIVE_INFINITY || accepts(value));
}

/** Databases refuse NUL, and UTF-8 would make two different lone surrogates the same. */
function text(maxBytes: number): Rule {
  return rule(
    `a string of 1 to ${maxBytes} bytes, well-formed and without NUL`,
    (value) =>
      typeof value === 'string' &&
      within(Buffer.byteLength(value), 1, maxBytes) &&
      value.isWellFormed() &&
      !value.includes('\0'),
  );
}

export const ANYTHING = rule('anything', () => true);
export const BOOLEAN = rule('true or false', (value) => typeof value === 'boolean');
export const FUNCTION = rule('a function', (value) => typeof value === 'function');
export const STRING = rule('a string', (value) => typeof value === 'string');
export const OBJECT = rule('an object', isRecord);
export const NAME = text(MAX_NAME_BYTES);
export const KEY = text(MAX_KEY_BYTES);
export const DURATION = rule('milliseconds, from 0 to 100 years', (value) => within(value, 0, MAX_DURATION_MS));
export const PERIOD = rule(
  'milliseconds, above 0 and up to 100 years',
  (value) => value !== 0 && DURATION.accepts(value),
);
export const TIME = rule('a valid Date, or milliseconds since 1970, before the year 10000', (value) =>
  within(types.isDate(value) ? value.getTime() : value, 0, Date.UTC(10_000, 0) - 1),
);

export const RUN_RULES: Rules = {
  leaseMs: orInfinity(PERIOD),
  timeoutMs: orInfinity(PERIOD),
  deadlineMs: orInfinity(DURATION),
  maxAttempts: orInfinity(wholeNumber(1, Number.MAX_SAFE_INTEGER)),
  retryOnError: { ...BOOLEAN, expected: 'true or false (a function cannot be stored: give it to the pool)' },
  backoff: {
    ...OBJECT,
    fields: {
      initialMs: DURATION,
      factor: rule('a finite number, at least 1', (value) => within(value, 1, Number.MAX_VALUE)),
      maxMs: orInfinity(DURATION),
      jitter: oneOf('full', 'none'),
    },
  },
  priority: oneOf('high', 'normal', 'low'),
  group: NAME,
  affinity: rule('a string or a number', (value) => typeof value === 'string' || Number.isFinite(value)),
};

export const PAGE_RULES: Rules = { limit: wholeNumber(1, MAX_PAGE), after: KEY, order: oneOf('oldest', 'newest') };

/** Throws unless the value meets the rule. `label` is how the message names it. */
export function check(label: string, value: unknown, { expected, accepts }: Rule): void {
  if (!accepts(value)) throw mustBe(label, expected, value);
}

/** A checked copy of the options, without those that are `undefined`. */
export function readOptions<Options extends object>(
  owner: string,
  options: Options | undefined,
  rules: Rules,
): Options {
  const copy: Record<string, unknown> = {};
  if (options === undefined) return copy as Options;
  check(`The options of ${owner}`, options, OBJECT);
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (!Object.hasOwn(rules, name)) {
      throw invalidOption(`${owner} has no option "${name}". Its options are ${Object.keys(rules).join(', ')}.`);
    }
    check(`The option "${name}" of ${owner}`, value, rules[name]);
    const { fields } = rules[name];
    copy[name] = fields ? readOptions(name, value, fields) : value;
  }
  return copy as Options;
}
