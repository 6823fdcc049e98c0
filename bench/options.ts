import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArguments, parseInteger, splitList, UsageError } from '../src/toolkit/command.js';
import { formatCount } from '../src/toolkit/figures.js';
import { formatTable } from '../src/toolkit/terminal.js';
import { CONTENDERS, OTHER_BUILD, PEERS, TUNED_PEERS } from './contenders/index.js';
import { COMPARISON, FULL, makePlan, type Plan, QUICK, RECORDING } from './plan.js';
import { contendersOf } from './rounds.js';
import { buildScenarios } from './scenarios/index.js';
import type { Scenario } from './scenarios/scenario.js';
import { compared, RECORDED, type Selection } from './selections.js';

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
  record: { type: 'boolean', default: false },
  compare: { type: 'string' },
  passes: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const;

export const UNPUBLISHABLE =
  'the docs take whole scenarios of a --record run, since only figures of one run compare. ' +
  'Filter with --only, and leave out --case, --contenders, --other-build, --compare, --threads, --settings and --node.';

export function help(plan: Plan): string {
  const scenarios = buildScenarios(plan).map(({ name, title }) => [`  ${name}`, title]);
  return `Usage: npm run bench -- [options]

  --record             what the docs show, in two passes; rewrites docs/figures.md, the charts and the README's tables
  --compare <dir>      the pool's own costs against those of another built skua package, in four passes
  --full               every case, and more and longer rounds
  --only <list>        these scenarios, with all of their cases
  --case <text>        the cases whose name contains this
  --contenders <list>  these contenders; "peers" and "tuned" stand for several
  --other-build <dir>  another built skua package, such as a release, to run wherever skua does
  --threads <n>        the size of each pool (default: 2)
  --rounds <n>         rounds of each case (default: ${QUICK.rounds}, or ${FULL.rounds} with --full)
  --passes <n>         how often the run is made, each time in new processes
  --window <ms>        the least time of a round (default: ${QUICK.windowMs}, or ${FULL.windowMs} with --full)
  --settings <json>    pool options to lay over each chosen contender's, to try a tuning
  --node=<flag>        a flag for the contenders' processes, such as --node=--cpu-prof; may be repeated
  --out <folder>       where results.json and the charts go (default: ${OPTIONS.out.default})
  --from <file>        report an earlier run's results.json, and measure nothing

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
  record: boolean;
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
    throw new UsageError(`the other build must be the folder of a built package, and ${folder} has no ${missing}.`);
  return resolve(folder);
}

const CONTENDER_GROUPS = new Map([
  ['peers', PEERS],
  ['tuned', TUNED_PEERS],
]);

function narrow(scenarios: Scenario[], selections: Record<string, Selection>): Scenario[] {
  return scenarios.flatMap((scenario) => {
    if (!Object.hasOwn(selections, scenario.name)) return [];
    const { cases: names, contenders } = selections[scenario.name];
    const cases = scenario.cases
      .filter(({ name }) => names?.includes(name) ?? true)
      .map((it) => ({ ...it, contenders: contendersOf(scenario, it).filter((name) => contenders.includes(name)) }));
    return [{ ...scenario, cases }];
  });
}

function selectScenarios(
  all: Scenario[],
  plan: Plan,
  filters: { only?: string; case?: string; contenders?: string },
): Scenario[] {
  const listed = (list: string | undefined): string[] | undefined => (list === undefined ? list : splitList(list));
  const namesOf = (entries: { name: string }[]): string[] => entries.map(({ name }) => name);
  const scenarios = choose('--only', listed(filters.only), namesOf(all));
  const named = listed(filters.contenders)?.flatMap((name) => CONTENDER_GROUPS.get(name) ?? name);
  const contenders = choose('--contenders', named, namesOf(CONTENDERS));
  // The micro sign and the Greek letter look alike, and neither is on most keyboards.
  const plain = (name: string): string => name.toLowerCase().replace(/[µμ]/g, 'u').replaceAll(' ', '');
  const withOtherBuild = (scenario: Scenario, name: string): string[] =>
    name === 'skua' && plan.otherBuild && !scenario.thisBuildOnly ? [name, OTHER_BUILD] : [name];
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
            .flatMap((name) => withOtherBuild(scenario, name)),
        }))
        .filter((it) => it.contenders.length > 0),
    }))
    .filter(({ cases }) => cases.length > 0);
}

export function parseOptions(args: string[]): Options {
  const { values, positionals } = parseArguments(args, OPTIONS);
  if (positionals.length > 0) throw new UsageError(`"${positionals[0]}" is no option. Scenarios follow --only.`);
  const otherBuild = values.compare ?? values['other-build'];
  const preset = values.record ? RECORDING : values.compare === undefined ? undefined : COMPARISON;
  const plan = makePlan({
    ...preset,
    full: values.full || preset !== undefined,
    threads: parseInteger('--threads', values.threads, 1, 256),
    settings: parseSettings(values.settings),
    ...(otherBuild !== undefined && { otherBuild: parseBuild(otherBuild) }),
    ...(values.passes !== undefined && { passes: parseInteger('--passes', values.passes, 1, 100) }),
    ...(values.rounds !== undefined && { rounds: parseInteger('--rounds', values.rounds, 1, 1000) }),
    ...(values.window !== undefined && { windowMs: parseInteger('--window', values.window, 1, 20_000) }),
  });
  const all = buildScenarios(plan);
  const selections = values.record ? RECORDED : compared(formatCount(plan.threads, 'thread'));
  const scenarios = selectScenarios(preset === undefined ? all : narrow(all, selections), plan, values);
  if (scenarios.length === 0) throw new UsageError('no case matches all of --only, --case and --contenders.');
  const altered = values.case ?? values.contenders ?? values.node ?? plan.otherBuild ?? Object.keys(plan.settings)[0];
  const publishable = values.record && altered === undefined && values.threads === OPTIONS.threads.default;
  if (values.record && !publishable) throw new UsageError(UNPUBLISHABLE);
  return {
    plan,
    scenarios,
    nodeFlags: values.node ?? [],
    out: values.out,
    from: values.from,
    record: values.record,
    publishable,
    help: values.help ?? false,
  };
}
