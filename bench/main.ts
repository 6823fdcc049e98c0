// `npm run bench`: skua beside its peers. docs/performance.md gives the method, and `--help` the options.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../src/toolkit/command.js';
import { formatDuration } from '../src/toolkit/figures.js';
import { formatTable, ProgressBar } from '../src/toolkit/terminal.js';
import { compile, ROOT } from './compile.js';
import { PEERS } from './contenders/index.js';
import { help, type Options, parseOptions, UNPUBLISHABLE } from './options.js';
import { writeCharts } from './report/charts.js';
import { writeDocs } from './report/docs.js';
import { describeRepeats } from './report/figures.js';
import { record } from './report/record.js';
import { contenderTable, describeSetting, readSetting, type Setting } from './report/setting.js';
import { failureNotes, realWorkTable, scenarioTables, type Table, targetTable } from './report/tables.js';
import { type Cell, Results } from './results.js';
import { contendersOf, Referee, roundsOf } from './rounds.js';
import { buildScenarios } from './scenarios/index.js';
import type { Scenario } from './scenarios/scenario.js';
import { judge } from './targets.js';

/** What results.json holds, beside the targets. */
interface Run {
  setting: Setting;
  publishable: boolean;
  cells: Cell[];
}

function print({ rows, textColumns }: Table): void {
  console.log(`\n${formatTable(rows, textColumns)}`);
}

function printSetting(setting: Setting): void {
  console.log(describeSetting(setting));
  print(contenderTable(setting.contenders));
}

function printScenario(scenario: Scenario, cells: Cell[], note = ''): void {
  console.log(`\n── ${scenario.title} (${scenario.name}${note})\n${scenario.method}`);
  for (const table of scenarioTables(scenario, new Results(cells))) print(table);
  if (scenario.name === 'real') print(realWorkTable(new Results(cells)));
  for (const failure of failureNotes(cells)) console.error(`\n${failure}`);
}

async function measure({ plan, scenarios, nodeFlags, publishable }: Options): Promise<Run> {
  const turns = scenarios.flatMap((scenario) =>
    scenario.cases.flatMap((measured) =>
      Array<string[]>(roundsOf(scenario, measured, plan))
        .fill(contendersOf(scenario, measured))
        .flat(),
    ),
  );
  const setting = readSetting(plan, turns);
  printSetting(setting);

  const launch = { script: await compile(), nodeFlags };
  const progress = new ProgressBar();
  const cells: Cell[] = [];
  const elapsedMs = scenarios.map(() => 0);
  let taken = 0;
  const referee = new Referee(plan, launch, (label) => progress.update(taken++ / (turns.length * plan.passes), label));
  for (let pass = 0; pass < plan.passes; pass++) {
    for (const [index, scenario] of scenarios.entries()) {
      const start = performance.now();
      const found = await referee.run(scenario, pass);
      elapsedMs[index] += performance.now() - start;
      if (pass < plan.passes - 1) continue;
      progress.clear();
      printScenario(scenario, found, `, ${formatDuration(elapsedMs[index])}`);
      cells.push(...found);
    }
    await referee.stop();
  }
  return { setting, publishable, cells };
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
  mkdirSync(options.out, { recursive: true });
  const run = options.from ? recall(options.from) : await measure(options);

  const results = new Results(run.cells);
  const targets = judge(results, run.setting.plan);
  if (targets.length > 0) {
    const goals = targets.filter(({ met }) => met !== undefined);
    console.log(`\n── Targets: ${targets.filter(({ met }) => met).length} of ${goals.length} met`);
    print(
      targetTable(
        targets,
        results.passes().map((pass) => judge(pass, run.setting.plan)),
      ),
    );
  }
  for (const sentence of describeRepeats(results)) console.log(`\n${sentence}`);
  writeFileSync(join(options.out, 'results.json'), `${JSON.stringify({ ...run, targets }, null, 2)}\n`);
  writeCharts(options.out, results, run.setting);
  console.log(`\nDone in ${formatDuration(performance.now())}. results.json and the charts are in ${options.out}.`);

  if (options.record) {
    if (!run.publishable) throw new UsageError(UNPUBLISHABLE);
    record(join(ROOT, 'bench/recorded'), run.setting, run.cells);
    writeDocs(ROOT);
    console.log('README.md, docs/figures.md, docs/charts and bench/recorded are up to date.');
  }
  // A missed target may be the machine's doing, and a peer's failure is a finding. A failure of skua is neither.
  if (run.cells.some((cell) => cell.error && !PEERS.includes(cell.contender))) {
    console.error('Some cases failed.');
    process.exitCode = 1;
  }
}

try {
  await main(parseOptions(process.argv.slice(2)));
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  console.error(`bench: ${error.message}`);
  process.exitCode = 2;
}
