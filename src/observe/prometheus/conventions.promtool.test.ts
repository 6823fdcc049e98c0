import { spawnSync } from 'node:child_process';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { AWKWARD, deadJob, newApp, waitingOrder } from '../fixtures/sources.js';
import { prometheus, registerMetrics } from '../index.js';

function promtool(input: string) {
  const { error, status, stdout, stderr } = spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' });
  if (error) throw new Error('promtool must be on the PATH', { cause: error });
  return { status, complaints: stdout + stderr };
}

test('promtool complains of bad names and bad escapes', () => {
  expect(promtool('# HELP done Done.\n# TYPE done counter\ndone 1\n').complaints).toContain('_total');
  expect(promtool('done{task="a"b"} 1\n').status).not.toBe(0);
});

test('promtool has no complaint about a pool, an app or a registry', async () => {
  const { app, pool } = await newApp();
  const registry = new Registry();
  registerMetrics(app, registry, { labels: { source: 'app' } });
  registerMetrics(pool, registry, { labels: { source: AWKWARD } });
  await app.schedule('night "ly"\\', { cron: '0 0 1 1 *', task: 'echo' });
  await pool.run(AWKWARD);
  await deadJob(app);
  await waitingOrder(app);

  const labels = { pool: AWKWARD };
  for (const text of [await prometheus(pool, { labels }), await prometheus(app), await registry.metrics()]) {
    expect(text).toContain('skua_run_duration_seconds_bucket{');
    expect(promtool(text)).toEqual({ status: 0, complaints: '' });
  }
});
