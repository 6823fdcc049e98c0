import { SkuaError } from '../api/errors.js';
import { inspect } from '../platform/builtins.js';

/** Throws `SKUA_INVALID_OPTION` unless the value will do for the named option. */
export type Check = (value: unknown, name: string) => void;
export type Checks = ReadonlyMap<string, Check>;

export function invalidOption(message: string, cause?: unknown): SkuaError {
  return new SkuaError('SKUA_INVALID_OPTION', message, cause === undefined ? undefined : { cause });
}

export function mustBe(name: string, expected: string, value: unknown): SkuaError {
  const shown = inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 5, breakLength: Infinity });
  return invalidOption(`${name} must be ${expected}, not ${shown}`);
}

export function check(expected: string, accepts: (value: unknown) => boolean): Check {
  return (value, name) => {
    if (!accepts(value)) throw mustBe(name, expected, value);
  };
}

export function checks(table: Record<string, Check>): Checks {
  return new Map(Object.entries(table));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** With no `most`, `Infinity` will do. */
export function whole(least: number, most = Infinity): Check {
  const range = most === Infinity ? `of at least ${least}` : `from ${least} to ${most}`;
  return check(
    `a whole number ${range}`,
    (value) => typeof value === 'number' && Math.floor(value) === value && value >= least && value <= most,
  );
}

export function oneOf(...choices: string[]): Check {
  return check(choices.map((choice) => `'${choice}'`).join(' or '), (value) => choices.includes(value as string));
}

export const positive = check('a number above 0', (value) => typeof value === 'number' && value > 0);
export const notNegative = check('a number of at least 0', (value) => typeof value === 'number' && value >= 0);
export const finite = check('a finite number of at least 0', (value) => Number.isFinite(value) && Number(value) >= 0);
export const callable = check('a function', (value) => typeof value === 'function');
export const list = check('an array', Array.isArray);
export const anything: Check = () => {};

/** An object with these fields, each optional. */
export function fields(table: Record<string, Check>): Check {
  const known = checks(table);
  return (value, name) => checkOptions(value, known, name, `${name}.`);
}

/** An object with any keys, and values that pass `each`. */
export function recordOf(each: Check): Check {
  return (value, name) => {
    if (!isRecord(value) || value instanceof Map) throw mustBe(name, 'a plain object', value);
    for (const [key, entry] of Object.entries(value)) each(entry, `${name}.${key}`);
  };
}

function unknownOption(name: string, known: Checks, prefix: string): SkuaError {
  const lower = name.toLowerCase();
  const names = [...known.keys()];
  const near = names.find((other) => [lower, `${lower}ms`, `${lower}s`].includes(other.toLowerCase()));
  const help = near ? `Did you mean ${prefix}${near}?` : `The options are ${names.join(', ')}`;
  return invalidOption(`There is no option ${prefix}${name}. ${help}`);
}

/** An option that is `undefined` counts as not given. */
export function checkOptions(options: unknown, known: Checks, what = 'The options', prefix = ''): void {
  if (!isRecord(options)) throw mustBe(what, 'an object', options);
  for (const name in options) {
    const checkOne = known.get(name);
    if (checkOne === undefined) throw unknownOption(name, known, prefix);
    const value = options[name];
    if (value !== undefined) checkOne(value, prefix + name);
  }
}
