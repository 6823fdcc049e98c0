/** Reports skua's counters, gauges and histograms to an OpenTelemetry meter. */
import type { Attributes, BatchObservableCallback, Histogram, Meter } from '@opentelemetry/api';
import { type Labels, metricsOf } from '../metrics/catalogue.js';
import { Reader } from '../metrics/reader.js';
import { TIMINGS, timingsOf, watchTimings } from '../metrics/timings.js';
import type { Parts } from '../source.js';

const UNITS = { seconds: 's', ratio: '1' };

/** Returns a function that stops the feeding. */
export function feedMeter(parts: Parts, meter: Meter, shared: Attributes): () => void {
  const attributesOf = (labels: Labels = {}): Attributes => ({
    ...shared,
    ...Object.fromEntries(Object.entries(labels).map(([name, value]) => [`skua.${name}`, value])),
  });

  const reader = new Reader(parts);
  const observed = metricsOf(parts).map(({ name, type, unit, help, points }) => {
    const create = type === 'counter' ? 'createObservableCounter' : 'createObservableGauge';
    return { points, instrument: meter[create](`skua.${name}`, { description: help, unit: unit && UNITS[unit] }) };
  });
  const collect: BatchObservableCallback = async (result) => {
    const reading = await reader.read();
    for (const { instrument, points } of observed) {
      for (const [value, labels] of points(reading)) result.observe(instrument, value, attributesOf(labels));
    }
  };
  const instruments = observed.map(({ instrument }) => instrument);
  meter.addBatchObservableCallback(collect, instruments);

  const histograms: Record<string, Histogram> = {};
  for (const timing of timingsOf(parts)) {
    const { help, bounds } = TIMINGS[timing];
    const options = { description: help, unit: 's', advice: { explicitBucketBoundaries: [...bounds] } };
    histograms[timing] = meter.createHistogram(`skua.${timing}.duration`, options);
  }
  // The API has no weights, so these histograms count samples.
  const stopTimings = watchTimings(parts, (timing, name, seconds) =>
    histograms[timing].record(seconds, { ...shared, [`skua.${TIMINGS[timing].label}`]: name }),
  );

  return () => {
    meter.removeBatchObservableCallback(collect, instruments);
    stopTimings();
  };
}
