import type { HistoryEntry, Status } from '../../durable/index.js';
import { valueInBrief, valueInFull } from '../../observe/values.js';
import { type Command, parseArguments } from '../../toolkit/command.js';
import { printable } from '../../toolkit/terminal.js';
import { formatTime, report, sections, textTable } from './output.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const USAGE = 'skua show <store> <id> [options]';

const until = (at: number | undefined): string => (at === undefined ? '' : `until ${formatTime(at)}`);

function factsOf({ id, kind, name, state, key, parentId, createdAt, finishedAt, waitingFor = [] }: Status): string {
  const facts = { id, kind, name, state, key, parent: parentId, created: formatTime(createdAt) };
  return textTable([
    ...Object.entries(facts).filter((fact): fact is [string, string] => fact[1] !== undefined),
    ...(finishedAt === undefined ? [] : [['finished', formatTime(finishedAt)]]),
    ...waitingFor.map((wait) => ['waits for', `${wait.type} ${wait.name} ${until(wait.until)}`]),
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
${STORE_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, STORE_OPTIONS);
    expectArguments(positionals, USAGE, 2);
    const id = positionals[1].trim();
    await withStore(positionals[0], values, async (store) => {
      const status = await store.status(id, { input: true });
      const history = await store.history(id);
      report(values, { ...status, history }, () =>
        sections(
          factsOf(status),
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
