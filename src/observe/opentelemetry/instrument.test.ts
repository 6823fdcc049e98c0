import * as api from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, test } from 'vitest';
import { testApp } from '../../durable/fixtures/harness.js';
import { newStore } from '../../durable/fixtures/store.js';
import { upTo } from '../../pool/fixtures/harness.js';
import { newApp, newPool, workflows } from '../fixtures/sources.js';
import { instrument } from '../index.js';

api.context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

function newTracing() {
  const exporter = new InMemorySpanExporter();
  const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer('test');
  /** Calls `work` under a new span, and gives that span's ids with the result. */
  const under = (work) =>
    tracer.startActiveSpan('caller', async (span) => ({ ...span.spanContext(), result: await work() }));
  return { tracer, under, spans: () => exporter.getFinishedSpans() };
}

class PulledReader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

const millis = ([seconds, nanos]) => seconds * 1000 + nanos / 1e6;

test("each attempt is a span under its caller's, with the worker's times", async () => {
  const { tracer, under, spans } = newTracing();
  const pool = newPool({ retryOnError: true });
  instrument(pool, { tracer });
  const before = Date.now();
  const [flaky, slow] = await Promise.all([
    under(() => pool.run('faulty', { faults: ['exit', 'throw'] })),
    under(() => pool.run('nap', 30)),
  ]);

  const childrenOf = ({ spanId }) => spans().filter((span) => span.parentSpanContext?.spanId === spanId);
  const attempts = childrenOf(flaky);
  expect(attempts.map(({ name, status, attributes }) => [name, status.code, attributes])).toMatchObject([
    ['faulty', api.SpanStatusCode.ERROR, { 'skua.attempt': 1, 'skua.outcome': 'crash', 'error.type': 'crash' }],
    ['faulty', api.SpanStatusCode.ERROR, { 'skua.attempt': 2, 'skua.outcome': 'error', 'error.type': 'Error' }],
    ['faulty', api.SpanStatusCode.UNSET, { 'skua.attempt': 3, 'skua.outcome': 'completed', 'skua.worker.id': 0 }],
  ]);
  expect(attempts[1].events[0].attributes['exception.message']).toBe('attempt 2 failed');
  const [nap] = childrenOf(slow);
  expect(millis(nap.duration)).toBeGreaterThan(25);
  expect(millis(nap.startTime)).toBeGreaterThan(before - 10);
  expect(millis(nap.endTime)).toBeLessThan(Date.now() + 10);
});

test("a loop's chunks all lie under its caller's span", async () => {
  const { tracer, under, spans } = newTracing();
  const pool = newPool();
  instrument(pool, { tracer, api });
  const callers = await Promise.all([300, 5000].map((count) => under(() => pool.map('echo', upTo(count)))));
  const elementsUnder = ({ spanId }) =>
    spans()
      .filter((span) => span.parentSpanContext?.spanId === spanId)
      .reduce((sum, span) => sum + span.attributes['skua.elements'], 0);
  expect(callers.map(elementsUnder)).toEqual([300, 5000]);
});

test("a job and a step stay in their caller's trace across a restart", async () => {
  const { tracer, under, spans } = newTracing();
  const store = await newStore();
  const submitter = await testApp({ store, workflows });
  instrument(submitter, { tracer, api });
  const job = await under(() => submitter.enqueue('whoAmI'));
  const instance = await under(() => submitter.start('order', 1));
  await submitter.signal(instance.result.id, 'approval', true);
  await submitter.close();

  const { app } = await newApp({ store });
  instrument(app, { tracer });
  await Promise.all([app.result(job.result.id), app.result(instance.result.id)]);
  const named = (name) => spans().find((span) => span.name === name);
  expect(named('whoAmI').parentSpanContext).toMatchObject({ traceId: job.traceId, spanId: job.spanId });
  expect(named('whoAmI').attributes).toMatchObject({ 'skua.run.id': job.result.id, 'skua.run.kind': 'job' });
  expect(named('echo').parentSpanContext).toMatchObject({ traceId: instance.traceId, spanId: instance.spanId });
});

test('a meter gets counters, gauges and histograms, and after stop() nothing is fed', async () => {
  const { tracer, spans } = newTracing();
  const reader = new PulledReader();
  const meter = new MeterProvider({ readers: [reader] }).getMeter('test');
  const pool = newPool();
  const instrumentation = instrument(pool, { tracer, meter, attributes: { pool: 'images' } });
  async function collect() {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    return Object.fromEntries(
      resourceMetrics.scopeMetrics[0].metrics.map((metric) => [metric.descriptor.name, metric]),
    );
  }

  await Promise.all(upTo(3).map(() => pool.run('nap', 5)));
  const metrics = await collect();
  expect(metrics['skua.completed']).toMatchObject({
    isMonotonic: true,
    dataPoints: [{ value: 3, attributes: { pool: 'images' } }],
  });
  expect(metrics['skua.queued'].dataPoints).toMatchObject([{ value: 0 }]);
  expect(metrics['skua.run.duration']).toMatchObject({
    descriptor: { unit: 's' },
    dataPoints: [{ attributes: { pool: 'images', 'skua.task': 'nap' }, value: { count: 3 } }],
  });
  expect(metrics['skua.run.duration'].dataPoints[0].value.buckets.boundaries[0]).toBe(0.00001);

  instrumentation.stop();
  await pool.run('nap', 1);
  const later = await collect();
  expect(later['skua.run.duration'].dataPoints[0].value.count).toBe(3);
  expect(later['skua.completed']?.dataPoints[0].value).not.toBe(4);
  expect(spans()).toHaveLength(3);
});

test('refuses to do nothing, and a provider in place of its tracer', () => {
  const pool = newPool({ minThreads: 0 });
  expect(() => instrument(pool, {})).toThrow(/a tracer, a meter or both/);
  expect(() => instrument(pool, { tracer: new BasicTracerProvider() })).toThrow(/from getTracer/);
});
