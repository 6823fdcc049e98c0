import { describe, expect, it } from 'vitest';
import { SkuaError } from '../../index.js';
import { filePool, newJournal, reaches, testApp } from '../fixtures/harness.js';
import { scratchFiles } from '../fixtures/scratch.js';
import { sqlite } from '../store/sqlite/store.js';

const newFile = scratchFiles();
const pool = filePool();

/** The real store, with `around` in front of these methods. */
function faulty(methods, around) {
  return {
    async open(options) {
      const store = await sqlite(newFile()).open(options);
      const wrapped = methods.map((method) => [method, (...args) => around(() => store[method](...args), args)]);
      return { ...store, ...Object.fromEntries(wrapped) };
    },
  };
}

describe('an app whose store fails', () => {
  it('does nothing twice when every write takes effect and loses its first answer', async () => {
    const journal = newJournal();
    const answered = new Set();
    const store = faulty(['add', 'ack', 'post'], async (call, args) => {
      const answer = await call();
      if (answered.size < answered.add(JSON.stringify(args)).size)
        throw new SkuaError('SKUA_STORE_UNAVAILABLE', 'gone');
      return answer;
    });
    const flow = async (_, wf) => [
      await wf.waitFor('go'),
      await wf.step('a', 'act', journal.act('a')),
      await wf.waitFor('go', { timeoutMs: 1, fallback: 'only one' }),
    ];
    const app = await testApp({ pool, store, workflows: { flow } });
    const { id, duplicate } = await app.start('flow', 0, { key: 'k' });
    await app.signal(id, 'go', 1);
    expect([duplicate, await app.result(id), journal.lines()]).toEqual([false, [1, 'a', 'only one'], ['a']]);
  });

  it('retries an instance with its failed child, though the answer to that is lost', async () => {
    const journal = newJournal();
    let lost = false;
    const store = faulty(['retry'], async (call) => {
      const answer = await call();
      if (lost) return answer;
      lost = true;
      throw new SkuaError('SKUA_STORE_UNAVAILABLE', 'gone');
    });
    const workflows = {
      flow: (_, wf) => wf.child('part', 'part'),
      part: (_, wf) => wf.step('a', 'act', journal.act('a', { failUntil: journal.gate() })),
    };
    const app = await testApp({ pool, store, workflows });
    const { id } = await app.start('flow');
    await reaches(app, id, 'failed');
    journal.open();
    await app.retry(id);
    expect([await app.result(id), journal.lines()]).toEqual(['a', ['a', 'a']]);
  });

  it('keeps an outcome until there is room for it', async () => {
    const journal = newJournal();
    let full = true;
    const store = faulty(['ack'], (call) => (full ? Promise.reject(new SkuaError('SKUA_STORE_FULL', 'full')) : call()));
    const app = await testApp({ pool, store });
    const reported = new Promise((resolve) => app.on('error', resolve));
    const { id } = await app.enqueue('act', journal.act('a'));
    expect([(await reported).code, (await app.status(id)).state]).toEqual(['SKUA_STORE_FULL', 'running']);
    full = false;
    expect([await app.result(id), journal.lines()]).toEqual(['a', ['a']]);
  });

  it('fails only the runs whose bytes are damaged', async () => {
    const store = faulty(['add'], (call, [runs]) => {
      for (const run of runs) if (run.key) run[run.key][run[run.key].length - 1] ^= 1;
      return call();
    });
    const app = await testApp({ pool, store, workflows: { flow: () => 1 } });
    const [input, options, instance, sound] = await Promise.all([
      app.enqueue('echo', 'text', { key: 'input' }),
      app.enqueue('echo', 'text', { key: 'options', priority: 'high' }),
      app.start('flow', 'text', { key: 'input' }),
      app.enqueue('echo', 'text'),
    ]);
    for (const { id } of [input, options])
      await expect(app.result(id)).rejects.toMatchObject({ code: 'SKUA_UNREADABLE' });
    expect([(await reaches(app, instance.id, 'parked')).error.code, await app.result(sound.id)]).toEqual([
      'SKUA_UNREADABLE',
      'text',
    ]);
  });
});
