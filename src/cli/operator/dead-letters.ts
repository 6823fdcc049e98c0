/** `skua dead-letters`: lists, replays and discards them. */
import { hasCode } from '../../api/errors.js';
import type { DurableDeadLetter, DurableDeadLetters, DurableOperator } from '../../durable/index.js';
import { shorten } from '../../observe/text.js';
import { valueInBrief } from '../../observe/values.js';
import { type Command, parseArguments, UsageError } from '../../toolkit/command.js';
import { formatCount } from '../../toolkit/figures.js';
import { lookUp } from './finding.js';
import { formatTime, remark, report, textTable } from './output.js';
import { PAGE_HELP, PAGE_OPTIONS, pageOf, remarkOnFullPage } from './paging.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const USAGE = `skua dead-letters [list] <store> [options]
       skua dead-letters replay <store> (<id or key>... | --all) [options]
       skua dead-letters discard <store> (<id or key>... | --all) [options]`;
const MAX_CELL = 60;
const LETTERS_AT_ONCE = 100;

const OPTIONS = { task: { type: 'string' }, all: { type: 'boolean' }, ...PAGE_OPTIONS, ...STORE_OPTIONS } as const;
type Values = ReturnType<typeof parseArguments<typeof OPTIONS>>['values'];

const VERBS = ['list', 'replay', 'discard'];

/** Each says whether the id was a dead letter's. */
const CHANGES = {
  replay: {
    done: 'replayed',
    async apply(letters: DurableDeadLetters, id: string): Promise<boolean> {
      try {
        await letters.replay(id, { wait: false });
        return true;
      } catch (error) {
        if (hasCode(error, 'SKUA_NOT_FOUND')) return false;
        throw error;
      }
    },
  },
  discard: { done: 'discarded', apply: (letters: DurableDeadLetters, id: string) => letters.discard(id) },
};

function rowOf({ id, task, at, attempts, input }: DurableDeadLetter): string[] {
  const cells = [id, task, formatTime(at), String(attempts.length), valueInBrief(input)];
  return [...cells.map((cell) => shorten(cell, MAX_CELL)), valueInBrief(attempts.at(-1)?.cause)];
}

function list(operands: string[], values: Values): Promise<void> {
  expectArguments(operands, USAGE, 1);
  if (values.all) throw new UsageError('--all is for replay and discard. To list more, raise --limit.');
  const page = { ...pageOf(values), task: values.task };
  return withStore(operands[0], values, async ({ deadLetters }) => {
    const letters = await deadLetters.list(page);
    const titles = ['id', 'task', 'since', 'attempts', 'input', 'last error'];
    report(values, letters, () =>
      letters.length === 0 ? 'No dead letters.' : textTable([titles, ...letters.map(rowOf)]),
    );
    remarkOnFullPage(letters, page);
  });
}

/** Newest first and before any is changed, so that letters that die meanwhile, or die again, are left alone. */
async function allIds(letters: DurableDeadLetters, task: string | undefined): Promise<string[]> {
  const ids: string[] = [];
  for (;;) {
    const page = await letters.list({ task, order: 'newest', limit: LETTERS_AT_ONCE, after: ids.at(-1) });
    if (page.length === 0) return ids.reverse();
    ids.push(...page.map(({ id }) => id));
  }
}

/** As `replayAll` does, this leaves a letter whose key another run holds. False if it is a letter no more. */
async function replayUnlessKeyIsHeld(store: DurableOperator, id: string): Promise<boolean | 'held'> {
  try {
    return (await store.status(id)).deadLetterId === id && (await store.retry(id));
  } catch (error) {
    if (hasCode(error, 'SKUA_NOT_FOUND')) return false;
    if (!hasCode(error, 'SKUA_INVALID_OPTION')) throw error;
    remark(error.message);
    return 'held';
  }
}

/** What names no run is kept as it is, to be reported as missing. */
async function idsOf(store: DurableOperator, named: string[], task: string | undefined): Promise<string[]> {
  const ids = new Set<string>();
  for (const typed of named) {
    const run = await lookUp(store, typed, { kind: 'job', name: task });
    if (run && task !== undefined && run.name !== task) throw new UsageError(`${run.id} is not a job of "${task}".`);
    ids.add(run?.id ?? typed.trim());
  }
  return [...ids];
}

function change(verb: keyof typeof CHANGES, operands: string[], values: Values): Promise<void> {
  expectArguments(operands, USAGE, 1, Number.POSITIVE_INFINITY);
  const [location, ...named] = operands;
  if (named.length > 0 === Boolean(values.all)) throw new UsageError(`${verb} takes either ids or --all.`);
  const paging = Object.keys(PAGE_OPTIONS).find((option) => option in values);
  if (paging) throw new UsageError(`--${paging} is for list, and would not narrow ${verb}.`);

  const { done, apply } = CHANGES[verb];
  return withStore(location, values, async (store) => {
    const { deadLetters } = store;
    const ids = values.all ? await allIds(deadLetters, values.task) : await idsOf(store, named, values.task);
    const changed: string[] = [];
    const missing: string[] = [];
    try {
      for (const id of ids) {
        const outcome = await (values.all && verb === 'replay'
          ? replayUnlessKeyIsHeld(store, id)
          : apply(deadLetters, id));
        if (outcome !== 'held') (outcome ? changed : missing).push(id);
      }
    } finally {
      report(values, { [done]: changed, missing }, () => `${formatCount(changed.length, 'dead letter')} ${done}.`);
    }
    if (missing.length > 0 && !values.all) throw new Error(`not a dead letter: ${missing.join(', ')}`);
  });
}

export const deadLettersCommand: Command = {
  summary: 'list, replay or discard dead letters',
  help: `Usage: ${USAGE}

A replayed letter is queued with fresh attempts; the command does not wait for it to run.
A discarded one cannot be replayed. replay --all leaves a letter whose key another run holds.

Options:
  --task <name>      only the letters of this task
  --all              replay or discard every letter, or with --task every one of that task
${PAGE_HELP}
${STORE_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, OPTIONS);
    // People write the verb on either side of the store.
    const place = positionals.slice(0, 2).findIndex((word) => VERBS.includes(word));
    const [verb] = place < 0 ? ['list'] : positionals.splice(place, 1);
    await (verb === 'list' ? list(positionals, values) : change(verb as keyof typeof CHANGES, positionals, values));
  },
};
