/** `skua list`: prints a page of jobs and instances. */
import type { ListFilter, Status } from '../../durable/index.js';
import { shorten } from '../../observe/text.js';
import { valueInBrief } from '../../observe/values.js';
import { type Command, parseArguments } from '../../toolkit/command.js';
import { formatTime, report, textTable } from './output.js';
import { PAGE_HELP, PAGE_OPTIONS, pageOf, remarkOnFullPage } from './paging.js';
import { holdsOn } from './pending.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const USAGE = 'skua list <store> [options]';
const MAX_CELL = 60;

const OPTIONS = {
  state: { type: 'string' },
  kind: { type: 'string' },
  name: { type: 'string' },
  key: { type: 'string' },
  ...PAGE_OPTIONS,
  ...STORE_OPTIONS,
} as const;

function rowOf(status: Status): string[] {
  const { id, kind, name, state, key, createdAt, waitingFor = [], error } = status;
  const waits = [...holdsOn(status), ...waitingFor.map((wait) => `${wait.type} ${wait.wait ?? wait.name}`)].join(', ');
  const note = error === undefined ? waits : valueInBrief(error);
  return [id, kind, name, state, formatTime(createdAt), key ?? '-', note].map((cell) => shorten(cell, MAX_CELL));
}

export const listCommand: Command = {
  summary: 'list jobs and workflow instances',
  help: `Usage: ${USAGE}

Lists jobs and workflow instances, with what each waits for or why it failed.

Options:
  --state <state>    pending, running, waiting, parked, completed, failed or cancelled
  --kind <kind>      job or workflow
  --name <name>      of this task or workflow
  --key <key>        with this idempotency key
${PAGE_HELP}
${STORE_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, OPTIONS);
    expectArguments(positionals, USAGE, 1);
    const { state, kind, name, key } = values;
    const filter = { ...pageOf(values), state: state?.toLowerCase(), kind: kind?.toLowerCase(), name, key };
    await withStore(positionals[0], values, async (store) => {
      const runs = await store.list(filter as ListFilter);
      const titles = ['id', 'kind', 'name', 'state', 'created', 'key', 'note'];
      report(values, runs, () => (runs.length === 0 ? 'Nothing matches.' : textTable([titles, ...runs.map(rowOf)])));
      remarkOnFullPage(runs, filter);
    });
  },
};
