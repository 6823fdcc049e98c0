import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { expect, test } from 'vitest';
import { eventually, reaches } from '../../durable/fixtures/harness.js';
import { scratchFiles } from '../../durable/fixtures/scratch.js';
import { versions } from '../../durable/index.js';
import { deadJob, newApp, ONE_ATTEMPT, waitingOrder } from '../../observe/fixtures/sources.js';
import { skua, skuaJson, skuaWith, startSkua } from './fixtures/skua.js';

const STEERING = 'a\u001b[2J\u009b\u202e\rb';
const newFile = scratchFiles();

async function runningApp() {
  const store = newFile();
  return { store, ...(await newApp({ store })) };
}

test("reads a running app's store, spelling out control characters, and reads it again once the app has gone", async () => {
  const { app, store } = await runningApp();
  const order = await waitingOrder(app, { total: 10n }, { key: STEERING });
  const dead = await deadJob(app, ['fail', STEERING, ONE_ATTEMPT]);
  const [stats, list, shown, failure, letters, json] = await Promise.all([
    skua('stats', store),
    skua('list', store, '--state', 'Waiting', '--limit', '1'),
    skua('show', store, order),
    skua('show', store, dead),
    skua('dead-letters', store),
    skuaJson('show', store, order),
  ]);
  expect(stats.stdout).toMatch(/dead letters +1\n.*\nfail +0 +0 +0 +0 +1 +never\n/s);
  expect(list.stdout).toMatch(new RegExp(`\\n${order} +workflow +order +waiting .* a\\\\u001b.* signal approval\\n$`));
  expect(list.stderr).toContain(`--after ${order}`);
  expect(shown.stdout).toMatch(
    /waits for +signal approval\n\ninput\n +\{ total: 10n \}.*step +charge +echo +completed/s,
  );
  expect(failure.stdout).toContain('SKUA_DEAD_LETTER');
  expect(letters.stdout).toMatch(new RegExp(`${dead} +fail .* Error: a\\\\u001b`));
  expect(json).toMatchObject({ id: order, key: STEERING, input: { total: '10' } });
  expect(json.history).toEqual(expect.arrayContaining([expect.objectContaining({ name: 'charge' })]));

  await app.close();
  const { stdout } = await skuaWith({ JOBS: store }, 'stats', 'env:JOBS', '--json');
  expect(JSON.parse(stdout)).toMatchObject({ completed: 1, deadLetters: 1, instances: { waiting: 1 } });
});

test('tells running instances from waiting and parked ones, and says what a held one needs', async () => {
  const flow = async (how, wf) => {
    if (how === 'mistake') return wf.no.such.thing;
    return how === 'step' ? wf.step('held', 'echo') : wf.waitFor('go');
  };
  const store = newFile();
  const { app } = await newApp({ store, workflows: { flow: versions({ 1: flow }) } });
  await app.pauseTask('echo');
  const start = async (how) => (await app.start('flow', how)).id;
  const [stepping, parked, waiting, answered] = await Promise.all(['step', 'mistake', 'wait', 'wait'].map(start));
  await reaches(app, parked, 'parked');
  for (const id of [waiting, answered]) await reaches(app, id, 'waiting');
  await eventually(async () => expect((await app.status(stepping)).progress).toBeDefined());
  await app.close();
  const { app: without } = await newApp({ store, workflows: { flow: versions({ 2: flow }) } });
  without.on('error', () => {});
  await without.signal(answered, 'go');
  expect((await without.stats()).workflows.flow).toMatchObject({ queued: 0, running: 4, waiting: 2, parked: 1 });

  const [stats, ofAnswered, ofParked] = await Promise.all([
    skua('stats', store),
    skua('show', store, answered),
    skua('show', store, parked),
  ]);
  expect(stats.stdout).toMatch(/\nworkflow +queued +running +waiting +parked +completed .*\nflow +0 +1 +2 +1 +0 /);
  expect(ofAnswered.stdout).toMatch(/due to go on.*version 1 of "flow".*versions\(\)/s);
  expect(ofParked.stdout).toMatch(/It is parked.*skua resume.*version 1 of "flow"/s);
});

test('signals and cancels, and fails when it is too late', async () => {
  const { app, store } = await runningApp();
  const [approved, cancelled] = [await waitingOrder(app), await waitingOrder(app)];
  const [mistyped, unparked] = await Promise.all([
    skua('signal', store, approved, 'aproval', 'yes', '--text'),
    skua('resume', store, approved),
  ]);
  expect(mistyped).toMatchObject({ status: 0, stderr: expect.stringContaining('not waiting for "aproval"') });
  expect(unparked.status).toBe(1);
  const [sent] = await Promise.all([
    skuaJson('signal', store, approved, 'approval', '{"by":"ops"}'),
    skuaJson('cancel', store, cancelled),
  ]);
  expect(sent.awaited).toBe(true);
  expect(await app.result(approved)).toEqual({ approved: { by: 'ops' } });
  await reaches(app, cancelled, 'cancelled');
  expect(await skua('cancel', store, approved)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('completed'),
  });
});

test('replays and discards dead letters, by id or all of one task', async () => {
  const { app, store } = await runningApp();
  const [first, second] = [await deadJob(app), await deadJob(app)];
  const hopeless = await deadJob(app, ['fail', 'never', ONE_ATTEMPT]);
  expect(await skuaJson('dead-letters', 'replay', store, '--all', '--task', 'faulty')).toEqual({
    replayed: [first, second],
    missing: [],
  });
  await reaches(app, second, 'completed');
  expect(await skua('dead-letters', store, 'discard', first, hopeless)).toEqual({
    status: 1,
    stdout: '1 dead letter discarded.\n',
    stderr: `skua: not a dead letter: ${first}\n`,
  });
  expect(await app.deadLetters.list()).toEqual([]);
});

test('serves a dashboard beside the app until it is interrupted', async () => {
  const { app, store } = await runningApp();
  const id = await waitingOrder(app);
  const child = startSkua(['dashboard', store]);
  const [url] = await once(createInterface(child.stdout), 'line');
  expect(await (await fetch(new URL('/metrics', url))).text()).toContain('skua_instances{state="waiting"} 1');
  const headers = { authorization: `Bearer ${url.split('token=')[1]}` };
  await fetch(new URL(`/api/runs/${id}/signal`, url), {
    method: 'POST',
    headers,
    body: '{"name":"approval","value":1}',
  });
  expect(await app.result(id)).toEqual({ approved: 1 });
  child.kill('SIGINT');
  expect(await once(child, 'exit')).toEqual([0, null]);
});

test('a store that is missing is a failure, and is not created', async () => {
  const store = newFile();
  expect(await skua('stats', store)).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining('no store'),
  });
  expect(existsSync(store)).toBe(false);
});

test('a wrong call ends with 2, and does not repeat a password', async () => {
  const { status, stderr } = await skua('stats', 'mysql://user:hunter2@localhost/jobs');
  expect([status, stderr]).toEqual([2, expect.not.stringContaining('hunter2')]);
});
