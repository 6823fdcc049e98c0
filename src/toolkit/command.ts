/** Describes a command, and reads its arguments with complaints that say what to correct. */
import { type ParseArgsConfig, parseArgs } from 'node:util';
import { describeError } from '../api/errors.js';

/** One verb of the `skua` command. */
export interface Command {
  /** One line for the list of commands. */
  summary: string;
  /** What `--help` prints. */
  help: string;
  /** Rejects with a `UsageError` if it was called wrongly, and with any other error if it failed. */
  run(args: string[]): Promise<void>;
}

/** The arguments, or a file that they name, need correcting. */
export class UsageError extends Error {}

type Options = NonNullable<ParseArgsConfig['options']>;
type Parsed<Known extends Options> = ReturnType<typeof parseArgs<{ options: Known; allowPositionals: true }>>;

/** Node's `parseArgs`, whose complaints become usage errors. */
export function parseArguments<const Known extends Options>(args: string[], options: Known): Parsed<Known> {
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    // Node's further sentences are about `--`, which is seldom what was meant.
    const [complaint] = describeError(error).split(/\.\s/);
    const known = Object.keys(options).map((name) => `--${name}`);
    throw new UsageError(`${complaint}. The options are ${known.join(', ')}.`);
  }
}

/** Reads an option's value as a whole number from `min` to `max`. */
export function parseInteger(option: string, text: string, min: number, max: number): number {
  const value = /^\s*\d+\s*$/.test(text) ? Number(text) : Number.NaN;
  if (value >= min && value <= max) return value;
  throw new UsageError(`${option} takes whole numbers from ${min} to ${max}, not "${text}".`);
}

/** Splits a list as people type it: `1,2,4`, `1, 2, 4` or `1 2 4`. */
export function splitList(text: string): string[] {
  return text.split(/[\s,;]+/).filter(Boolean);
}
