import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { rejection, until, upTo } from '../../pool/fixtures/harness.js';
import { deadJob, failsOnce, newApp, newDashboard, newPool, waitingOrder } from '../fixtures/sources.js';
import { serveDashboard } from '../index.js';

const TOKEN = 'a-token-of-some-length';
const idlePool = () => newPool({ minThreads: 0 });

/** Unlike `fetch`, this can set `Host`. */
function call({ url }, path, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const answered = async (response) => {
      const content = await text(response);
      const { statusCode: status, headers } = response;
      resolve({ status, headers, body: headers['content-type'].endsWith('json') ? JSON.parse(content) : content });
    };
    request(new URL(path, url), { agent: false, ...options }, answered)
      .on('error', reject)
      .end(body);
  });
}

const bearer = (token) => ({ authorization: `Bearer ${token}` });
const read = async (dashboard, path) => (await call(dashboard, path)).body;
const statusWith = async (dashboard, path, headers) => (await call(dashboard, path, { headers })).status;
const post = (dashboard, path, body?, headers = bearer(dashboard.token)) =>
  call(dashboard, path, { method: 'POST', headers, body });

test('listens on loopback, and stops when it is closed', async () => {
  const dashboard = await newDashboard(idlePool());
  expect(dashboard.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{32}$/);
  const page = await call(dashboard, '/');
  expect(page.headers['content-security-policy']).toContain("default-src 'none'");
  expect(page.body).not.toContain(dashboard.token);
  expect(await read(dashboard, '/metrics')).toContain('skua_completed_total 0');

  const port = Number(new URL(dashboard.url).port);
  await expect(serveDashboard(idlePool(), { port })).rejects.toThrow(/cannot listen on port .*EADDRINUSE/);
  await Promise.all([dashboard.close(), dashboard.close()]);
  await newDashboard(idlePool(), { port });
});

test('answers only to its own names and its own pages', async () => {
  const dashboard = await newDashboard(idlePool());
  const { origin } = new URL(dashboard.url);
  for (const headers of [{ host: 'localhost:1' }, { host: '[::1]:1' }, { origin }]) {
    expect(await statusWith(dashboard, '/api/overview', headers)).toBe(200);
  }
  const hosts = ['other.example', '127.0.0.1.other.example', 'other.example@localhost', '192.0.2.1'];
  const origins = ['http://other.example', 'http://127.0.0.1:1', 'null'];
  for (const headers of [...hosts.map((host) => ({ host })), ...origins.map((origin) => ({ origin }))]) {
    expect([await statusWith(dashboard, '/', headers), await statusWith(dashboard, '/metrics', headers)]).toEqual([
      403, 403,
    ]);
  }
});

test('where other machines can reach it, it needs a long token of your own, also for reading', async () => {
  const pool = idlePool();
  for (const options of [{ host: '0.0.0.0' }, { host: '::', token: 'short' }, { allowedHosts: ['ops.example'] }]) {
    await expect(serveDashboard(pool, options)).rejects.toThrow(/needs a token of at least 16/);
  }
  const dashboard = await newDashboard(pool, { allowedHosts: ['Ops.example'], token: TOKEN });
  const proxied = { host: 'ops.example', origin: 'https://ops.example' };
  for (const path of ['/api/overview', '/api/dead-letters', '/metrics']) {
    expect(await statusWith(dashboard, path, proxied)).toBe(401);
    expect(await statusWith(dashboard, path, { ...proxied, ...bearer(TOKEN) })).toBe(200);
  }
  expect(await statusWith(dashboard, '/metrics', { host: 'other.example', ...bearer(TOKEN) })).toBe(403);
});

test("a pool's dead letters are paged, and changed only with the token", async () => {
  const pool = newPool();
  const dashboard = await newDashboard(pool);
  await Promise.all(upTo(52).map((index) => rejection(pool.run(...failsOnce(index)))));
  const first = await read(dashboard, '/api/dead-letters');
  const { rows, next } = await read(dashboard, `/api/dead-letters?after=${first.next}`);
  expect([first.rows.length, rows.length, next]).toEqual([50, 2, undefined]);
  expect(rows[1]).toMatchObject({ task: 'faulty', attempts: [{ reason: 'error', brief: 'EFLAKY: attempt 1 failed' }] });

  const [replay, discard] = [`/api/dead-letters/${rows[0].id}/replay`, `/api/dead-letters/${rows[1].id}/discard`];
  for (const path of [replay, discard]) {
    expect((await post(dashboard, path, '', {})).status).toBe(401);
    expect((await post(dashboard, path, '', bearer(TOKEN))).status).toBe(401);
    expect((await post(dashboard, path, '', { ...bearer(dashboard.token), origin: 'null' })).status).toBe(403);
    expect((await call(dashboard, path)).status).toBe(404);
  }
  expect(pool.deadLetters.list()).toHaveLength(52);
  const statuses = [];
  for (const path of [replay, replay, discard, discard]) statuses.push((await post(dashboard, path)).status);
  expect(statuses).toEqual([200, 404, 200, 409]);
  await pool.idle();
  expect([pool.deadLetters.list().length, pool.stats().completed]).toEqual([50, 1]);
});

test('samples depth, throughput and latency', async () => {
  const pool = newPool();
  const dashboard = await newDashboard(pool);
  await pool.run('nap', 20);
  const timed = async () => (await read(dashboard, '/api/overview')).samples.find(({ runP50Ms }) => runP50Ms !== null);
  await until(timed);
  const sample = await timed();
  expect(sample.runP50Ms).toBeGreaterThan(15);
  expect(sample.completedPerSecond).toBeGreaterThan(0);
  const { samples } = await read(dashboard, `/api/overview?after=${sample.seq}`);
  expect(samples.filter(({ seq }) => seq <= sample.seq)).toEqual([]);
});

test("an app's runs are found and answered, values are cut short, and bad requests are told why", async () => {
  const { app } = await newApp();
  const dashboard = await newDashboard(app);
  const id = await waitingOrder(app, { big: 10n, text: 'x'.repeat(1e6) }, { key: 'order 1' });
  await deadJob(app);
  for (const query of [`find=${id}`, 'find=order+1', 'state=waiting', 'name=order&state=']) {
    expect((await read(dashboard, `/api/runs?${query}`)).rows).toMatchObject([{ id }]);
  }
  const { input } = await read(dashboard, `/api/runs/${id}`);
  expect([input.length, input.includes('big: 10n')]).toEqual([10_000, true]);

  const signal = `/api/runs/${id}/signal`;
  const refusals = [
    await call(dashboard, '/api/runs?state=asleep'),
    await call(dashboard, '/api/runs/%E0'),
    await call(dashboard, '/api/runs/unknown'),
    await post(dashboard, signal, '{'),
    await post(dashboard, signal, '{}'),
    await post(dashboard, signal, ' '.repeat(2 ** 20 + 1)),
    await post(dashboard, `/api/runs/${id}/resume`),
  ];
  expect(refusals.map(({ status }) => status)).toEqual([400, 400, 404, 400, 400, 413, 409]);
  expect(refusals[0].body.error).toContain('waiting');

  expect((await post(dashboard, signal, '{"name":"approval","value":{"by":"ops"}}')).status).toBe(200);
  expect(await app.result(id)).toEqual({ approved: { by: 'ops' } });
  await app.close();
  expect((await call(dashboard, '/api/overview')).status).toBe(503);
});
