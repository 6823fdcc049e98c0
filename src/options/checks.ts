/** Checks the options and arguments that users give, and refuses a bad one by name with `SKUA_INVALID_OPTION`. */
import { SkuaError } from '../api/errors.js';
import { inspect } from '../platform/builtins.js';

/** Throws `SKUA_INVALID_OPTION` unless the value will do for the named option. */
export type Check = (value: unknown, name: string) => void;
export type Checks = ReadonlyMap<string, Check>;
export type CheckTable = Readonly<Record<string, Check>>;

/** A check that can also be asked without throwing, so that other checks can be built from it. */
export interface Rule extends Check {
  readonly expected: string;
  readonly accepts: (value: unknown) => boolean;
}

export function invalidOption(message: string, cause?: unknown): SkuaError {
  return new SkuaError('SKUA_INVALID_OPTION', message, cause === undefined ? undefined : { cause });
}

/** A value in brief, for a message. */
export function show(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 5, breakLength: Infinity });
}

export function mustBe(name: string, expected: string, value: unknown, advice?: string): SkuaError {
  return invalidOption(`${name} must be ${expected}, not ${show(value)}${advice ? `. ${advice}` : ''}`);
}

export function check(expected: string, accepts: (value: unknown) => boolean): Rule {
  const refuseOthers: Check = (value, name) => {
    if (!accepts(value)) throw mustBe(name, expected, value);
  };
  return Object.assign(refuseOthers, { expected, accepts });
}

/** Checks an argument. `name` is how the message refers to it. */
export function checkValue(name: string, value: unknown, checkOne: Check): void {
  checkOne(value, name);
}

export function checks(table: CheckTable): Checks {
  return new Map(Object.entries(table));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** With no `most`, `Infinity` will do. */
export function whole(least: number, most = Infinity): Rule {
  const range = most === Infinity ? `of at least ${least}` : `from ${least} to ${most}`;
  return check(
    `a whole number ${range}`,
    (value) => typeof value === 'number' && Math.floor(value) === value && value >= least && value <= most,
  );
}

export function orInfinity({ expected, accepts }: Rule): Rule {
  return check(`${expected}, or Infinity`, (value) => value === Infinity || accepts(value));
}

export function oneOf(...choices: string[]): Rule {
  return check(choices.map((choice) => `'${choice}'`).join(' or '), (value) => choices.includes(value as string));
}

export const positive = check('a number above 0', (value) => typeof value === 'number' && value > 0);
export const notNegative = check('a number of at least 0', (value) => typeof value === 'number' && value >= 0);
export const finite = check('a finite number of at least 0', (value) => Number.isFinite(value) && Number(value) >= 0);
export const callable = check('a function', (value) => typeof value === 'function');
export const boolean = check('true or false', (value) => typeof value === 'boolean');
export const string = check('a string', (value) => typeof value === 'string');
export const record = check('an object', isRecord);
export const list = check('an array', Array.isArray);
export const anything: Check = () => {};

/** An object with these fields, each optional. */
export function fields(table: CheckTable): Check {
  const known = checks(table);
  const checkFields: Check = (value, name) => checkOptions(value, known, name, `${name}.`);
  return Object.assign(checkFields, { table });
}

/** An object with any keys, and values that pass `each`. */
export function recordOf(each: Check): Check {
  return (value, name) => {
    if (!isRecord(value) || value instanceof Map) throw mustBe(name, 'a plain object', value);
    for (const [key, entry] of Object.entries(value)) each(entry, `${name}.${key}`);
  };
}

/** Names the option that was probably meant, or else all of them. */
function suggestion(name: string, names: string[], prefix: string): string {
  const lower = name.toLowerCase();
  const near = names.find((other) => [lower, `${lower}ms`, `${lower}s`].includes(other.toLowerCase()));
  return near ? `Did you mean ${prefix}${near}?` : `The options are ${names.join(', ')}`;
}

/** Checks options where they lie, which allocates nothing. An option that is `undefined` counts as not given. */
export function checkOptions(options: unknown, known: Checks, what = 'The options', prefix = ''): void {
  if (!isRecord(options)) throw mustBe(what, 'an object', options);
  checkEntries(options, known, prefix);
}

/** The rest of `checkOptions`, for a caller that has its own words for options that are no object. */
export function checkEntries(options: Record<string, unknown>, known: Checks, prefix = ''): void {
  for (const name in options) {
    const value = options[name];
    if (value === undefined) continue;
    const checkOne = known.get(name);
    if (checkOne === undefined) {
      throw invalidOption(`There is no option ${prefix}${name}. ${suggestion(name, [...known.keys()], prefix)}`);
    }
    checkOne(value, prefix + name);
  }
}

/**
 * Gives a checked copy of the options of the method `owner`, for a caller that keeps or stores them. The copy leaves out
 * those that are `undefined`, and objects that are checked by `fields` are copied too.
 */
export function readOptions<Options extends object>(
  owner: string,
  options: Options | undefined,
  table: CheckTable,
): Options {
  const copy: Record<string, unknown> = {};
  if (options === undefined) return copy as Options;
  record(options, `The options of ${owner}`);
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (!Object.hasOwn(table, name)) {
      throw invalidOption(`${owner} has no option "${name}". ${suggestion(name, Object.keys(table), '')}`);
    }
    const checkOne: Check & { table?: CheckTable } = table[name];
    (checkOne.table ? record : checkOne)(value, `The option "${name}" of ${owner}`);
    copy[name] = checkOne.table ? readOptions(name, value, checkOne.table) : value;
  }
  return copy as Options;
}
