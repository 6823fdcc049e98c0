/** Arranges skua's counters, gauges and histograms as Prometheus's metric families. */
import { type Check, invalidOption, isRecord, mustBe } from '../../options/checks.js';
import { isStoreWide, type Labels, type Metric, metricsOf, OWN_LABELS } from '../metrics/catalogue.js';
import { Histogram } from '../metrics/histogram.js';
import { Reader, type Reading } from '../metrics/reader.js';
import { TIMINGS, type Timing, timingsOf, watchTimings } from '../metrics/timings.js';
import { type Parts, partsOf, type Source } from '../source.js';

/** One line of the exposition. `suffix` follows the family's name. */
export interface Series {
  suffix: '' | '_bucket' | '_sum' | '_count';
  labels: Labels;
  value: number;
}

/** The series that share a name and a help text. */
export interface Family {
  name: string;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  /** How the values of several processes combine, in the words of prom-client's cluster aggregator. */
  aggregator: 'sum' | 'min' | 'max' | 'average';
  series(reading: Reading): Series[];
}

/** A source's metrics by Prometheus's names. */
export interface Collector {
  reader: Reader;
  families: Family[];
}

const LABEL_NAME = /^(?!__)[a-zA-Z_][a-zA-Z0-9_]*$/;

export const labelsCheck: Check = (labels, option) => {
  if (!isRecord(labels) || labels instanceof Map) throw mustBe(option, 'a plain object', labels);
  for (const [name, value] of Object.entries(labels)) {
    if (!LABEL_NAME.test(name)) throw mustBe(`A name in ${option}`, 'letters, digits and _, as in pool_name', name);
    if (OWN_LABELS.includes(name))
      throw invalidOption(`${option}.${name} is taken: skua sets ${OWN_LABELS.join(', ')}`);
    if (typeof value !== 'string') throw mustBe(`${option}.${name}`, 'a string', value);
  }
};

const collectors = new WeakMap<Source, Collector>();

/** The first call for a source starts its histograms, which last as long as it does. */
export function collectorOf(source: Source): Collector {
  const known = collectors.get(source);
  if (known) return known;
  const parts = partsOf(source);
  const tables = new Map(timingsOf(parts).map((timing) => [timing, new Map<string, Histogram>()]));
  watchTimings(parts, (timing, name, seconds, weight) =>
    histogramIn(tables.get(timing) as Map<string, Histogram>, timing, name).add(seconds, weight),
  );
  const families = [
    ...metricsOf(parts).map((metric) => plainFamily(metric, aggregatorOf(metric, parts))),
    ...[...tables].map(([timing, table]) => histogramFamily(timing, table)),
  ];
  const collector = { reader: new Reader(parts), families };
  collectors.set(source, collector);
  return collector;
}

function histogramIn(table: Map<string, Histogram>, timing: Timing, name: string): Histogram {
  let histogram = table.get(name);
  if (!histogram) {
    histogram = new Histogram(TIMINGS[timing].bounds);
    table.set(name, histogram);
  }
  return histogram;
}

function aggregatorOf(metric: Metric, parts: Parts): Family['aggregator'] {
  if (isStoreWide(metric, parts)) return 'max';
  // A task is as fresh as its latest success in any process.
  if (metric.name === 'task_staleness') return 'min';
  return metric.unit === 'ratio' ? 'average' : 'sum';
}

function plainFamily({ name, type, unit, help, points }: Metric, aggregator: Family['aggregator']): Family {
  return {
    name: ['skua', name, unit, type === 'counter' && 'total'].filter(Boolean).join('_'),
    type,
    help,
    aggregator,
    series: (reading) => points(reading).map(([value, labels = {}]) => ({ suffix: '', labels, value })),
  };
}

function histogramFamily(timing: Timing, table: Map<string, Histogram>): Family {
  const { help, label } = TIMINGS[timing];
  return {
    name: `skua_${timing}_duration_seconds`,
    type: 'histogram',
    help,
    aggregator: 'sum',
    // A name that has no times yet gets zeros, or `rate()` would miss its first ones.
    series: ({ stats, store }) =>
      Object.keys(label === 'task' ? stats.tasks : (store?.workflows ?? {})).flatMap((name) =>
        histogramSeries(histogramIn(table, timing, name), { [label]: name }),
      ),
  };
}

function histogramSeries({ bounds, counts, sum, count }: Histogram, labels: Labels): Series[] {
  let value = 0;
  const buckets = [...bounds, '+Inf'].map((bound, bucket): Series => {
    value += counts[bucket];
    return { suffix: '_bucket', labels: { ...labels, le: String(bound) }, value };
  });
  return [...buckets, { suffix: '_sum', labels, value: sum }, { suffix: '_count', labels, value: count }];
}
