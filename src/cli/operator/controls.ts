import { describeError } from '../../api/errors.js';
import type { DurableOperator } from '../../durable/index.js';
import { parseTypedJson } from '../../observe/typed-json.js';
import { type Command, parseArguments, UsageError } from '../../toolkit/command.js';
import { printable } from '../../toolkit/terminal.js';
import { remark, report } from './output.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const SIGNAL_USAGE = 'skua signal <store> <id> <name> <value> [options]';

async function tooLate(store: DurableOperator, id: string): Promise<Error> {
  return new Error(`${id} is ${(await store.status(id)).state}, so nothing was changed.`);
}

/** Text is never guessed at: `no` or `False` taken as a string would be a true answer. */
function parseValue(text: string): unknown {
  try {
    return parseTypedJson(text);
  } catch (error) {
    if (error instanceof RangeError) throw new UsageError(error.message);
    const remedy = 'Give JSON such as true, false, 42 or {"by":"ops"}, or for a string add --text.';
    throw new UsageError(`the value is not JSON (${describeError(error)}). ${remedy}`);
  }
}

export const signalCommand: Command = {
  summary: "answer a workflow's waitFor",
  help: `Usage: ${SIGNAL_USAGE}

Sends a JSON value to an instance. It answers the waitFor of that name, now or when the instance gets there.

Options:
  --text             send the value as a string, and not as JSON
${STORE_HELP}

Example:
  skua signal jobs.db "$ID" approval true`,
  async run(args) {
    const { values, positionals } = parseArguments(args, { text: { type: 'boolean' }, ...STORE_OPTIONS });
    expectArguments(positionals, SIGNAL_USAGE, 4);
    const [location, typedId, name, text] = positionals;
    const id = typedId.trim();
    const value = values.text ? text : parseValue(text);
    await withStore(location, values, async (store) => {
      const { waitingFor = [] } = await store.status(id);
      if (!(await store.signal(id, name, value))) throw await tooLate(store, id);
      const awaited = waitingFor.some((wait) => wait.type === 'signal' && wait.name === name);
      report(values, { id, name, awaited }, () => printable(`Sent ${name} to ${id}.`));
      if (!awaited) remark(`It was not waiting for "${name}". The signal is kept until it does.`);
    });
  },
};

function control(verb: 'cancel' | 'resume', summary: string, description: string): Command {
  const usage = `skua ${verb} <store> <id> [options]`;
  return {
    summary,
    help: `Usage: ${usage}\n\n${description}\n\nOptions:\n${STORE_HELP}`,
    async run(args) {
      const { values, positionals } = parseArguments(args, STORE_OPTIONS);
      expectArguments(positionals, usage, 2);
      const id = positionals[1].trim();
      await withStore(positionals[0], values, async (store) => {
        if (!(await store[verb](id))) throw await tooLate(store, id);
        const { state } = await store.status(id);
        report(values, { id, state }, () => `Asked ${id} to ${verb}. It is now ${state}.`);
      });
    },
  };
}

export const cancelCommand = control(
  'cancel',
  'cancel a job or an instance',
  'Cancels a job, or has an instance stop and compensate. An instance needs a running app to do that.',
);

export const resumeCommand = control(
  'resume',
  'have a parked instance try again',
  'Has a parked instance run its code again, once what parked it has been mended.',
);
