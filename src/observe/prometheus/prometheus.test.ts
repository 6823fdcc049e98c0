import { AggregatorRegistry, Counter, Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { Gate, rejection, until, upTo } from '../../pool/fixtures/harness.js';
import { AWKWARD, deadJob, failsOnce, newApp, newPool, seriesOf, waitingOrder } from '../fixtures/sources.js';
import { prometheus, registerMetrics } from '../index.js';

const scrape = async (source, options?) => seriesOf(await prometheus(source, options));

test('counters cover what happened before the first scrape', async () => {
  const pool = newPool();
  await pool.run('faulty', { faults: ['exit'] });
  await rejection(pool.run(...failsOnce()));
  await pool.run(AWKWARD);
  expect(await scrape(pool)).toMatchObject({
    skua_completed_total: 2,
    skua_failed_total: 1,
    skua_redelivered_total: 1,
    skua_dead_lettered_total: 1,
    skua_stale_acks_total: 0,
    skua_stolen_total: 0,
    'skua_task_failed_total{task="faulty"}': 1,
    'skua_task_completed_total{task="<img src=x>\\"}\\\\\\n\u001b[2J"}': 1,
    'skua_run_duration_seconds_count{task="faulty"}': 0,
  });
});

test('gauges show the depth and the workers at work', async () => {
  const pool = newPool();
  const gate = new Gate();
  const calls = upTo(3).map(() => pool.run('hold', gate.id));
  await gate.reached();
  expect(await scrape(pool)).toMatchObject({
    skua_queued: 2,
    skua_running: 1,
    'skua_workers{state="busy"}': 1,
    skua_utilization_ratio: 1,
  });
  gate.open();
  await Promise.all(calls);
  await until(async () => (await scrape(pool)).skua_utilization_ratio < 0.5);
});

test('histograms tell waiting from running, in seconds', async () => {
  const pool = newPool();
  await prometheus(pool);
  const before = performance.now();
  await Promise.all([pool.run('nap', 30), pool.run('echo')]);
  const elapsed = (performance.now() - before) / 1000;
  const series = await scrape(pool);
  expect(series['skua_run_duration_seconds_bucket{task="nap",le="0.025"}']).toBe(0);
  expect(series['skua_run_duration_seconds_bucket{task="nap",le="+Inf"}']).toBe(1);
  expect(series['skua_run_duration_seconds_sum{task="nap"}']).toBeLessThan(elapsed);
  expect(series['skua_wait_duration_seconds_sum{task="echo"}']).toBeGreaterThan(0.025);
});

test('histograms count the elements of a loop, and estimate a flood closely', async () => {
  const pool = newPool();
  await prometheus(pool);
  await pool.map('whoAmI', upTo(500));
  await Promise.all(upTo(50_000).map((index) => pool.run('echo', index)));
  const series = await scrape(pool);
  expect(series['skua_run_duration_seconds_count{task="whoAmI"}']).toBe(500);
  expect(Math.abs(series['skua_run_duration_seconds_count{task="echo"}'] - 50_000)).toBeLessThan(500);
});

test("a worker's busy time does not fall when its thread is replaced", async () => {
  const pool = newPool();
  await pool.run('nap', 50);
  const busy = async () => (await scrape(pool))['skua_worker_busy_seconds_total{worker="0"}'];
  const before = await busy();
  expect(before).toBeGreaterThan(0.04);
  await pool.run('faulty', { faults: ['exit'] });
  expect(await busy()).toBeGreaterThanOrEqual(before);
});

test("an app has the store's figures and its pool's, and leaves a registry usable when it closes", async () => {
  const { app } = await newApp();
  const registry = new Registry();
  new Counter({ name: 'requests_total', help: 'Requests.', registers: [registry] }).inc();
  registerMetrics(app, registry);
  await app.schedule('nightly', { cron: '0 0 1 1 *', task: 'echo' });
  await deadJob(app);
  const [first] = [await waitingOrder(app), await waitingOrder(app)];
  await app.signal(first, 'approval', true);
  await app.result(first);
  await expect
    .poll(async () => seriesOf(await registry.metrics()), { timeout: 45_000 })
    .toMatchObject({
      skua_completed_total: 2,
      skua_dead_letters: 1,
      'skua_jobs{state="failed"}': 1,
      'skua_instances{state="waiting"}': 1,
      'skua_workflow_completed_total{workflow="order"}': 1,
      'skua_workflow_duration_seconds_count{workflow="order"}': 1,
      'skua_store_wait_duration_seconds_count{task="echo"}': 2,
      'skua_run_duration_seconds_count{task="echo"}': 2,
      'skua_schedule_staleness_seconds{schedule="nightly"}': expect.any(Number),
    });
  await app.close();
  expect(seriesOf(await registry.metrics())).toEqual({ requests_total: 1 });
  await expect(prometheus(app)).rejects.toMatchObject({ code: 'SKUA_CLOSED' });
});

test('pools share a registry under their own labels, and can leave it', async () => {
  const [images, mail] = [newPool(), newPool()];
  const registry = new Registry();
  const leave = registerMetrics(images, registry, { labels: { pool: 'images' } });
  expect(() => registerMetrics(mail, registry, { labels: { pool: 'images' } })).toThrow(/source with these labels/);
  const leaveToo = registerMetrics(mail, registry, { labels: { pool: 'mail' } });
  await images.run('echo');
  registry.resetMetrics();
  expect(seriesOf(await registry.metrics())).toMatchObject({
    'skua_completed_total{pool="images"}': 1,
    'skua_completed_total{pool="mail"}': 0,
    'skua_run_duration_seconds_bucket{pool="images",task="echo",le="+Inf"}': 1,
  });
  leave();
  expect(await registry.metrics()).not.toContain('images');
  leaveToo();
  expect(registry.getMetricsAsArray()).toEqual([]);
});

test('an OpenMetrics registry gets one _total on a counter, scrape after scrape', async () => {
  const registry = new Registry(Registry.OPENMETRICS_CONTENT_TYPE);
  registerMetrics(newPool(), registry);
  for (const _ of upTo(2)) {
    expect(await registry.metrics()).toContain('# TYPE skua_completed counter\nskua_completed_total 0\n');
  }
});

test.each([
  [{ label: {} }, /Did you mean labels/],
  [{ labels: { 'pool-name': 'a' } }, /letters, digits and _/],
  [{ labels: { task: 'a' } }, /labels.task is taken/],
  [{ labels: { pool: 1 } }, /labels.pool must be a string/],
])('refuses %j', async (options, message) => {
  await expect(prometheus(newPool({ minThreads: 0 }), options)).rejects.toThrow(message);
});

test('refuses what is no source, such as an app that was not awaited', async () => {
  for (const source of [undefined, {}, Promise.resolve()]) {
    await expect(prometheus(source)).rejects.toMatchObject({ code: 'SKUA_INVALID_OPTION' });
  }
});

test("a cluster's aggregator counts a shared store once, and adds up the pools", async () => {
  const { app } = await newApp();
  await deadJob(app);
  const registry = new Registry();
  registerMetrics(app, registry);
  const metrics = await registry.getMetricsAsJSON();
  expect(seriesOf(await AggregatorRegistry.aggregate([metrics, metrics]).metrics())).toMatchObject({
    skua_failed_total: 1,
    skua_dead_letters: 1,
    'skua_jobs{state="failed"}': 1,
    'skua_workers{state="stuck"}': 0,
  });
  expect(Object.fromEntries(metrics.map(({ name, aggregator }) => [name, aggregator]))).toMatchObject({
    skua_task_staleness_seconds: 'max',
    skua_stale_acks_total: 'sum',
    skua_workers: 'sum',
    skua_utilization_ratio: 'average',
    skua_run_duration_seconds: 'sum',
  });
});
