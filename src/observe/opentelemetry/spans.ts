/** Reports each attempt as an OpenTelemetry span, under the span of the code that submitted its item. */
import type { Attributes, Context, Exception, Tracer } from '@opentelemetry/api';
import { describeError } from '../../api/errors.js';
import { type Carrier, DURABLE_EXTENSION, type DurableObserver } from '../../durable/extension.js';
import { now } from '../../platform/clock.js';
import { type AttemptReport, EXTENSION, type Observer } from '../../pool/extension.js';
import { waitMs } from '../metrics/sampler.js';
import type { Parts } from '../source.js';
import type { Api } from './api.js';

const TRACEPARENT = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/;
const MAX_DRIFT_MS = 5;

/** Where an item came from. */
interface Origin {
  context: Context;
  attributes?: Attributes;
}

/** Makes a span of each attempt, once it has ended, from the times that its worker recorded. */
class Spans {
  readonly #api: Api;
  readonly #tracer: Tracer;
  /** Set while a durable app hands a stored run to the pool. */
  #dispatching: Origin | undefined;
  #epoch = performance.timeOrigin;

  constructor(api: Api, tracer: Tracer) {
    this.#api = api;
    this.#tracer = tracer;
  }

  readonly ofPool: Observer = {
    submitted: (): Origin => this.#dispatching ?? { context: this.#api.context.active() },
    attempted: (report) => this.#record(report),
  };

  readonly ofApp: DurableObserver = {
    submitted: () => this.#carrier(),
    dispatch: ({ id, kind, carrier }, run) => {
      const attributes = { 'skua.run.id': id, 'skua.run.kind': kind };
      this.#dispatching = { context: this.#contextOf(carrier), attributes };
      try {
        return run();
      } finally {
        this.#dispatching = undefined;
      }
    },
  };

  #record(report: AttemptReport): void {
    const { task, outcome, error } = report;
    const origin = report.token as Origin;
    const attributes: Attributes = {
      'skua.task': task,
      'skua.item.id': report.itemId,
      'skua.attempt': report.attempt,
      'skua.worker.id': report.workerId,
      'skua.stolen': report.stolen,
      'skua.elements': report.elements,
      'skua.wait_ms': waitMs(report),
      'skua.outcome': outcome,
      ...origin.attributes,
    };
    const epoch = this.#currentEpoch();
    const endTime = epoch + report.endedAt;
    const span = this.#tracer.startSpan(task, { startTime: epoch + report.startedAt, attributes }, origin.context);
    if (outcome !== 'completed' && outcome !== 'cancelled') {
      const message = describeError(error);
      span.recordException(error instanceof Error ? (error as Exception) : message, endTime);
      span.setAttribute('error.type', outcome === 'error' && error instanceof Error ? error.name : outcome);
      span.setStatus({ code: this.#api.SpanStatusCode.ERROR, message });
    }
    span.end(endTime);
  }

  /** The wall-clock time of `now() === 0`. Callers' spans are on the wall clock, which a suspend or NTP moves. */
  #currentEpoch(): number {
    const epoch = Date.now() - now();
    if (Math.abs(epoch - this.#epoch) > MAX_DRIFT_MS) this.#epoch = epoch;
    return this.#epoch;
  }

  /** Always W3C Trace Context, whatever propagator is set: the stored form outlives this process's set-up. */
  #carrier(): Carrier | undefined {
    const { trace, context } = this.#api;
    const caller = trace.getSpanContext(context.active());
    if (!caller || !trace.isSpanContextValid(caller)) return undefined;
    const traceparent = `00-${caller.traceId}-${caller.spanId}-${caller.traceFlags.toString(16).padStart(2, '0')}`;
    const tracestate = caller.traceState?.serialize();
    return tracestate ? { traceparent, tracestate } : { traceparent };
  }

  #contextOf(carrier: Carrier | undefined): Context {
    const { trace, ROOT_CONTEXT, createTraceState } = this.#api;
    const [, traceId, spanId, flags] = TRACEPARENT.exec(carrier?.traceparent ?? '') ?? [];
    if (!traceId) return ROOT_CONTEXT;
    const traceState = carrier?.tracestate ? createTraceState(carrier.tracestate) : undefined;
    const traceFlags = Number.parseInt(flags, 16);
    return trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags, traceState, isRemote: true });
  }
}

/** Returns a function that stops the tracing. */
export function traceAttempts({ pool, app }: Parts, api: Api, tracer: Tracer): () => void {
  const spans = new Spans(api, tracer);
  const stopPool = pool?.[EXTENSION].observe(spans.ofPool);
  const stopApp = app?.[DURABLE_EXTENSION].observe(spans.ofApp);
  return () => {
    stopPool?.();
    stopApp?.();
  };
}
