/** `skua cancel` and `skua retry`: each asks for one change to one job or instance. */
import type { DurableOperator } from '../../durable/index.js';
import { type Command, parseArguments } from '../../toolkit/command.js';
import { FIND_HELP, FIND_OPTIONS, find } from './finding.js';
import { report } from './output.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const WAY_ON: Record<string, string> = {
  failed: ' To run it again, use skua retry.',
  parked: ' To have it try again, use skua resume.',
};

export async function tooLate(store: DurableOperator, id: string): Promise<Error> {
  const { state } = await store.status(id);
  return new Error(`${id} is ${state}, so nothing was changed.${WAY_ON[state] ?? ''}`);
}

function control(verb: 'cancel' | 'retry', summary: string, description: string): Command {
  const usage = `skua ${verb} <store> <id or key> [options]`;
  return {
    summary,
    help: `Usage: ${usage}\n\n${description}\n\nOptions:\n${FIND_HELP}\n${STORE_HELP}`,
    async run(args) {
      const { values, positionals } = parseArguments(args, { ...FIND_OPTIONS, ...STORE_OPTIONS });
      expectArguments(positionals, usage, 2);
      await withStore(positionals[0], values, async (store) => {
        const { id } = await find(store, positionals[1], values);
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

export const retryCommand = control(
  'retry',
  'run a failed job or instance again',
  'Runs a failed job again under its id, or has a failed instance go on from the step that failed.',
);
