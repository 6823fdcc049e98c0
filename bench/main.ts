// `npm run bench`: skua beside its peers. docs/performance.md gives the method, and `--help` the options.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../src/cli/command.js';
import { formatDuration } from '../src/cli/figures.js';
import { formatTable, ProgressBar } from '../src/cli/terminal.js';
import { compile } from './compile.js';
import { help, type Options, parseOptions } from './options.js';
import { writeCharts } from './report/charts.js';
import { writeDocs } from './report/docs.js';
import { contenderTable, describeSetting, readSetting, type Setting } from './report/setting.js';
import { scenarioTables, type Table, targetTable } from './report/tables.js';
import { type Cell, Results } from './results.js';
import { contendersOf, roundsOf, runScenario } from './rounds.js';
import { buildScenarios } from './scenarios/index.js';
import type { Scenario } from './scenarios/scenario.js';
import { judge } from './targets.js';

/** What results.json holds, beside the targets. */
interface Run {
  setting: Setting;
  complete: boolean;
  cells: Cell[];
}

const INCOMPLETE = '--write-docs needs a --full run with no filter, --settings or --node.';

function print({ rows, textColumns }: Table): void {
  console.log(`\n${formatTable(rows, textColumns)}`);
}

function printSetting(setting: Setting): void {
  console.log(describeSetting(setting));
  print(contenderTable(setting));
}

function printScenario(scenario: Scenario, cells: Cell[], note = ''): void {
  console.log(`\n── ${scenario.title} (${scenario.name}${note})\n${scenario.method}`);
  for (const table of scenarioTables(scenario, new Results(cells))) print(table);
  for (const cell of cells) if (cell.error) console.error(`\n${cell.contender} failed "${cell.case}": ${cell.error}`);
}

async function measure({ plan, scenarios, nodeFlags, complete }: Options): Promise<Run> {
  const turns = scenarios.flatMap((scenario) =>
    scenario.cases
      .flatMap((measured) => contendersOf(scenario, measured))
      .flatMap((contender) => Array<string>(roundsOf(scenario, plan)).fill(contender)),
  );
  const setting = readSetting(plan, turns);
  printSetting(setting);

  const launch = { script: await compile(), nodeFlags };
  const progress = new ProgressBar();
  const cells: Cell[] = [];
  let taken = 0;
  for (const scenario of scenarios) {
    const start = performance.now();
    const found = await runScenario(scenario, plan, launch, (label) => progress.update(taken++ / turns.length, label));
    progress.clear();
    printScenario(scenario, found, `, ${formatDuration(performance.now() - start)}`);
    cells.push(...found);
  }
  return { setting, complete, cells };
}

function recall(file: string): Run {
  const run: Run = JSON.parse(readFileSync(file, 'utf8'));
  printSetting(run.setting);
  for (const scenario of buildScenarios(run.setting.plan)) {
    const cells = run.cells.filter((cell) => cell.scenario === scenario.name);
    if (cells.length > 0) printScenario(scenario, cells);
  }
  return run;
}

async function main(options: Options): Promise<void> {
  if (options.help) return console.log(help(options.plan));
  if (options.writeDocs && !options.from && !options.complete) throw new UsageError(INCOMPLETE);
  mkdirSync(options.out, { recursive: true });
  const run = options.from ? recall(options.from) : await measure(options);

  const results = new Results(run.cells);
  const targets = judge(results, run.setting.plan);
  if (targets.length > 0) {
    console.log(`\n── Targets: ${targets.filter(({ met }) => met).length} of ${targets.length} met`);
    print(targetTable(targets));
  }
  writeFileSync(join(options.out, 'results.json'), `${JSON.stringify({ ...run, targets }, null, 2)}\n`);
  writeCharts(options.out, results, run.setting);
  console.log(`\nresults.json and the charts are in ${options.out}.`);

  // A missed target may be the machine's doing. A wrong result never is.
  if (run.cells.some((cell) => cell.error)) {
    console.error(`Some cases failed${options.writeDocs ? ', so the docs are left as they were' : ''}.`);
    process.exitCode = 1;
  } else if (options.writeDocs) {
    if (!run.complete) throw new UsageError(INCOMPLETE);
    writeDocs(results, run.setting);
  }
}

try {
  await main(parseOptions(process.argv.slice(2)));
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  console.error(`bench: ${error.message}`);
  process.exitCode = 2;
}
