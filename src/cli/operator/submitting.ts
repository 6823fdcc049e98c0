/** `skua enqueue`, `skua start` and `skua run-schedule`: each adds one job or instance, and can wait for its result. */
import { describeError } from '../../api/errors.js';
import type { Accepted, DurableClient, SubmitOptions } from '../../durable/index.js';
import { MAX_DURATION_MS } from '../../durable/limits.js';
import { parseTypedJson } from '../../observe/typed-json.js';
import { type Command, parseArguments, parseInteger, UsageError } from '../../toolkit/command.js';
import { parseInputFormat, readInput } from '../input.js';
import { formatJson } from './json.js';
import { remark, report } from './output.js';
import { holdsOn } from './pending.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';
import { parseTime, parseValue } from './values.js';

const WAIT_OPTIONS = { wait: { type: 'boolean' }, ...STORE_OPTIONS } as const;
const WAIT_HELP = `  --wait             wait for the end, and print the result as JSON in place of the id\n${STORE_HELP}`;
const OPTIONS = {
  text: { type: 'boolean' },
  input: { type: 'string' },
  'input-as': { type: 'string' },
  key: { type: 'string' },
  delay: { type: 'string' },
  at: { type: 'string' },
  priority: { type: 'string' },
  group: { type: 'string' },
  'max-attempts': { type: 'string' },
  ...WAIT_OPTIONS,
} as const;
type Values = ReturnType<typeof parseArguments<typeof OPTIONS>>['values'];

async function inputOf(typed: string | undefined, { text, input, 'input-as': format }: Values): Promise<unknown> {
  if (typed !== undefined && input !== undefined) throw new UsageError('give a value or --input, and not both.');
  if (format !== undefined && input === undefined) throw new UsageError('--input-as is for the file of --input.');
  if (input !== undefined)
    return readInput(input, parseInputFormat(format ?? (text ? 'text' : 'json')), '--input', parseTypedJson);
  if (text && typed === undefined) throw new UsageError('--text needs a value.');
  return text || typed === undefined ? typed : parseValue(typed);
}

function optionsOf({ key, delay, at, priority, group, 'max-attempts': attempts }: Values): SubmitOptions {
  return {
    key,
    group,
    priority: priority?.toLowerCase() as SubmitOptions['priority'],
    delayMs: delay === undefined ? undefined : parseInteger('--delay', delay, 0, MAX_DURATION_MS),
    runAt: at === undefined ? undefined : parseTime('--at', at),
    maxAttempts: attempts === undefined ? undefined : parseInteger('--max-attempts', attempts, 1, 1_000_000),
  };
}

/** A task's own error does not say that it comes from a job, and would read as a failure of the command itself. */
async function awaitResult(store: DurableClient, id: string): Promise<unknown> {
  remark(`Waiting for ${id}.`);
  for (const hold of holdsOn(await store.status(id))) remark(`It waits for the ${hold}.`);
  try {
    return await store.result(id);
  } catch (cause) {
    const status = await store.status(id).catch(() => undefined);
    if (status?.state !== 'failed' && status?.state !== 'cancelled') throw cause;
    const ending = status.state === 'failed' ? `failed: ${describeError(cause)}` : 'was cancelled.';
    throw new Error(`The ${status.kind === 'job' ? 'job' : 'instance'} ${id} of "${status.name}" ${ending}`, { cause });
  }
}

/** The id alone goes to standard output, so that a script can keep it. */
async function conclude(
  store: DurableClient,
  accepted: Accepted,
  values: Pick<Values, 'wait' | 'json'>,
): Promise<void> {
  if (!values.wait) return report(values, accepted, () => accepted.id);
  const result = await awaitResult(store, accepted.id);
  report(values, { ...accepted, result }, () => formatJson(result ?? null));
}

function submission(verb: 'enqueue' | 'start', what: 'task' | 'workflow', summary: string): Command {
  const usage = `skua ${verb} <store> <${what}> [value] [options]`;
  return {
    summary,
    help: `Usage: ${usage}

Stores work for a ${what}, and prints its id. An app runs it, now or when one starts. The value is the input, as JSON.

Options:
  --text             take the value as a string, and not as JSON
  --input <file>     read the input from a file, or with - from standard input
  --input-as <form>  json (the default), text or bytes
  --key <key>        an idempotency key: nothing is added while other work holds it
  --delay <ms>       not before this long has passed
  --at <time>        not before this: 2030-01-31 (UTC) or 2030-01-31T08:00+01:00
  --priority <p>     high, normal or low
  --group <name>     the pool's group that runs it
  --max-attempts <n> (default: the pool's)
${WAIT_HELP}

Example:
  skua ${verb} jobs.db ${what === 'task' ? 'sendInvoice' : 'order'} '{"id":"1001"}' --key 1001`,
    async run(args) {
      const { values, positionals } = parseArguments(args, OPTIONS);
      if (positionals.length > 3) throw new UsageError(`put the value in quotes, as in '{"id": 1}'.\nUsage: ${usage}`);
      expectArguments(positionals, usage, 2, 3);
      const name = positionals[1].trim();
      const options = optionsOf(values);
      const input = await inputOf(positionals.at(2), values);
      await withStore(positionals[0], values, async (store) => {
        const known = Object.hasOwn((await store.stats())[`${what}s`], name);
        const accepted = await store[verb](name, input, options);
        if (accepted.duplicate) remark('Earlier work holds that key, so nothing was added.');
        if (!known) remark(`The store has never had work for "${name}". It waits for an app that has that ${what}.`);
        await conclude(store, accepted, values);
      });
    },
  };
}

export const enqueueCommand = submission('enqueue', 'task', 'add a job');
export const startCommand = submission('start', 'workflow', 'start an instance of a workflow');

const SCHEDULE_USAGE = 'skua run-schedule <store> <schedule> [options]';

export const runScheduleCommand: Command = {
  summary: 'run a schedule now',
  help: `Usage: ${SCHEDULE_USAGE}

Starts a run of a schedule now, and prints its id. The schedule's times stay as they are.

Options:
${WAIT_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, WAIT_OPTIONS);
    expectArguments(positionals, SCHEDULE_USAGE, 2);
    await withStore(positionals[0], values, async (store) => {
      const accepted = await store.runSchedule(positionals[1].trim());
      if (accepted.duplicate) remark('Its last run has not finished, so no other was started.');
      await conclude(store, accepted, values);
    });
  },
};
