/** `skua signal`: answers a workflow's wait. */
import { type Command, parseArguments } from '../../toolkit/command.js';
import { printable } from '../../toolkit/terminal.js';
import { tooLate } from './controls.js';
import { FIND_HELP, FIND_OPTIONS, find } from './finding.js';
import { remark, report } from './output.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';
import { parseValue } from './values.js';

const USAGE = 'skua signal <store> <id or key> <name> <value> [options]';
const OPTIONS = { text: { type: 'boolean' }, wait: { type: 'string' }, ...FIND_OPTIONS, ...STORE_OPTIONS } as const;

export const signalCommand: Command = {
  summary: "answer a workflow's waitFor",
  help: `Usage: ${USAGE}

Sends a JSON value to an instance. It answers the waitFor of that name, now or when the instance gets there.

Options:
  --text             send the value as a string, and not as JSON
  --wait <wait>      answer only this wait, as "skua show" names it, and fail if it has been answered
${FIND_HELP}
${STORE_HELP}

Example:
  skua signal jobs.db "$ID" approval true --wait 'approval#2'`,
  async run(args) {
    const { values, positionals } = parseArguments(args, OPTIONS);
    expectArguments(positionals, USAGE, 4);
    const [location, typed, name, text] = positionals;
    const value = values.text ? text : parseValue(text);
    const { wait } = values;
    await withStore(location, values, async (store) => {
      const { id, waitingFor = [] } = await find(store, typed, { kind: 'workflow', name: values.name });
      if (!(await store.signal(id, name, value, { wait }))) {
        if (wait === undefined) throw await tooLate(store, id);
        throw new Error(`the wait ${wait} of ${id} has been answered or has ended, so nothing was sent.`);
      }
      const open = waitingFor.filter((one) => one.type === 'signal' && one.name === name && !one.answered);
      const awaited = open.some((one) => wait === undefined || one.wait === wait.replace(/#1(?=@|$)/, ''));
      report(values, { id, name, awaited }, () => printable(`Sent ${name} to ${id}.`));
      if (!awaited) remark(`It was not waiting for "${wait ?? name}". The signal is kept until it does.`);
    });
  },
};
