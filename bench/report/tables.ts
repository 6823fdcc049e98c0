import { formatNumber } from '../../src/toolkit/figures.js';
import { CONTENDERS, OTHER_BUILD, PEERS } from '../contenders/index.js';
import type { Cell, Results } from '../results.js';
import { METRICS, type Metric, type Scenario } from '../scenarios/scenario.js';
import type { Verdict } from '../targets.js';
import { realWorkRows } from './real-work.js';

/** Rows of cells, the heading first, for the terminal or for Markdown. */
export interface Table {
  rows: string[][];
  /** The leading columns that hold words and not figures. */
  textColumns: number;
}

const MAX_CASES_ACROSS = 6;

const distinct = <Value>(values: Value[]): Value[] => [...new Set(values)];

function formatCell(cell: Cell | undefined, metric: Metric): string {
  if (cell?.error) return 'failed';
  const summary = cell?.metrics[metric];
  if (!summary) return '';
  const spread = summary.rounds.length > 1 ? ` ±${Math.round(summary.spread * 100)}%` : '';
  return METRICS[metric].format(summary.median) + spread;
}

function contendersIn(cells: Cell[]): string[] {
  return CONTENDERS.map(({ name }) => name).filter((name) => cells.some((cell) => cell.contender === name));
}

/** Contenders down and cases across, with skua's ratio to the best peer beneath. */
function grid(results: Results, scenario: string, caseNames: string[], contenders: string[], metric: Metric): Table {
  const rows = contenders.map((contender) => [
    contender,
    ...caseNames.map((name) => formatCell(results.cell(scenario, name, contender), metric)),
  ]);
  for (const [label, others] of Object.entries({ 'best peer': PEERS, [OTHER_BUILD]: [OTHER_BUILD] })) {
    const ratios = caseNames.map(
      (name) => results.median(scenario, name, 'skua', metric) / results.best(scenario, name, others, metric).value,
    );
    if (!ratios.some(Number.isNaN)) rows.push([`skua ÷ ${label}`, ...ratios.map((ratio) => `${formatNumber(ratio)}×`)]);
  }
  return { rows: [[METRICS[metric].label, ...caseNames], ...rows], textColumns: 1 };
}

/** A row for each cell, and its metrics across. */
function list(cells: Cell[], metrics: Metric[]): Table {
  const rows = cells.map((cell, index) => [
    cell.case === cells[index - 1]?.case ? '' : cell.case,
    cell.contender,
    ...metrics.map((metric) => formatCell(cell, metric)),
  ]);
  return { rows: [['case', 'contender', ...metrics.map((metric) => METRICS[metric].label)], ...rows], textColumns: 2 };
}

/** The thread sweep's rates as speed-up over the serial loop, and as a share of what the threads could give. */
function speedUps(results: Results, contenders: string[]): Table {
  const caseNames = results.caseNames('threads');
  const describe = (contender: string, name: string): string => {
    const speedUp = results.median('threads', name, contender) / results.median('threads', name, 'serial');
    const efficiency = Math.round((100 * speedUp) / Number.parseInt(name, 10));
    return Number.isNaN(speedUp) ? '' : `${speedUp.toFixed(2)}×, ${efficiency}%`;
  };
  const rows = contenders
    .filter((contender) => contender !== 'serial')
    .map((contender) => [contender, ...caseNames.map((name) => describe(contender, name))]);
  return { rows: [['speed-up, efficiency', ...caseNames], ...rows], textColumns: 1 };
}

export const realWorkTable = (results: Results): Table => ({ rows: realWorkRows(results), textColumns: 1 });

export function scenarioTables({ name }: Scenario, results: Results): Table[] {
  const cells = results.cells.filter((cell) => cell.scenario === name);
  const metrics = distinct(cells.flatMap((cell) => Object.keys(cell.metrics) as Metric[]));
  const contenders = contendersIn(cells);
  const caseNames = results.caseNames(name);
  if (name === 'threads') {
    const grids = metrics.map((metric) => grid(results, name, caseNames, contenders, metric));
    return contenders.includes('serial') ? [speedUps(results, contenders), ...grids] : grids;
  }
  const sharesCases = cells.length > caseNames.length;
  if (metrics.length !== 1 || !sharesCases) return [list(cells, metrics)];
  return Array.from({ length: Math.ceil(caseNames.length / MAX_CASES_ACROSS) }, (_, index) => {
    const across = caseNames.slice(index * MAX_CASES_ACROSS, (index + 1) * MAX_CASES_ACROSS);
    return grid(results, name, across, contenders, metrics[0]);
  });
}

const outcomeOf = ({ met }: Verdict): string => (met === undefined ? '' : met ? 'met' : 'MISSED');

/** After several passes, each verdict has beside it what every pass by itself gave. */
export function targetTable(verdicts: Verdict[], passes: Verdict[][]): Table {
  const byPass = ({ figure }: Verdict): string[] =>
    passes.map((pass) => pass.find((it) => it.figure === figure)?.measured ?? '');
  const rows = verdicts.map((it) => [it.figure, it.against, it.target, it.measured, outcomeOf(it), ...byPass(it)]);
  const heading = ['figure', 'against', 'target', 'measured', '', ...passes.map((_, pass) => `pass ${pass + 1}`)];
  return { rows: [heading, ...rows], textColumns: 2 };
}

/** A sentence for each cell in which a round failed. */
export function failureNotes(cells: Cell[]): string[] {
  return cells.flatMap(({ contender, case: name, error, repeatedAfter }) => {
    if (error) return [`${contender} failed "${name}": ${error}`];
    return repeatedAfter ? [`${contender} needed a second try at one round of "${name}": ${repeatedAfter}`] : [];
  });
}
