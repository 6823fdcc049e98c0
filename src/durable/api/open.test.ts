import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it } from 'vitest';
import { createPool } from '../../index.js';
import { filePool, reaches, testApp } from '../fixtures/harness.js';
import { scratchFiles } from '../fixtures/scratch.js';
import { openDurable } from '../index.js';

const newFile = scratchFiles();
const pool = filePool({ threads: 1 });

describe('openDurable', () => {
  it.each([
    [{ store: undefined }, /"store"/],
    [{ store: ':memory:' }, /outlive/],
    [{ store: 'postgres://app:secret@localhost/jobs' }, /^(?!.*secret).*postgres\(url\)/],
    [{ pool: {} }, /"pool"/],
    [{ workflows: { order: 5 } }, /"order"/],
    [{ retention: 5 }, /no option "retention"/],
  ])('refuses %o', async (options, message) => {
    await expect(openDurable({ store: newFile(), ...options })).rejects.toMatchObject({
      code: 'SKUA_INVALID_OPTION',
      message: expect.stringMatching(message),
    });
  });

  it('leaves the store alone when the task module does not load', async () => {
    const store = newFile();
    await using broken = createPool(new URL('./fixtures/missing.mjs', import.meta.url), { threads: 1 });
    await expect(openDurable({ pool: broken, store })).rejects.toMatchObject({ code: 'SKUA_LOAD_FAILED' });
    expect(readdirSync(dirname(store))).toEqual([]);
  });

  it('gives an app that names an unknown task, group or compensation', async () => {
    const workflows = { flow: ([task, options], wf) => wf.step('step', task, 0, options) };
    const app = await testApp({ pool, store: pathToFileURL(newFile()), workflows });
    await expect(app.enqueue('dubble')).rejects.toMatchObject({
      code: 'SKUA_UNKNOWN_TASK',
      message: expect.stringContaining('double'),
    });
    await expect(app.enqueue('noop', 0, { group: 'gpu' })).rejects.toThrow(/"gpu"/);
    for (const input of [['dubble'], ['double', { compensate: 'dubble' }]]) {
      const { error } = await reaches(app, (await app.start('flow', input)).id, 'failed');
      expect(error.code).toBe('SKUA_UNKNOWN_TASK');
    }
    expect((await app.stats()).completed).toBe(0);
  });

  it('works through require, from the built package', async () => {
    const built = createRequire(import.meta.url)('skua/durable');
    await using app = await built.openDurable({ pool, store: newFile() });
    expect(await app.result((await app.enqueue('double', 2)).id)).toBe(4);
  });
});
