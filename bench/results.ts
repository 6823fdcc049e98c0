import { quantile } from '../src/toolkit/figures.js';
import type { Figures, Metric } from './scenarios/scenario.js';

export interface Summary {
  median: number;
  /** Half the distance from the lowest round to the highest, as a share of the median. */
  spread: number;
  rounds: number[];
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

export function summarize(rounds: Figures[]): Cell['metrics'] {
  const metrics: Cell['metrics'] = {};
  for (const metric of Object.keys(rounds[0]) as Metric[]) {
    const values = rounds.map((figures) => figures[metric] as number);
    const median = quantile(values, 0.5);
    const range = Math.max(...values) - Math.min(...values);
    metrics[metric] = { median, spread: median === 0 ? 0 : range / 2 / Math.abs(median), rounds: values };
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
