/** The checks for the options of `run`, the parallel loops and `close`. */
import type { SkuaError } from '../../api/errors.js';
import type { MapOptions, RangeOptions, RunOptions } from '../../api/pool-types.js';
import {
  anything,
  boolean,
  type Check,
  callable,
  check,
  checkEntries,
  checks,
  finite,
  isRecord,
  list,
  mustBe,
  notNegative,
  oneOf,
  show,
  whole,
} from '../../options/checks.js';
import { ATTEMPT_CHECKS } from '../../retry/policy.js';

const MAX_KEY_LENGTH = 4096;

function isSignal(value: unknown): value is AbortSignal {
  // On Node 20 each signal has a hidden class of its own, which makes reading its properties slow.
  if (value instanceof AbortSignal) return true;
  const signal = value as AbortSignal | null;
  return typeof signal?.aborted === 'boolean' && typeof signal.addEventListener === 'function';
}

const shortString = (value: unknown): boolean => typeof value === 'string' && value.length <= MAX_KEY_LENGTH;

const call = {
  ...ATTEMPT_CHECKS,
  signal: check('an AbortSignal', isSignal),
  deadlineMs: notNegative,
  graceMs: notNegative,
  priority: oneOf('high', 'normal', 'low'),
  group: check('a string', (value) => typeof value === 'string'),
  onProgress: callable,
};

const run: Record<keyof RunOptions, Check> = {
  ...call,
  affinity: check(
    `a number, or a string of at most ${MAX_KEY_LENGTH} characters`,
    (value) => shortString(value) || (typeof value === 'number' && !Number.isNaN(value)),
  ),
  key: check(`a string of at most ${MAX_KEY_LENGTH} characters`, shortString),
  delayMs: finite,
  transfer: list,
};

const map: Record<keyof MapOptions<never>, Check> = {
  ...run,
  onError: oneOf('throw', 'collect'),
  key: callable,
  affinity: callable,
  transfer: callable,
};

const range: Record<keyof RangeOptions, Check> = { ...call, grain: whole(1, Number.MAX_SAFE_INTEGER) };

const { key: _, ...iterate } = run;

export const RUN_CHECKS = checks(run);
export const ITERATE_CHECKS = checks(iterate);
export const MAP_CHECKS = checks(map);
export const STREAM_CHECKS = checks({ ...map, ordered: check('a boolean', (value) => typeof value === 'boolean') });
export const RANGE_CHECKS = checks(range);
const REDUCE_CHECKS = checks({ ...range, initial: anything });
export const BROADCAST_CHECKS = checks({ sticky: boolean });
export const CLOSE_CHECKS = checks({ timeoutMs: notNegative });

/** What is no object, in the place of the options of `run`, was probably meant as the task's second argument. */
function misplacedArgument(task: unknown, value: unknown): SkuaError {
  const member = typeof task === 'string' && /^[a-z_$][\w$]*$/i.test(task) ? `.${task}` : `[${show(task)}]`;
  return mustBe('The options', 'an object', value, `To pass several arguments, call pool.tasks${member}(…)`);
}

export function checkRunOptions(task: string, options: unknown): void {
  if (!isRecord(options)) throw misplacedArgument(task, options);
  checkEntries(options, RUN_CHECKS);
}

/** The options of a fold stand where `Array.prototype.reduce` takes its initial value. */
export function misplacedInitial(value: unknown): SkuaError {
  const example = Object(value) === value ? '{ initial }' : `{ initial: ${show(value)} }`;
  return mustBe('The options', `an object, such as ${example}`, value);
}

export function checkReduceOptions(options: unknown): void {
  if (!isRecord(options)) throw misplacedInitial(options);
  checkEntries(options, REDUCE_CHECKS);
}
