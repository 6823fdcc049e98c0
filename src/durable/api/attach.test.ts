import { existsSync, readdirSync, statSync } from 'node:fs';
import { createConnection } from 'node:net';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { eventually, filePool, HOUR, newJournal, QUICK, reaches, testApp } from '../fixtures/harness.js';
import { startChild } from '../fixtures/processes.js';
import { scratchFiles } from '../fixtures/scratch.js';
import { attach } from '../index.js';
import { sqlite } from '../store/sqlite/store.js';

const newFile = scratchFiles();
const pool = filePool();
const workflows = { approve: (_, wf) => wf.waitFor('approval') };

async function testOperator(store, options) {
  const operator = await attach(store, options);
  onTestFinished(() => operator.close());
  return operator;
}

describe('attach', () => {
  it('says where the store goes when it is given the options of openDurable', async () => {
    await expect(attach({ store: 'jobs.db' })).rejects.toMatchObject({
      code: 'SKUA_INVALID_OPTION',
      message: expect.stringContaining('first argument'),
    });
  });

  it('operates a store while its app runs, while there is none, and when the next starts', async () => {
    const journal = newJournal();
    const store = newFile();
    const first = await testApp({ pool, store, workflows });
    const [live, later] = [await first.start('approve'), await first.start('approve')];
    const input = journal.act('a', { failUntil: journal.gate(), padding: Buffer.alloc(300_000) });
    const dead = await first.enqueue('act', input, { retryOnError: true, backoff: QUICK });
    const delayed = await first.enqueue('noop', 0, { delayMs: HOUR });
    await first.schedule('nightly', { cron: '@daily', task: 'noop' });
    const operator = await testOperator(store);
    await reaches(operator, dead.id, 'failed');
    expect((await reaches(operator, live.id, 'waiting')).waitingFor).toEqual([
      { type: 'signal', name: 'approval', wait: 'approval' },
    ]);
    expect([await operator.signal(live.id, 'approval', 1n), await first.result(live.id)]).toEqual([true, 1n]);
    const readings = async () => [
      await operator.list(),
      await operator.history(live.id),
      (await operator.deadLetters.list())[0].input.padding.length,
    ];
    const whileRunning = await readings();
    await first.close();

    expect(await readings()).toEqual(whileRunning);
    expect(await operator.schedules()).toMatchObject([{ name: 'nightly', task: 'noop' }]);
    journal.open();
    await Promise.all([
      operator.signal(later.id, 'approval', 2),
      operator.cancel(delayed.id),
      operator.deadLetters.replay(dead.id),
    ]);
    expect(await operator.stats()).toMatchObject({ queued: 1, deadLetters: 0, jobs: { cancelled: 1 } });
    expect(readdirSync(dirname(store))).toEqual(['jobs.db']);

    let polling = true;
    const polled = (async () => {
      while (polling) await operator.stats();
    })();
    const second = await testApp({ pool, store, workflows });
    expect([await second.result(later.id), await second.result(dead.id)]).toEqual([2, 'a']);
    polling = false;
    await polled;
  });

  it('submits and waits before any app has run, and while one does', async () => {
    const store = newFile();
    const web = await testOperator(store, { create: true, context: { capture: () => 'web' } });
    const early = [
      await web.enqueue('whose'),
      ...(await web.enqueueMany('double', [1, 2])),
      await web.start('approve'),
    ];
    const results = Promise.all(early.map(({ id }) => web.result(id)));
    const app = await testApp({ pool, store, workflows });
    await web.signal(early[3].id, 'approval', true);
    expect(await results).toEqual(['web', 2, 4, true]);
    await app.subscribe('event', { task: 'double' });
    const [published] = await web.publish('event', 5, { key: 'once' });
    expect([await web.result(published.id), await app.publish('event', 5, { key: 'once' })]).toEqual([
      10,
      [{ id: published.id, duplicate: true }],
    ]);
    const waiting = web.result((await web.enqueue('noop', 0, { delayMs: HOUR })).id).catch(({ code }) => code);
    await web.close();
    expect(await waiting).toBe('SKUA_CLOSED');
  });

  it('pauses a task of which the app has claimed jobs ahead', async () => {
    const journal = newJournal();
    const store = newFile();
    const app = await testApp({ pool, store });
    // Short jobs widen the window, so that the long ones wait in the pool's own queue.
    await Promise.all((await app.enqueueMany('noop', Array(200))).map(({ id }) => app.result(id)));
    await app.enqueueMany('act', Array(10).fill(journal.act('long', { until: journal.gate() })));
    await eventually(() => expect(journal.lines()).toHaveLength(2));
    await (await testOperator(store)).pauseTask('act');
    await eventually(async () => expect(await app.stats()).toMatchObject({ running: 2, queued: 8 }));
    journal.open();
    await eventually(async () => expect(await app.stats()).toMatchObject({ running: 0, queued: 8 }));
    expect(journal.lines()).toHaveLength(2);
  });

  it("reaches an app whose main thread is blocked, by a socket that only the file's owner can enter", async () => {
    const store = newFile();
    const owner = startChild(store, { submitOnly: true, jobs: [['noop']], busy: true });
    const { ids } = await owner.next();
    const modes = [store, `${store}-wal`, `${store}-lock`].map((path) => statSync(path).mode & 0o777);
    expect(modes).toEqual([0o600, 0o600, 0o700]);
    const stray = createConnection(join(`${store}-lock`, readdirSync(`${store}-lock`)[0]));
    await new Promise((resolve) => stray.on('close', resolve).resume().write('GET / HTTP/1.1\r\n\r\n'));
    const operator = await testOperator(store);
    expect(await operator.list()).toMatchObject([{ id: ids[0] }]);
    await owner.kill();
    expect(await operator.list()).toMatchObject([{ id: ids[0] }]);
  });

  it('takes a store source, and creates nothing', async () => {
    const store = newFile();
    await expect(attach(store)).rejects.toMatchObject({ code: 'SKUA_NOT_FOUND' });
    expect(existsSync(store)).toBe(false);
    await (await testApp({ store })).close();
    const operator = await testOperator(sqlite(store));
    expect(await operator.list()).toEqual([]);
    await operator.close();
    await expect(operator.stats()).rejects.toMatchObject({ code: 'SKUA_CLOSED' });
  });
});
