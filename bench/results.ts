import { quantile } from '../src/toolkit/figures.js';
import type { Figures, Metric } from './scenarios/scenario.js';

export interface Summary {
  median: number;
  /** Half the distance from the lowest round to the highest, as a share of the median. */
  spread: number;
  rounds: number[];
  /** The median of each pass, if there were several. */
  passes?: number[];
}

/** What one contender did in one case. */
export interface Cell {
  scenario: string;
  case: string;
  contender: string;
  metrics: Partial<Record<Metric, Summary>>;
  /** Why there are no metrics. */
  error?: string;
  /** Why one of the rounds had to be run again. */
  repeatedAfter?: string;
}

/** Each argument is the rounds of one pass. */
export function summarize(...passes: Figures[][]): Cell['metrics'] {
  const rounds = passes.flat();
  const metrics: Cell['metrics'] = {};
  for (const metric of Object.keys(rounds[0]) as Metric[]) {
    const valuesOf = (some: Figures[]): number[] => some.map((figures) => figures[metric] as number);
    const values = valuesOf(rounds);
    const median = quantile(values, 0.5);
    const range = Math.max(...values) - Math.min(...values);
    metrics[metric] = { median, spread: median === 0 ? 0 : range / 2 / Math.abs(median), rounds: values };
    if (passes.length > 1) metrics[metric].passes = passes.map((pass) => quantile(valuesOf(pass), 0.5));
  }
  return metrics;
}

export interface Standing {
  contender: string;
  value: number;
}

/** Looks figures up. One that was not measured is NaN, and so is whatever is computed from it. */
export class Results {
  readonly cells: Cell[];

  constructor(cells: Cell[]) {
    this.cells = cells;
  }

  cell(scenario: string, caseName: string, contender: string): Cell | undefined {
    return this.cells.find((it) => it.scenario === scenario && it.case === caseName && it.contender === contender);
  }

  median(scenario: string, caseName: string, contender: string, metric: Metric = 'rate'): number {
    return this.cell(scenario, caseName, contender)?.metrics[metric]?.median ?? Number.NaN;
  }

  /** The figures as each pass by itself would have given them, for the cells that took part in several. */
  passes(): Results[] {
    const count = Math.max(
      0,
      ...this.cells.flatMap(({ metrics }) => Object.values(metrics).map(({ passes = [] }) => passes.length)),
    );
    const inPass = (cell: Cell, pass: number): Cell => {
      const medians = Object.entries(cell.metrics).map(([metric, { passes }]) => [
        metric,
        passes?.[pass] ?? Number.NaN,
      ]);
      return { ...cell, metrics: summarize([Object.fromEntries(medians)]) };
    };
    return Array.from({ length: count }, (_, pass) => new Results(this.cells.map((cell) => inPass(cell, pass))));
  }

  caseNames(scenario: string): string[] {
    return [...new Set(this.cells.filter((cell) => cell.scenario === scenario).map((cell) => cell.case))];
  }

  /** Which of `contenders` did best in this very case: the highest rate, or the lowest of anything else. */
  best(scenario: string, caseName: string, contenders: string[], metric: Metric = 'rate'): Standing {
    const standings = contenders
      .map((contender) => ({ contender, value: this.median(scenario, caseName, contender, metric) }))
      .filter(({ value }) => !Number.isNaN(value))
      .sort((a, b) => (metric === 'rate' ? b.value - a.value : a.value - b.value));
    return standings[0] ?? { contender: '', value: Number.NaN };
  }
}
