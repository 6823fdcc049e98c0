/** Adds skua's metrics to an application's own prom-client registry. */
import { describeError, SkuaError } from '../../api/errors.js';
import { checkOptions, invalidOption, mustBe } from '../../options/checks.js';
import type { Labels } from '../metrics/catalogue.js';
import type { Reader } from '../metrics/reader.js';
import type { Source } from '../source.js';
import { collectorOf, type Family } from './collector.js';
import { PROMETHEUS_CHECKS, type PrometheusOptions } from './text.js';

/** The part of prom-client's `Registry` that skua uses. */
export interface MetricRegistry {
  registerMetric(metric: never): void;
  getSingleMetric(name: string): unknown;
  removeSingleMetric(name: string): void;
}

interface Member {
  reader: Reader;
  family: Family;
  labels: Labels;
}

/** A family in the shape of prom-client's own metrics. Sources that share a registry share these. */
class RegisteredFamily {
  /** prom-client takes `_total` off this for OpenMetrics. */
  name: string;
  readonly type: Family['type'];
  readonly help: string;
  readonly aggregator: Family['aggregator'];
  readonly members = new Set<Member>();

  constructor({ name, type, help, aggregator }: Family) {
    this.name = name;
    this.type = type;
    this.help = help;
    this.aggregator = aggregator;
  }

  async get(): Promise<object> {
    const { name, type, help, aggregator } = this;
    const values = await Promise.all([...this.members].map((member) => this.#valuesOf(member)));
    return { name, type, help, aggregator, values: values.flat() };
  }

  /** The figures are the source's, and not the registry's to reset. */
  reset(): void {}

  async #valuesOf({ reader, family, labels }: Member): Promise<object[]> {
    try {
      return family.series(await reader.readShared()).map((series) => ({
        metricName: this.name + series.suffix,
        labels: { ...labels, ...series.labels },
        value: series.value,
      }));
    } catch (error) {
      // A store that is closed or unreachable must not take the application's other metrics with it.
      if (error instanceof SkuaError) return [];
      throw new Error(`skua could not read ${this.name}: ${describeError(error)}`, { cause: error });
    }
  }
}

const keyOf = (labels: Labels): string => JSON.stringify(Object.entries(labels).sort());

/**
 * Adds a source's metrics to a prom-client registry, and returns a function that takes them out. Several sources can
 * share a registry if their `labels` differ.
 */
export function registerMetrics(source: Source, registry: MetricRegistry, options: PrometheusOptions = {}): () => void {
  if (typeof registry?.registerMetric !== 'function') throw mustBe('The registry', 'a prom-client Registry', registry);
  checkOptions(options, PROMETHEUS_CHECKS);
  const labels = { ...options.labels };
  const { reader, families } = collectorOf(source);

  const joined = families.map((family) => {
    const registered = registry.getSingleMetric(family.name) ?? new RegisteredFamily(family);
    if (!(registered instanceof RegisteredFamily)) throw invalidOption(`The registry already has a ${family.name}`);
    if ([...registered.members].some((member) => keyOf(member.labels) === keyOf(labels))) {
      throw invalidOption("The registry has a source with these labels. Give each its own, as in { pool: 'images' }");
    }
    return { registered, member: { reader, family, labels } };
  });
  for (const { registered, member } of joined) {
    if (registered.members.size === 0) registry.registerMetric(registered as never);
    registered.members.add(member);
  }
  return () => {
    for (const { registered, member } of joined) {
      if (registered.members.delete(member) && registered.members.size === 0) {
        registry.removeSingleMetric(member.family.name);
      }
    }
  };
}
