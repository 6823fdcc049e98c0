/** Defines skua's own errors, and the helpers that word them. */

/** Every code that a `SkuaError` can carry. `docs/reference/errors.md` gives each one's cause and remedy. */
export type SkuaErrorCode =
  | 'SKUA_INVALID_OPTION'
  | 'SKUA_LOAD_FAILED'
  | 'SKUA_UNKNOWN_TASK'
  | 'SKUA_UNCLONEABLE'
  | 'SKUA_TOO_LARGE'
  | 'SKUA_UNREADABLE'
  | 'SKUA_QUEUE_FULL'
  | 'SKUA_TIMEOUT'
  | 'SKUA_DEADLINE'
  | 'SKUA_CLOSED'
  | 'SKUA_DEAD_LETTER'
  | 'SKUA_WORKER_EXIT'
  | 'SKUA_LEASE_EXPIRED'
  | 'SKUA_RETRY_AFTER'
  | 'SKUA_INVALID_JOIN'
  | 'SKUA_NO_TASK'
  | 'SKUA_NOT_ITERABLE'
  | 'SKUA_DIVERGED'
  | 'SKUA_UNKNOWN_HOST_FUNCTION'
  | 'SKUA_DEADLOCK'
  | 'SKUA_UNKNOWN_WORKFLOW'
  | 'SKUA_NONDETERMINISTIC'
  | 'SKUA_COMPENSATED'
  | 'SKUA_INVALID_CRON'
  | 'SKUA_LIMIT_CONFLICT'
  | 'SKUA_SOURCE_FAILED'
  | 'SKUA_STORE_LOCKED'
  | 'SKUA_STORE_FOREIGN'
  | 'SKUA_STORE_CORRUPT'
  | 'SKUA_STORE_VERSION'
  | 'SKUA_STORE_FULL'
  | 'SKUA_STORE_UNAVAILABLE'
  | 'SKUA_STORE_DENIED'
  | 'SKUA_STORE_FAILED'
  | 'SKUA_NOT_FOUND';

/** Why one attempt at an item ended without a result. */
export interface FailedAttempt {
  reason: 'crash' | 'lease' | 'timeout' | 'error';
  cause: unknown;
}

const BRAND = Symbol.for('skua.error');

/**
 * Until an error's stack is first read, V8 keeps the receiver of each frame. A caller that kept one error would so keep
 * the pool that made it, and all its memory, after `close`.
 */
export function releaseFrames<Made extends Error>(error: Made): Made {
  void error.stack;
  return error;
}

/** An error of skua itself, as opposed to one that a task threw. */
export class SkuaError extends Error {
  readonly code: SkuaErrorCode;
  /** With `SKUA_DEAD_LETTER`: how each attempt that counted towards `maxAttempts` ended, oldest first. */
  declare readonly attempts?: readonly FailedAttempt[];
  /** From `map` and `stream`: the position of the element that failed. */
  declare readonly index?: number;
  /** From `reduce` over `lines(path)`: the bytes of the lines that the failed call was given. `end` is exclusive. */
  declare readonly fileRange?: { path: string; start: number; end: number };
  /** From `enqueueMany`: the entries of the inputs that were stored before it failed. */
  declare readonly accepted?: readonly { id: string; duplicate: boolean }[];

  constructor(
    code: SkuaErrorCode,
    message: string,
    details?: { cause?: unknown; attempts?: readonly FailedAttempt[] },
  ) {
    super(message, details);
    this.code = code;
    if (details?.attempts) this.attempts = details.attempts;
    releaseFrames(this);
  }

  /**
   * Each thread, and the ESM and CommonJS builds, have a class of their own; `instanceof` holds across them. A subclass
   * inherits this method, and is tested in the ordinary way.
   */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: `this` is the class on the right of `instanceof`.
    if (this !== SkuaError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}

Object.defineProperties(SkuaError.prototype, {
  name: { value: 'SkuaError', writable: true, configurable: true },
  [BRAND]: { value: true },
});
// The codec knows the class by its name, which an application's own minifier would change.
Object.defineProperty(SkuaError, 'name', { value: 'SkuaError' });

export function hasCode(error: unknown, code: SkuaErrorCode): error is SkuaError {
  return error instanceof SkuaError && error.code === code;
}

/** The error of an aborted call, shaped as Node's own. */
export function abortError(reason?: unknown): Error {
  const error = new Error('The operation was aborted', { cause: reason });
  return releaseFrames(Object.assign(error, { name: 'AbortError', code: 'ABORT_ERR' }));
}

/** A thrown value in a few words, for use inside another error's message. */
export function describeError(error: unknown): string {
  try {
    return error instanceof Error ? error.message : String(error);
  } catch {
    return 'a value that cannot be printed';
  }
}

const MAX_NAMES_SHOWN = 50;

/** The error for a name that the task module does not export. */
export function unknownTask(name: unknown, tasks: readonly string[]): SkuaError {
  const more = tasks.length > MAX_NAMES_SHOWN ? ` and ${tasks.length - MAX_NAMES_SHOWN} more` : '';
  const known =
    tasks.length === 0 ? 'exports no functions' : `has ${tasks.slice(0, MAX_NAMES_SHOWN).join(', ')}${more}`;
  return new SkuaError(
    'SKUA_UNKNOWN_TASK',
    `There is no task "${describeError(name).slice(0, 200)}": the module ${known}`,
  );
}
