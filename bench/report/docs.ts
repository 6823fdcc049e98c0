import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatCount } from '../../src/toolkit/figures.js';
import { type Cell, Results } from '../results.js';
import { buildScenarios } from '../scenarios/index.js';
import type { Scenario } from '../scenarios/scenario.js';
import { judge } from '../targets.js';
import { CHARTS, writeCharts } from './charts.js';
import { majorOf, type Recorded, readRecords, record, type Section } from './record.js';
import { contenderTable, describeSetting, type Setting } from './setting.js';
import { failureNotes, realWorkTable, scenarioTables, type Table, targetsByVersion } from './tables.js';

const CHART_FOLDER = 'charts';
const NOT_MEASURED = 'Not measured.';

const sectionsOf = (recorded: Recorded): Section[] => Object.values(recorded);
const resultsOf = (recorded: Recorded): Results => new Results(sectionsOf(recorded).flatMap(({ cells }) => cells));
const settingOf = (recorded: Recorded): Setting => sectionsOf(recorded)[0].setting;

export function markdown({ rows: [heading, ...rows], textColumns }: Table): string {
  const rule = heading.map((_, column) => (column < textColumns ? '---' : '--:'));
  return [heading, rule, ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');
}

function describeScenario(scenario: Scenario, section: Section | undefined): string {
  const opening = `### ${scenario.title}\n\n${scenario.method} (\`--only ${scenario.name}\`)`;
  if (!section) return `${opening}\n\n${NOT_MEASURED}`;
  const { cells } = section;
  const chart = CHARTS[scenario.name];
  return [
    opening,
    ...(chart ? [`![${chart.alt}](${CHART_FOLDER}/${chart.file})`] : []),
    ...scenarioTables(scenario, new Results(cells)).map(markdown),
    ...failureNotes(cells).map((note) => `${note.split('\n')[0]}.`),
  ].join('\n\n');
}

/** An entry for each run that the figures come from, with its scenarios if there are several runs. */
function describeRuns(records: Recorded[]): string {
  const runs = new Map<string, string[]>();
  for (const [name, { setting }] of records.flatMap((recorded) => Object.entries(recorded))) {
    const description = describeSetting(setting).replace('\n', ' ');
    runs.set(description, [...(runs.get(description) ?? []), name]);
  }
  return [...runs].map(([run, names]) => (runs.size > 1 ? `- ${run} Scenarios: ${names.join(', ')}.` : run)).join('\n');
}

/** The real-work table of each version of Node that has one, the oldest version first. */
function describeRealWork(records: Recorded[]): string[] {
  return records
    .filter(({ real }) => real !== undefined)
    .map(({ real: { setting, cells } }) => {
      const { threads, cores } = setting.plan;
      const caption = `Node ${majorOf(setting)}, with ${formatCount(threads, 'thread')} on ${formatCount(cores, 'core')}:`;
      return `${caption}\n\n${markdown(realWorkTable(new Results(cells)))}`;
    });
}

/** Puts each block between its pair of markers, `<!-- bench:NAME -->` and `<!-- /bench:NAME -->`. */
export function fillMarkers(page: string, blocks: Record<string, string>): string {
  return Object.entries(blocks).reduce((filled, [name, block]) => {
    const [opening, closing] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
    const start = filled.indexOf(opening);
    const end = filled.indexOf(closing, start);
    if (start < 0 || end < 0) throw new Error(`the page has no ${opening} … ${closing}`);
    return `${filled.slice(0, start)}${opening}\n\n${block}\n\n${filled.slice(end)}`;
  }, page);
}

function fillPage(file: string, blocks: Record<string, string>): void {
  writeFileSync(file, fillMarkers(readFileSync(file, 'utf8'), blocks));
}

/**
 * Adds a run to the recorded figures of the project in `root`, and writes docs/performance.md and its charts from
 * them. Every version of Node has a column among the targets; the rest shows the one with the most scenarios.
 * README.md gets the real-work table of the newest version.
 */
export function writeDocs(root: string, setting: Setting, cells: Cell[]): void {
  const folder = join(root, 'bench/recorded');
  record(folder, setting, cells);
  const records = readRecords(folder);
  const [shown] = records.toSorted((a, b) => sectionsOf(b).length - sectionsOf(a).length);
  const versions = records.map((recorded) => ({
    label: `Node ${majorOf(settingOf(recorded))}`,
    verdicts: judge(resultsOf(recorded), settingOf(recorded).plan),
  }));
  const contenders = sectionsOf(shown).flatMap((section) => section.setting.contenders);
  const scenarios = buildScenarios(settingOf(shown).plan);

  const realWork = describeRealWork(records);
  const blocks = {
    hardware: describeRuns(records),
    real: realWork.join('\n\n') || NOT_MEASURED,
    targets: markdown(targetsByVersion(versions)),
    contenders: markdown(contenderTable([...new Map(contenders.map((it) => [it.name, it])).values()])),
    figures: [
      `These are from Node ${majorOf(settingOf(shown))}.`,
      ...scenarios.map((scenario) => describeScenario(scenario, shown[scenario.name])),
    ].join('\n\n'),
  };
  fillPage(join(root, 'docs/performance.md'), blocks);
  fillPage(join(root, 'README.md'), { real: realWork.at(-1) ?? NOT_MEASURED });
  writeCharts(join(root, 'docs', CHART_FOLDER), resultsOf(shown), settingOf(shown));
}
