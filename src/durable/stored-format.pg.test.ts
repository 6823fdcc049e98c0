import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { filePool, reaches, story, testApp } from './fixtures/harness.js';
import { useDatabase } from './store/postgres/fixtures/database.js';

const database = await useDatabase();
const pool = filePool({ threads: 1, groups: { other: { threads: 1 } } });

/** The code that the fixture's instances were started with. Its memos gave 7 and nothing, and `parked` was faulty. */
const workflows = {
  async order(input, wf) {
    const lucky = await wf.memo('lucky', () => 'ran again');
    const doubled = await wf.map('pack', 'double', input);
    const held = await wf.step('hold', 'act', { label: 'ran again' }, { compensate: 'undo' });
    await wf.sleep('nap', 1);
    return [lucky, doubled, held, await wf.waitFor('note'), await wf.waitFor('go')];
  },
  midStep: (_, wf) => wf.step('who', 'identify'),
  midTurn: (_, wf) => wf.memo('slow', () => 'computed'),
  parent: (input, wf) => wf.child('inner', 'order', input),
  sleeper: (ms, wf) => wf.sleep('nap', ms),
  parked: (_, wf) => wf.step('first', 'echo', 'ran again'),
};

// This is pg_dump's copy of a store at schema version 1, whose only worker had been killed while it held claims. It is
// never made again: every later release must go on with it.
it('goes on with the work in a store of version 1', async () => {
  const schema = database.newSchema();
  const dump = gunzipSync(readFileSync(new URL('./fixtures/version-1.sql.gz', import.meta.url))).toString();
  await database.sql(dump.replaceAll('skua_version_1', schema));
  const app = await testApp({ pool, store: database.source(schema), workflows, retentionMs: Infinity });
  const ids = Object.fromEntries((await app.list()).map(({ key = 'child', id }) => [key, id]));
  const resultsOf = (...keys: string[]) => Promise.all(keys.map((key) => app.result(ids[key])));

  expect(await app.result(ids.done)).toStrictEqual({ big: 1n, when: new Date(0), bytes: Buffer.alloc(600, 1) });
  expect(await app.enqueue('echo', 0, { key: 'done' })).toEqual({ id: ids.done, duplicate: true });
  await expect(app.result(ids.failed)).rejects.toMatchObject({ code: 'E_ACT' });
  expect(await app.deadLetters.list()).toMatchObject([{ id: ids.dead, attempts: [{}, { cause: { code: 'E_ACT' } }] }]);
  expect(await app.deadLetters.replay(ids.dead)).toBe('revived');

  expect(await resultsOf('waiting', 'grouped', 'delayed', 'backing off')).toEqual([42, 42, 10, 'second try']);
  expect(await resultsOf('unstarted', 'napping', 'parked')).toEqual([undefined, undefined, 1]);
  expect(await resultsOf('claimed', 'mid step', 'mid turn')).toMatchObject([
    { key: 'claimed' },
    { key: expect.stringContaining('who') },
    'computed',
  ]);

  await app.signal(ids.approved, 'go', true);
  expect(await app.result(ids.approved)).toEqual([7, [2, 4], 'held', 'early', true]);
  await app.cancel(ids.cancelled);
  await expect(app.result(ids.cancelled)).rejects.toMatchObject({ name: 'AbortError' });
  expect(await story(app, ids.cancelled)).toContain('compensation hold completed');
  await Promise.all([app.signal(ids.child, 'note', 'late'), app.signal(ids.child, 'go', false)]);
  expect(await app.result(ids.parent)).toEqual([7, [6], 'held', 'late', false]);

  await reaches(app, ids['far off'], 'pending');
  await reaches(app, ids.asleep, 'waiting');
  await Promise.all([app.cancel(ids['far off']), app.cancel(ids.asleep)]);
  await Promise.all([reaches(app, ids['far off'], 'cancelled'), reaches(app, ids.asleep, 'cancelled')]);

  expect(await app.schedules()).toMatchObject([{ name: 'yearly', timezone: 'Europe/Oslo', task: 'noop' }]);
  expect(await app.result((await app.publish('paid', 4))[0].id)).toBe(8);
  expect(await app.stats()).toMatchObject({ queued: 0, running: 0, deadLetters: 0 });
});
