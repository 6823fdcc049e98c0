import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../compile.js';
import type { Results } from '../results.js';
import { buildScenarios } from '../scenarios/index.js';
import type { Scenario } from '../scenarios/scenario.js';
import { judge } from '../targets.js';
import { CHARTS, writeCharts } from './charts.js';
import { contenderTable, describeSetting, type Setting } from './setting.js';
import { scenarioTables, type Table, targetTable } from './tables.js';

const PAGE = join(ROOT, 'docs/performance.md');
const CHART_FOLDER = 'charts';

function markdown({ rows: [heading, ...rows], textColumns }: Table): string {
  const rule = heading.map((_, column) => (column < textColumns ? '---' : '--:'));
  return [heading, rule, ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');
}

function section(scenario: Scenario, results: Results): string {
  const chart = CHARTS[scenario.name];
  return [
    `### ${scenario.title}`,
    `${scenario.method} (\`--only ${scenario.name}\`)`,
    ...(chart ? [`![${chart.alt}](${CHART_FOLDER}/${chart.file})`] : []),
    ...scenarioTables(scenario, results).map(markdown),
  ].join('\n\n');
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

/** Rewrites the figures in docs/performance.md and the charts beside it. */
export function writeDocs(results: Results, setting: Setting): void {
  const page = fillMarkers(readFileSync(PAGE, 'utf8'), {
    hardware: describeSetting(setting),
    targets: markdown(targetTable(judge(results, setting.plan))),
    contenders: markdown(contenderTable(setting)),
    figures: buildScenarios(setting.plan)
      .map((scenario) => section(scenario, results))
      .join('\n\n'),
  });
  writeFileSync(PAGE, page);
  writeCharts(join(ROOT, 'docs', CHART_FOLDER), results, setting);
}
