/** `skua pause` and `skua resume`: holds a task back, and lets a paused task or a parked instance go on. */
import type { DurableOperator, Status } from '../../durable/index.js';
import { type Command, parseArguments, UsageError } from '../../toolkit/command.js';
import { formatCount } from '../../toolkit/figures.js';
import { printable } from '../../toolkit/terminal.js';
import { tooLate } from './controls.js';
import { FIND_OPTIONS, lookUp, nothingNamed } from './finding.js';
import { remark, report } from './output.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const PAUSE_USAGE = 'skua pause <store> <task> [options]';
const RESUME_USAGE = `skua resume <store> <id, key or task> [options]
       skua resume <store> (--all | --task <name>) [options]`;
const RESUME_OPTIONS = {
  all: { type: 'boolean' },
  task: { type: 'string' },
  ...FIND_OPTIONS,
  ...STORE_OPTIONS,
} as const;

type Output = { json?: boolean };

export const pauseCommand: Command = {
  summary: 'start no more of a task',
  help: `Usage: ${PAUSE_USAGE}

Starts no more jobs or steps of a task, in any process, until "skua resume <store> <task>".
What is running finishes. New work is accepted, and waits.

Options:
${STORE_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, STORE_OPTIONS);
    expectArguments(positionals, PAUSE_USAGE, 2);
    const task = positionals[1].trim();
    await withStore(positionals[0], values, async (store) => {
      const known = Object.hasOwn((await store.stats()).tasks, task);
      const changed = await store.pauseTask(task);
      report(values, { task, changed }, () => printable(changed ? `Paused ${task}.` : `${task} was paused already.`));
      if (!known) remark(`The store has never had work for "${task}". Check the name with "skua stats".`);
    });
  },
};

async function resumeTask(store: DurableOperator, task: string, output: Output): Promise<boolean> {
  const changed = await store.resumeTask(task);
  if (changed) report(output, { task, changed }, () => printable(`Resumed the task ${task}.`));
  return changed;
}

async function resumeInstance(store: DurableOperator, { id, deadLetterId }: Status, output: Output): Promise<void> {
  if (!(await store.resume(id))) throw await tooLate(store, id);
  const { state } = await store.status(id);
  report(output, { id, state, deadLetterId }, () =>
    deadLetterId === undefined
      ? `Asked ${id} to run its code again. It is now ${state}.`
      : `Queued the failed compensation ${deadLetterId} with fresh attempts. If it succeeds, ${id} goes on undoing its steps.`,
  );
}

export const resumeCommand: Command = {
  summary: 'have a parked instance try again, or a paused task go on',
  help: `Usage: ${RESUME_USAGE}

Has a parked instance run its code again, once what parked it has been mended. If a failed compensation has parked it,
that is tried again. Given the name of a paused task, undoes "skua pause".

Options:
  --all              every parked instance
  --name <name>      only instances of this workflow
  --task <name>      this paused task, even if an instance has its name as a key
${STORE_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, RESUME_OPTIONS);
    expectArguments(positionals, RESUME_USAGE, 1, 2);
    const [location, typed] = positionals as [string, string?];
    const { all, task, name } = values;
    if ([typed, all, task].filter((given) => given !== undefined).length !== 1) {
      throw new UsageError(`resume takes one of an id, --all and --task.\nUsage: ${RESUME_USAGE}`);
    }
    await withStore(location, values, async (store) => {
      if (typed !== undefined) {
        const scope = { kind: 'workflow', name } as const;
        const instance = await lookUp(store, typed, scope);
        if (instance) return resumeInstance(store, instance, values);
        const isTask = Object.hasOwn((await store.stats()).tasks, typed.trim());
        if (!isTask) throw nothingNamed(typed, scope);
      }
      const paused = (task ?? typed)?.trim();
      if (paused === undefined) {
        const resumed = await store.resumeAll({ name });
        report(values, { resumed }, () => `Asked ${formatCount(resumed, 'parked instance')} to try again.`);
      } else if (!(await resumeTask(store, paused, values))) {
        throw new Error(`the task ${paused} is not paused, so nothing was changed.`);
      }
    });
  },
};
