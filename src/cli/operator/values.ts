/** Reads the values and times that an operator types on the command line. */
import { describeError } from '../../api/errors.js';
import { parseTypedJson } from '../../observe/typed-json.js';
import { UsageError } from '../../toolkit/command.js';

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d))?$/i;

function remedyFor(text: string): string {
  if (!/[{[]/.test(text)) return 'Give JSON such as true, false, 42 or {"by":"ops"}, or for a string add --text.';
  if (text.includes('"')) return 'JSON has straight double quotes, and no comments, trailing commas, NaN or Infinity.';
  return `Names and strings need straight double quotes, which a shell removes unless the whole is quoted: '{"by":"ops"}'.`;
}

/** Text is never guessed at: `no` or `False` taken as a string would be a true answer. */
export function parseValue(text: string): unknown {
  try {
    return parseTypedJson(text);
  } catch (error) {
    if (error instanceof RangeError) throw new UsageError(error.message);
    throw new UsageError(`the value is not JSON (${describeError(error)}). ${remedyFor(text)}`);
  }
}

/** A time of day needs its offset: it could be meant in UTC or in some local zone. */
export function parseTime(option: string, text: string): number {
  const [, date, time = '00:00', offset = 'Z'] = ISO_TIME.exec(text.trim()) ?? [];
  const at = Date.parse(`${date}T${time}${offset}`);
  // `Date.parse` takes 30 February for a day in March.
  if (!Number.isNaN(at) && new Date(date).toISOString().startsWith(date)) return at;
  throw new UsageError(`${option} takes a date, or a time with its offset such as 2030-01-31T08:00Z, not "${text}".`);
}
