// The cron dialect. Everything is checked here and reduced to plain numbers, so that a mistake is named by its field and
// croner only computes times.

import { SkuaError } from '../../api/errors.js';

const MAX_PATTERN_LENGTH = 1000;

interface Field {
  label: string;
  least: number;
  most: number;
  /** From `least` on. */
  names?: readonly string[];
}

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const WEEKDAYS = 'sunday monday tuesday wednesday thursday friday saturday'.split(' ');
const DAY: Field = { label: 'day-of-month', least: 1, most: 31 };
const WEEKDAY: Field = { label: 'day-of-week', least: 0, most: 7, names: WEEKDAYS };
const FIELDS: readonly Field[] = [
  { label: 'second', least: 0, most: 59 },
  { label: 'minute', least: 0, most: 59 },
  { label: 'hour', least: 0, most: 23 },
  DAY,
  { label: 'month', least: 1, most: 12, names: MONTHS },
  WEEKDAY,
];

const NICKNAMES = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);

export function invalidCron(pattern: string, reason: string): SkuaError {
  return new SkuaError('SKUA_INVALID_CRON', `The cron pattern ${JSON.stringify(pattern.slice(0, 100))} ${reason}.`);
}

type Refuse = (reason: string) => never;

function readNumber(text: string, { least, most, names }: Field, refuse: Refuse): number {
  const named = text.length >= 3 ? (names?.findIndex((name) => name.startsWith(text)) ?? -1) : -1;
  if (named >= 0) return least + named;
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  return refuse(`"${text}" is not a number from ${least} to ${most}${names ? ' or a name' : ''}`);
}

/** `L`, `LW`, `15W`, `FRI#2`, `FRI#L` and `5L`. */
function readCalendarItem(item: string, field: Field, refuse: Refuse): string | undefined {
  if (field === DAY) {
    if (item === 'l' || item === 'lw') return item.toUpperCase();
    return /^\d+w$/.test(item) ? `${readNumber(item.slice(0, -1), field, refuse)}W` : undefined;
  }
  const [, day, nth] = (field === WEEKDAY && (/^(\w+)#(.*)$/.exec(item) ?? /^(\d|[a-z]{3})(l)$/.exec(item))) || [];
  if (day === undefined) return undefined;
  if (!/^[1-5l]$/.test(nth)) refuse(`"#${nth}" is not one of #1 to #5 or #L`);
  return `${readNumber(day, field, refuse) % 7}#${nth.toUpperCase()}`;
}

function readItem(item: string, field: Field, refuse: Refuse): string {
  const calendarItem = readCalendarItem(item, field, refuse);
  if (calendarItem) return calendarItem;
  const [, from, to, step] =
    /^(\*|\w+)(?:-(\w+))?(?:\/(\d+))?$/.exec(item) ?? refuse(`"${item}" is not a value, a range or a step`);
  const size = field === WEEKDAY ? 7 : field.most - field.least + 1;
  if (step !== undefined && !(Number(step) >= 1 && Number(step) <= size)) {
    refuse(`the step ${step} is not from 1 to ${size}; a step does not carry into the next field`);
  }
  const stepped = step === undefined ? '' : `/${Number(step)}`;
  if (from === '*' && to === undefined) return `*${stepped}`;
  const first = readNumber(from, field, refuse);
  if (to === undefined && step === undefined) return `${first}`;
  let last = to === undefined ? Math.max(first, field.least + size - 1) : readNumber(to, field, refuse);
  if (field === WEEKDAY && last === 0 && first > 0) last = 7;
  if (last < first) refuse(`the range "${item}" runs backwards; write it as two ranges`);
  return first === last ? `${first}` : `${first}-${last}${stepped}`;
}

/** Undoes what an environment file or a word processor adds: quotes, invisible marks, long dashes and stray spaces. */
function tidied(pattern: string): string {
  return pattern
    .replace(/\p{Cf}/gu, '')
    .trim()
    .replace(/^['"‘“](.*)['"’”]$/s, '$1')
    .trim()
    .toLowerCase()
    .replace(/[\p{Pd}−]/gu, '-')
    .replace(/\s+-\s+/g, '-')
    .replace(/\s*,\s*/g, ',');
}

/** The pattern as six fields of numbers. Throws `SKUA_INVALID_CRON`. */
export function normalizeCron(pattern: string): string {
  if (pattern.length > MAX_PATTERN_LENGTH)
    throw invalidCron(pattern, `is longer than ${MAX_PATTERN_LENGTH} characters`);
  const tidy = tidied(pattern);
  if (tidy.startsWith('@') && !NICKNAMES.has(tidy))
    throw invalidCron(pattern, `is not one of ${[...NICKNAMES.keys()].join(', ')}`);
  const given = (NICKNAMES.get(tidy) ?? tidy).split(/\s+/).filter(Boolean);
  if (given.length !== 5 && given.length !== 6) {
    const fields = 'minute, hour, day-of-month, month and day-of-week, and may start with second';
    throw invalidCron(pattern, `has ${given.length} field${given.length === 1 ? '' : 's'}. It needs ${fields}`);
  }
  const texts = given.length === 5 ? ['0', ...given] : given;
  const both = texts[5].startsWith('+');
  if (both) texts[5] = texts[5].slice(1);
  if (texts[3] === '?' && given.length === 6 && /(^|[,-])\d/.test(texts[5])) {
    throw invalidCron(
      pattern,
      'is ambiguous in its day-of-week field: Quartz counts Sunday as 1, and cron as 0. Use names',
    );
  }
  const fields = FIELDS.map((field, index) => {
    const refuse: Refuse = (reason) => {
      throw invalidCron(pattern, `has a mistake in its ${field.label} field: ${reason}`);
    };
    const text = texts[index] === '?' && (field === DAY || field === WEEKDAY) ? '*' : texts[index];
    const items = text.split(',').map((item) => readItem(item, field, refuse));
    return items.includes('*') || items.includes('*/1') ? '*' : items.join(',');
  });
  if (fields[3] !== '*' && fields[5] !== '*') {
    if (!both) {
      const remedy = 'Put + before the day-of-week to need both, or make two schedules for either';
      throw invalidCron(pattern, `is ambiguous: it limits both day-of-month and day-of-week. ${remedy}`);
    }
    fields[5] = `+${fields[5]}`;
  }
  return fields.join(' ');
}
