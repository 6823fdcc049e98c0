import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith, runScript } from '../pool/fixtures/harness.js';

/** Stops every timer of the main thread, in each place where a test runner may replace it. */
const FAKE = `
  if (process.getBuiltinModule('node:worker_threads').isMainThread) {
    const timers = process.getBuiltinModule('node:timers');
    for (const name of ['setTimeout', 'setImmediate', 'setInterval', 'clearTimeout', 'queueMicrotask']) {
      globalThis[name] = timers[name] = () => 0;
      timers.promises[name] = () => new Promise(() => {});
    }
    process.nextTick = () => {};
    performance.now = () => 0;
    globalThis.Date = class extends Date { static now = () => 1000; };
    process.getBuiltinModule('node:module').syncBuiltinESMExports();
  }`;

test.each(['before', 'after'])('fake timers that are installed %s the package loads stop no entry', async (when) => {
  const script = `
    import { openDurable } from 'skua/durable';
    import { Piscina } from 'skua/piscina';
    ${when === 'after' ? FAKE : ''}
    const pool = createPool(tasks, { threads: 1 });
    const results = [await pool.run('echo', 1, { delayMs: 20 }), (await pool.map('echo', Array(9999).fill(2))).at(-1)];
    const piscina = new Piscina({ filename: tasks, name: 'echo', maxThreads: 1, concurrentTasksPerWorker: 2 });
    results.push(...(await Promise.all([3, 4, 5].map((value) => piscina.run(value)))));
    const workflows = { doze: (value, wf) => wf.sleep('doze', 10).then(() => value) };
    const app = await openDurable({ store: ${JSON.stringify(join(folderWith({}), 'jobs.db'))}, pool, workflows });
    results.push(await app.result((await app.enqueue('echo', 6, { delayMs: 20 })).id));
    results.push(await app.result((await app.start('doze', 7)).id));
    await Promise.all([app.close(), piscina.close()]);
    console.log(results.join());`;
  const flags = when === 'before' ? ['--import', `data:text/javascript,${encodeURIComponent(FAKE)}`] : [];
  expect((await runScript(script, flags)).stdout).toBe('1,2,3,4,5,6,7\n');
});
