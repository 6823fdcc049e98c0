/** Records how long tasks wait and run, in the form in which piscina reports that. */
import { createHistogram } from 'node:perf_hooks';
import type { PiscinaHistogram, PiscinaHistogramSummary } from './types.js';

const PERCENTILES = [0.001, 0.01, 0.1, 1, 2.5, 10, 25, 50, 75, 90, 97.5, 99, 99.9, 99.99, 99.999];

/** A distribution of times, taken and given in milliseconds, and kept in microseconds. */
export class Times {
  private readonly histogram = createHistogram();

  record(ms: number): void {
    this.histogram.record(Math.max(1, Math.trunc(ms * 1000)));
  }

  reset(): void {
    this.histogram.reset();
  }

  totalMs(): number {
    const { count, mean } = this.histogram;
    return count === 0 ? 0 : (count * mean) / 1000;
  }

  summary(): PiscinaHistogramSummary {
    const { mean, stddev, min, max } = this.histogram;
    const figures: [string, number][] = Object.entries({ average: mean, mean, stddev, min, max });
    for (const rank of PERCENTILES) figures.push([`p${rank}`.replace('.', '_'), this.histogram.percentile(rank)]);
    return Object.fromEntries(figures.map(([name, micros]) => [name, micros / 1000])) as PiscinaHistogramSummary;
  }
}

/** A pool's wait and run times. */
export interface Timings {
  wait: Times;
  run: Times;
}

export function histogramOf(timings: Timings | undefined): PiscinaHistogram {
  return {
    get runTime() {
      return timings?.run.summary() as PiscinaHistogramSummary;
    },
    get waitTime() {
      return timings?.wait.summary() as PiscinaHistogramSummary;
    },
    resetRunTime: () => timings?.run.reset(),
    resetWaitTime: () => timings?.wait.reset(),
  };
}
