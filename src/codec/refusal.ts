// Turns the reason why a value cannot be encoded into an error that gives the path to the part at fault.

import { describeError, SkuaError } from '../api/errors.js';

/** How many steps of a path are printed at each of its ends. */
const PATH_ENDS = 12;
const KEY_CHARACTERS = 80;

/** Why a value cannot be encoded. It gathers its path as the stack unwinds, so that success pays nothing for one. */
export class Refusal {
  readonly tooLarge: boolean;
  readonly #reason: string;
  readonly #details: { cause: unknown } | undefined;
  readonly #path: string[] = [];

  constructor(reason: string, tooLarge = false, details?: { cause: unknown }) {
    this.tooLarge = tooLarge;
    this.#reason = reason;
    this.#details = details;
  }

  /** Whatever was thrown while encoding: a refusal, a stack overflow, or a getter's own error. */
  static from(thrown: unknown): Refusal {
    if (typeof thrown === 'object' && thrown !== null && #path in thrown) return thrown;
    const message = describeError(thrown);
    return message === 'Maximum call stack size exceeded'
      ? new Refusal('it is nested too deep for the stack', true, { cause: thrown })
      : new Refusal(`reading it threw: ${message}`, false, { cause: thrown });
  }

  /** Adds the step that led to the refused value. */
  via(step: string): this {
    this.#path.unshift(step);
    return this;
  }

  toError(root: string): SkuaError {
    const path = this.#path;
    if (path.length > 2 * PATH_ENDS) path.splice(PATH_ENDS, path.length - 2 * PATH_ENDS, '…');
    return new SkuaError(
      this.tooLarge ? 'SKUA_TOO_LARGE' : 'SKUA_UNCLONEABLE',
      `${root}${path.join('')} ${this.tooLarge ? 'is too large' : 'cannot be cloned'}: ${this.#reason}`,
      this.#details,
    );
  }
}

/** What to throw on when encoding the property or element `key` threw. */
export function refusalAt(thrown: unknown, key: string | number): Refusal {
  const text = `${key}`.slice(0, KEY_CHARACTERS);
  const step = /^[a-z_$][\w$]*$/i.test(text) ? `.${text}` : `[${/^\d+$/.test(text) ? text : JSON.stringify(text)}]`;
  return Refusal.from(thrown).via(step);
}
