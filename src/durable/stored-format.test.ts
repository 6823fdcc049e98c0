import { readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { filePool, story, testApp } from './fixtures/harness.js';
import { scratchFiles } from './fixtures/scratch.js';

const newFile = scratchFiles();
const pool = filePool({ threads: 1 });

/** The code that the fixture's instances were started with, but for the memo, which gave 7. */
async function order(input, wf) {
  const lucky = await wf.memo('lucky', () => 'ran again');
  const doubled = await wf.map('pack', 'double', input);
  const held = await wf.step('hold', 'act', { label: 'ran again' }, { compensate: 'undo' });
  await wf.sleep('nap', 1);
  return [lucky, doubled, held, await wf.waitFor('note'), await wf.waitFor('go')];
}

// The wasm driver wrote this file at schema version 1. It is never made again: every later release must go on with it.
it('goes on with the work in a store of version 1', async () => {
  const store = newFile();
  writeFileSync(store, gunzipSync(readFileSync(new URL('./fixtures/version-1.db.gz', import.meta.url))));
  const app = await testApp({ pool, store, workflows: { order }, retentionMs: Number.POSITIVE_INFINITY });
  const ids = Object.fromEntries((await app.list()).map(({ key, id }) => [key, id]));

  expect(await app.result(ids.done)).toStrictEqual({ big: 1n, when: new Date(0), bytes: Buffer.alloc(600, 1) });
  expect(await app.enqueue('echo', 0, { key: 'done' })).toEqual({ id: ids.done, duplicate: true });
  expect(await app.result(ids.waiting)).toBe(42);
  expect(await app.deadLetters.list()).toMatchObject([{ id: ids.dead, attempts: [{}, { cause: { code: 'E_ACT' } }] }]);
  expect(await app.deadLetters.replay(ids.dead)).toBe('revived');

  await app.signal(ids.approved, 'go', true);
  expect(await app.result(ids.approved)).toEqual([7, [2, 4], 'held', 'early', true]);
  await app.cancel(ids.cancelled);
  await expect(app.result(ids.cancelled)).rejects.toMatchObject({ name: 'AbortError' });
  expect(await story(app, ids.cancelled)).toContain('compensation hold completed');

  expect(await app.schedules()).toMatchObject([{ name: 'yearly', timezone: 'Europe/Oslo', task: 'noop' }]);
  expect(await app.result((await app.publish('paid', 4))[0].id)).toBe(8);
});
