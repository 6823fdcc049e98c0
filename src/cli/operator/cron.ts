/** `skua cron`: prints when a pattern would fire. */
import { nextRuns } from '../../durable/index.js';
import { formatSpan } from '../../observe/text.js';
import { type Command, parseArguments, parseInteger, UsageError } from '../../toolkit/command.js';
import { formatTime, report, textTable } from './output.js';
import { expectArguments, withTypedOptions } from './store.js';
import { parseTime } from './values.js';

const USAGE = 'skua cron "<pattern>" [options]';
const MAX_COUNT = 10_000;

const OPTIONS = {
  timezone: { type: 'string', default: 'UTC' },
  count: { type: 'string', default: '5' },
  from: { type: 'string' },
  json: { type: 'boolean' },
} as const;

function localTime(run: Date, timeZone: string): string {
  const weekday = run.toLocaleDateString('en', { timeZone, weekday: 'short' });
  // Swedish writes dates and times as ISO 8601 does.
  return `${weekday} ${run.toLocaleString('sv', { timeZone })}`;
}

export const cronCommand: Command = {
  summary: 'print the next runs of a cron pattern',
  help: `Usage: ${USAGE}

Prints when a schedule with this pattern would fire. Quote the pattern, or the shell will expand its stars.

Options:
  --timezone <zone>  an IANA name, such as Europe/Oslo (default: UTC)
  --count <count>    how many, up to ${MAX_COUNT} (default: 5)
  --from <time>      only runs after this: 2030-01-31 (UTC) or 2030-01-31T08:00+01:00 (default: now)
  --json             print JSON

Example:
  skua cron "30 2 * * MON-FRI" --timezone America/New_York`,
  async run(args) {
    const { values, positionals } = parseArguments(args, OPTIONS);
    if (positionals.length > 1) throw new UsageError('put the pattern in quotes, as in: skua cron "0 9 * * *"');
    expectArguments(positionals, USAGE, 1);
    const timezone = values.timezone.trim();
    const count = parseInteger('--count', values.count, 1, MAX_COUNT);
    const from = values.from === undefined ? Date.now() : parseTime('--from', values.from);
    const runs = await withTypedOptions(() => nextRuns(positionals[0], { timezone, count, from }));
    const rowOf = (run: Date): string[] => [localTime(run, timezone), formatTime(+run), formatSpan(+run - from)];
    report(values, runs, () => textTable([[`in ${timezone}`, 'instant', 'after'], ...runs.map(rowOf)]));
  },
};
