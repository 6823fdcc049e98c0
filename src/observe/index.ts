export { type MetricRegistry, registerMetrics } from './prometheus/registry.js';
export { PROMETHEUS_CONTENT_TYPE, type PrometheusOptions, prometheus } from './prometheus/text.js';
export type { PoolSource, Source } from './source.js';
