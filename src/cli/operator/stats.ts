/** `skua stats`: prints a store's counts. */
import type { DurableStats, NameStats, StateCounts } from '../../durable/index.js';
import { formatSpan } from '../../observe/text.js';
import { type Command, parseArguments } from '../../toolkit/command.js';
import { formatTable } from '../../toolkit/terminal.js';
import { formatTime, report, sections, textTable } from './output.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const USAGE = 'skua stats <store> [options]';

const figures = (...counts: number[]): string[] => counts.map((count) => count.toLocaleString('en-US'));

/** `open` has a column's title and its figure for each state of unfinished work. */
function namesTable<Stats extends NameStats & { paused?: boolean }>(
  title: string,
  byName: Record<string, Stats>,
  open: Record<string, (stats: Stats) => number>,
): string | false {
  const rows = Object.entries(byName)
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([name, stats]) => [
      stats.paused ? `${name} (paused)` : name,
      ...figures(...Object.values(open).map((read) => read(stats)), stats.completed, stats.failed),
      stats.completed === 0 ? 'never' : `${formatSpan(stats.stalenessMs)} ago`,
    ]);
  return (
    rows.length > 0 &&
    formatTable([[title, ...Object.keys(open), 'completed ever', 'failed ever', 'last success'], ...rows])
  );
}

function statsText(stats: DurableStats): string {
  const states = Object.keys(stats.jobs) as (keyof StateCounts)[];
  const byState = (counts: StateCounts): string[] => figures(...states.map((state) => counts[state]));
  const schedules = Object.entries(stats.schedules).map(([name, { nextRunAt, stalenessMs }]) => [
    name,
    formatTime(nextRunAt),
    formatSpan(stalenessMs),
  ]);
  const versions = Object.entries(stats.workflows).flatMap(([name, { versions = {} }]) =>
    Object.entries(versions).map(([version, count]) => [name, version, ...figures(count)]),
  );
  return sections(
    formatTable([
      ['now', 'jobs and steps'],
      ['queued', ...figures(stats.queued)],
      ['  of them delayed', ...figures(stats.delayed)],
      ['running', ...figures(stats.running)],
      ['dead letters', ...figures(stats.deadLetters)],
    ]),
    formatTable([
      ['ever', 'jobs and steps'],
      ['completed', ...figures(stats.completed)],
      ['failed', ...figures(stats.failed)],
      ['redelivered', ...figures(stats.redelivered)],
    ]),
    formatTable([
      ['stored now', ...states],
      ['jobs', ...byState(stats.jobs)],
      ['instances', ...byState(stats.instances)],
    ]),
    namesTable('task', stats.tasks, {
      queued: ({ queued }) => queued,
      'of them delayed': ({ delayed }) => delayed,
      running: ({ running }) => running,
    }),
    namesTable('workflow', stats.workflows, {
      queued: ({ queued }) => queued,
      running: ({ running, waiting, parked }) => running - waiting - parked,
      waiting: ({ waiting }) => waiting,
      parked: ({ parked }) => parked,
    }),
    versions.length > 0 && formatTable([['workflow', 'version', 'open instances'], ...versions]),
    schedules.length > 0 && textTable([['schedule', 'next run', 'without success'], ...schedules]),
  );
}

export const statsCommand: Command = {
  summary: "print a store's depth, totals and staleness",
  help: `Usage: ${USAGE}

Prints how much is queued, running and done: in all, and for each task, workflow and schedule.
The figures marked "ever" cover the store's whole life, and pruning does not lower them.

Options:
${STORE_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, STORE_OPTIONS);
    expectArguments(positionals, USAGE, 1);
    await withStore(positionals[0], values, async (store) => {
      const stats = await store.stats();
      report(values, stats, () => statsText(stats));
    });
  },
};
