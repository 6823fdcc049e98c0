/** Connects a pool or a durable app to the user's OpenTelemetry tracer and meter. */
import type { Meter, Tracer } from '@opentelemetry/api';
import { type Check, check, checkOptions, checks, invalidOption, isRecord, recordOf } from '../../options/checks.js';
import { partsOf, type Source } from '../source.js';
import { type Api, loadApi } from './api.js';
import { feedMeter } from './meters.js';
import { traceAttempts } from './spans.js';

/** The options of `instrument`. The types are minimal, so that they compile without `@opentelemetry/api`. */
export interface InstrumentOptions {
  /** An OpenTelemetry `Tracer`, which gets a span for each attempt. */
  tracer?: { startSpan(name: string): unknown };
  /** An OpenTelemetry `Meter`. */
  meter?: { createHistogram(name: string): unknown };
  /** Added to every metric, to tell sources apart. */
  attributes?: Record<string, string | number | boolean>;
  /** The module `@opentelemetry/api`, for a bundle, in which skua cannot load it. */
  api?: { context: unknown; trace: unknown };
}

/** What `instrument` returns. */
export interface Instrumentation extends Disposable {
  stop(): void;
}

const having = (member: string, expected: string): Check =>
  check(expected, (value) => isRecord(value) && value[member] !== undefined);

const INSTRUMENT_CHECKS = checks({
  tracer: having('startSpan', 'an OpenTelemetry Tracer, from getTracer()'),
  meter: having('addBatchObservableCallback', 'an OpenTelemetry Meter, from getMeter()'),
  attributes: recordOf(
    check('a string, a number or a boolean', (value) => ['string', 'number', 'boolean'].includes(typeof value)),
  ),
  api: having('ROOT_CONTEXT', 'the module @opentelemetry/api'),
});

/** Feeds OpenTelemetry: metrics to `meter`, and to `tracer` a span for each attempt, under its caller's span. */
export function instrument(source: Source, options: InstrumentOptions): Instrumentation {
  const parts = partsOf(source);
  checkOptions(options, INSTRUMENT_CHECKS);
  const { tracer, meter, attributes = {}, api } = options;
  if (!tracer && !meter) throw invalidOption('instrument needs a tracer, a meter or both');
  const stopTracing = tracer && traceAttempts(parts, (api as Api | undefined) ?? loadApi(), tracer as Tracer);
  const stopFeeding = meter && feedMeter(parts, meter as Meter, { ...attributes });
  const stop = (): void => {
    stopTracing?.();
    stopFeeding?.();
  };
  return { stop, [Symbol.dispose]: stop };
}
