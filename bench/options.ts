import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArguments, parseInteger, splitList, UsageError } from '../src/toolkit/command.js';
import { formatTable } from '../src/toolkit/terminal.js';
import { CONTENDERS, OTHER_BUILD, PEERS, TUNED_PEERS } from './contenders/index.js';
import { FULL, makePlan, type Plan, QUICK } from './plan.js';
import { contendersOf } from './rounds.js';
import { buildScenarios } from './scenarios/index.js';
import type { Scenario } from './scenarios/scenario.js';

const OPTIONS = {
  full: { type: 'boolean', default: false },
  only: { type: 'string' },
  case: { type: 'string' },
  contenders: { type: 'string' },
  'other-build': { type: 'string' },
  threads: { type: 'string', default: '2' },
  rounds: { type: 'string' },
  window: { type: 'string' },
  settings: { type: 'string', default: '{}' },
  node: { type: 'string', multiple: true },
  out: { type: 'string', default: '.cache/bench' },
  from: { type: 'string' },
  'write-docs': { type: 'boolean', default: false },
  help: { type: 'boolean', short: 'h' },
} as const;

export const UNPUBLISHABLE =
  'the docs take whole scenarios of a --full run, since only figures of one run compare. ' +
  'Filter with --only, and leave out --case, --contenders, --other-build, --threads, --settings and --node.';

export function help(plan: Plan): string {
  const scenarios = buildScenarios(plan).map(({ name, title }) => [`  ${name}`, title]);
  return `Usage: npm run bench -- [options]

  --full               every case, and more and longer rounds
  --only <list>        these scenarios, with all of their cases
  --case <text>        the cases whose name contains this
  --contenders <list>  these contenders; "peers" and "tuned" stand for several
  --other-build <dir>  another built skua package, such as a release, to run wherever skua does
  --threads <n>        the size of each pool (default: 2)
  --rounds <n>         rounds of each case (default: ${QUICK.rounds}, or ${FULL.rounds} with --full)
  --window <ms>        the least time of a round (default: ${QUICK.windowMs}, or ${FULL.windowMs} with --full)
  --settings <json>    pool options to lay over each chosen contender's, to try a tuning
  --node=<flag>        a flag for the contenders' processes, such as --node=--cpu-prof; may be repeated
  --out <folder>       where results.json and the charts go (default: ${OPTIONS.out.default})
  --from <file>        report an earlier run's results.json, and measure nothing
  --write-docs         a --full run that rewrites, in docs/, the figures and charts of the scenarios it measures

Scenarios:
${formatTable(scenarios, 2)}

Contenders: ${CONTENDERS.map(({ name }) => name).join(', ')}`;
}

export interface Options {
  plan: Plan;
  /** Cut down to the chosen cases and contenders. */
  scenarios: Scenario[];
  nodeFlags: string[];
  out: string;
  from: string | undefined;
  writeDocs: boolean;
  /** Whether the run measures whole scenarios, in the way that the docs describe. */
  publishable: boolean;
  help: boolean;
}

function choose(option: string, chosen: string[] | undefined, known: string[]): string[] {
  const unknown = chosen?.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new UsageError(`${option} has no "${unknown}". It takes ${known.join(', ')}.`);
  return chosen ?? known;
}

function parseSettings(json: string): object {
  try {
    const settings: unknown = JSON.parse(json);
    if (typeof settings === 'object' && settings !== null && !Array.isArray(settings)) return settings;
  } catch {}
  throw new UsageError(`--settings takes a JSON object, such as '{"atomics":"disabled"}', not ${json}.`);
}

function parseBuild(folder: string): string {
  const missing = ['package.json', 'dist'].find((name) => !existsSync(join(folder, name)));
  if (missing)
    throw new UsageError(`--other-build takes the folder of a built package, and ${folder} has no ${missing}.`);
  return resolve(folder);
}

const CONTENDER_GROUPS = new Map([
  ['peers', PEERS],
  ['tuned', TUNED_PEERS],
]);

function selectScenarios(plan: Plan, filters: { only?: string; case?: string; contenders?: string }): Scenario[] {
  const all = buildScenarios(plan);
  const listed = (list: string | undefined): string[] | undefined => (list === undefined ? list : splitList(list));
  const namesOf = (entries: { name: string }[]): string[] => entries.map(({ name }) => name);
  const scenarios = choose('--only', listed(filters.only), namesOf(all));
  const named = listed(filters.contenders)?.flatMap((name) => CONTENDER_GROUPS.get(name) ?? name);
  const contenders = choose('--contenders', named, namesOf(CONTENDERS));
  // The micro sign and the Greek letter look alike, and neither is on most keyboards.
  const plain = (name: string): string => name.toLowerCase().replace(/[µμ]/g, 'u').replaceAll(' ', '');
  const withOtherBuild = (name: string): string[] =>
    name === 'skua' && plan.otherBuild ? [name, OTHER_BUILD] : [name];
  const everyCase = plan.full || filters.only !== undefined;

  return all
    .filter(({ name }) => scenarios.includes(name))
    .map((scenario) => ({
      ...scenario,
      cases: scenario.cases
        .filter((it) => (filters.case ? plain(it.name).includes(plain(filters.case)) : everyCase || !it.fullOnly))
        .map((it) => ({
          ...it,
          contenders: contendersOf(scenario, it)
            .filter((name) => contenders.includes(name))
            .flatMap(withOtherBuild),
        }))
        .filter((it) => it.contenders.length > 0),
    }))
    .filter(({ cases }) => cases.length > 0);
}

export function parseOptions(args: string[]): Options {
  const { values, positionals } = parseArguments(args, OPTIONS);
  if (positionals.length > 0) throw new UsageError(`"${positionals[0]}" is no option. Scenarios follow --only.`);
  const plan = makePlan({
    full: values.full || values['write-docs'],
    threads: parseInteger('--threads', values.threads, 1, 256),
    settings: parseSettings(values.settings),
    ...(values['other-build'] !== undefined && { otherBuild: parseBuild(values['other-build']) }),
    ...(values.rounds !== undefined && { rounds: parseInteger('--rounds', values.rounds, 1, 1000) }),
    ...(values.window !== undefined && { windowMs: parseInteger('--window', values.window, 1, 20_000) }),
  });
  const scenarios = selectScenarios(plan, values);
  if (scenarios.length === 0) throw new UsageError('no case matches all of --only, --case and --contenders.');
  const altered = values.case ?? values.contenders ?? values.node ?? plan.otherBuild ?? Object.keys(plan.settings)[0];
  const publishable = plan.full && altered === undefined && values.threads === OPTIONS.threads.default;
  if (values['write-docs'] && !publishable) throw new UsageError(UNPUBLISHABLE);
  return {
    plan,
    scenarios,
    nodeFlags: values.node ?? [],
    out: values.out,
    from: values.from,
    writeDocs: values['write-docs'],
    publishable,
    help: values.help ?? false,
  };
}
