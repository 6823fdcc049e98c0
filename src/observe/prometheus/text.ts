/** Writes skua's metrics in Prometheus's text format. */
import { checkOptions, checks } from '../../options/checks.js';
import type { Source } from '../source.js';
import { collectorOf, labelsCheck } from './collector.js';

/** The options of `prometheus` and `registerMetrics`. */
export interface PrometheusOptions {
  /** Added to every series, as in `{ pool: 'images' }`. */
  labels?: Record<string, string>;
}

/** The `Content-Type` to serve the result of `prometheus` with. */
export const PROMETHEUS_CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

export const PROMETHEUS_CHECKS = checks({ labels: labelsCheck });

function formatLabels(labels: Record<string, string>): string {
  const pairs = Object.entries(labels).map(
    ([name, value]) => `${name}="${value.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`,
  );
  return pairs.length === 0 ? '' : `{${pairs.join(',')}}`;
}

/**
 * A source's metrics in Prometheus's text format. Counters cover the source's whole life. Histograms start with the
 * first call, so make one at start-up.
 */
export async function prometheus(source: Source, options: PrometheusOptions = {}): Promise<string> {
  checkOptions(options, PROMETHEUS_CHECKS);
  const { reader, families } = collectorOf(source);
  const reading = await reader.read();
  const lines = families.flatMap(({ name, type, help, series }) => [
    `# HELP ${name} ${help}`,
    `# TYPE ${name} ${type}`,
    ...series(reading).map(
      ({ suffix, labels, value }) => `${name}${suffix}${formatLabels({ ...options.labels, ...labels })} ${value}`,
    ),
  ]);
  return `${lines.join('\n')}\n`;
}
