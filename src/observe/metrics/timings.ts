/** Lists the times that are kept as histograms, and gathers them from a pool and a durable app. */
import { DURABLE_EXTENSION } from '../../durable/extension.js';
import type { DurableEvents } from '../../durable/types.js';
import { EXTENSION } from '../../pool/extension.js';
import type { ObservedApp, ObservedPool, Parts } from '../source.js';
import { POOL_BOUNDS, STORE_BOUNDS } from './histogram.js';
import { runMs, Sampler, waitMs } from './sampler.js';

/** `label` says whether a time has one histogram for each task or one for each workflow. */
export const TIMINGS = {
  wait: {
    help: 'Time in the pool from being due to being started.',
    label: 'task',
    bounds: POOL_BOUNDS,
  },
  run: {
    help: 'Time that an attempt ran.',
    label: 'task',
    bounds: POOL_BOUNDS,
  },
  store_wait: {
    help: 'Time from being stored to the first attempt, delays included.',
    label: 'task',
    bounds: STORE_BOUNDS,
  },
  workflow: {
    help: 'Time from the start of a workflow to its end.',
    label: 'workflow',
    bounds: STORE_BOUNDS,
  },
} as const;

export type Timing = keyof typeof TIMINGS;

/** Receives one time of the task or workflow `name`, which stands for `weight` of its kind. */
export type OnTiming = (timing: Timing, name: string, seconds: number, weight: number) => void;

export function timingsOf({ pool, app }: Parts): Timing[] {
  if (!pool) return [];
  return app ? ['wait', 'run', 'store_wait', 'workflow'] : ['wait', 'run'];
}

/** Reports the times of the work that this process does, until the function that it returns is called. */
export function watchTimings({ pool, app }: Parts, onTiming: OnTiming): () => void {
  const stopPool = pool && watchPool(pool, onTiming);
  const stopApp = app && watchApp(app, onTiming);
  return () => {
    stopPool?.();
    stopApp?.();
  };
}

function watchPool(pool: ObservedPool, onTiming: OnTiming): () => void {
  return pool[EXTENSION].observe(
    new Sampler((report, weight) => {
      if (report.elements === 0) return;
      onTiming('wait', report.task, waitMs(report) / 1000, weight * report.elements);
      onTiming('run', report.task, runMs(report) / 1000, weight * report.elements);
    }),
  );
}

function watchApp(app: ObservedApp, onTiming: OnTiming): () => void {
  const finished = ({ kind, name, durationMs }: DurableEvents['finished'][0]): void => {
    if (kind === 'workflow') onTiming('workflow', name, Math.max(0, durationMs) / 1000, 1);
  };
  app.on('finished', finished);
  const stopObserving = app[DURABLE_EXTENSION].observe({
    dispatch({ task, attempt, waitedMs }, run) {
      if (attempt === 1) onTiming('store_wait', task, Math.max(0, waitedMs) / 1000, 1);
      return run();
    },
  });
  return () => {
    app.off('finished', finished);
    stopObserving();
  };
}
