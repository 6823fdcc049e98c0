/** `skua show`: prints all that is stored about one job or instance. */
import type { HistoryEntry, InstanceProgress, Status, Wait } from '../../durable/index.js';
import { valueInBrief, valueInFull } from '../../observe/values.js';
import { type Command, parseArguments } from '../../toolkit/command.js';
import { printable } from '../../toolkit/terminal.js';
import { adviceOn } from './advice.js';
import { FIND_HELP, FIND_OPTIONS, find } from './finding.js';
import { formatTime, report, sections, textTable } from './output.js';
import { holdsOn } from './pending.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const USAGE = 'skua show <store> <id or key> [options]';

const until = (at: number | undefined): string => (at === undefined ? '' : `until ${formatTime(at)}`);

function waitRow({ type, name, wait = name, answered, until: at }: Wait): string[] {
  return ['waits for', `${type} ${wait} ${answered ? '(answered)' : until(at)}`];
}

function progressRows({ kind, progress }: Status): string[][] {
  if (progress === undefined) return [];
  if (kind !== 'workflow') return [['progress', valueInBrief(progress)]];
  const { steps, maps } = progress as InstanceProgress;
  const pausedTasks = new Set(steps.filter(({ paused }) => paused).map(({ task }) => task));
  const reported = (value: unknown): string => (value === undefined ? '' : `: ${valueInBrief(value)}`);
  return [
    ...maps.map(({ name, done, total }) => ['map', `${name}: ${done} of ${total}`]),
    ...steps.map((step) => ['under way', `${step.type} ${step.name}${reported(step.progress)}`]),
    ...[...pausedTasks].map((task) => ['waits for', `paused task ${task}`]),
  ];
}

function factsOf(status: Status): string {
  const {
    id,
    kind,
    name,
    version,
    state,
    key,
    parentId,
    deadLetterId,
    createdAt,
    finishedAt,
    waitingFor = [],
  } = status;
  const facts = { id, kind, name, version, state, key, parent: parentId, 'dead letter': deadLetterId };
  return textTable([
    ...Object.entries(facts).flatMap(([title, fact]) => (fact === undefined ? [] : [[title, `${fact}`]])),
    ['created', formatTime(createdAt)],
    ...(finishedAt === undefined ? [] : [['finished', formatTime(finishedAt)]]),
    ...holdsOn(status).map((hold) => ['waits for', hold]),
    ...waitingFor.map(waitRow),
    ...progressRows(status),
  ]);
}

/** Indented, so that a line of the value cannot pass for one of the command's. */
function valueBlock(title: string, value: unknown): string | false {
  if (value === undefined) return false;
  return [title, ...valueInFull(value).split('\n').map(printable)].join('\n  ');
}

function historyRow(entry: HistoryEntry): string[] {
  const outcome = entry.error ?? entry.result;
  const note = outcome === undefined ? (entry.childId ?? until(entry.until)) : valueInBrief(outcome);
  return [formatTime(entry.at), entry.type, entry.name, entry.task ?? '', entry.event, note];
}

export const showCommand: Command = {
  summary: 'print one job or instance, with its history',
  help: `Usage: ${USAGE}

Prints the state, input, outcome and history of a job, an instance or a dead letter.
Long values are cut, except with --json.

Options:
${FIND_HELP}
${STORE_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, { ...FIND_OPTIONS, ...STORE_OPTIONS });
    expectArguments(positionals, USAGE, 2);
    await withStore(positionals[0], values, async (store) => {
      const { id } = await find(store, positionals[1], values);
      const status = await store.status(id, { input: true });
      const history = await store.history(id);
      report(values, { ...status, history }, () =>
        sections(
          factsOf(status),
          adviceOn(status, history).map(printable).join('\n'),
          valueBlock('input', status.input),
          valueBlock('result', status.result),
          valueBlock('error', status.error),
          history.length > 0 &&
            textTable([['at', 'type', 'name', 'task', 'event', 'note'], ...history.map(historyRow)]),
        ),
      );
    });
  },
};
