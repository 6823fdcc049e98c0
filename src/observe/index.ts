/** The entry `skua/observe`: metrics, traces and the dashboard. */

export { type Dashboard, serveDashboard } from './dashboard/server.js';
export type { DashboardOptions } from './dashboard/settings.js';
export { type Instrumentation, type InstrumentOptions, instrument } from './opentelemetry/instrument.js';
export { type MetricRegistry, registerMetrics } from './prometheus/registry.js';
export { PROMETHEUS_CONTENT_TYPE, type PrometheusOptions, prometheus } from './prometheus/text.js';
export type { PoolSource, Source } from './source.js';
export type { Trace, TraceEvent } from './trace/events.js';
export { recordTrace, type TraceOptions, type TraceRecording } from './trace/record.js';
