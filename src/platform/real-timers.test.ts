import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folderWith } from '../pool/fixtures/harness.js';
import { MOMENTS, runUnderFakes } from './fixtures/fake-timers.js';

describe.each(MOMENTS)('fake timers that are installed %s the package loads', (when) => {
  test('stop no pool or app, and neither does their removal', async () => {
    const script = `
      import { openDurable } from 'skua/durable';
      import { Piscina } from 'skua/piscina';
      const pool = createPool(tasks, { threads: 1 });
      const piscina = new Piscina({ filename: tasks, name: 'echo', maxThreads: 1, concurrentTasksPerWorker: 2 });
      const workflows = { doze: (value, wf) => wf.sleep('doze', 10).then(() => value) };
      const app = await openDurable({ store: ${JSON.stringify(join(folderWith({}), 'jobs.db'))}, pool, workflows });
      async function useAll() {
        const results = [await pool.run('echo', 1, { delayMs: 20 }), (await pool.map('echo', Array(9999).fill(2))).at(-1)];
        results.push(...(await Promise.all([3, 4, 5].map((value) => piscina.run(value)))));
        results.push(await app.result((await app.enqueue('echo', 6, { delayMs: 20 })).id));
        results.push(await app.result((await app.start('doze', 7)).id));
        console.log(results.join());
      }
      await useAll();
      const straddling = pool.run('echo', 8, { delayMs: 20 });
      removeFakes();
      console.log(await straddling);
      await useAll();
      await Promise.all([app.close(), piscina.close()]);`;
    expect(await runUnderFakes(when, script)).toBe('1,2,3,4,5,6,7\n8\n1,2,3,4,5,6,7\n');
  });

  test("stop no metrics, trace or dashboard's samples", async () => {
    const script = `
      import { get } from 'node:http';
      import { json } from 'node:stream/consumers';
      import { prometheus, recordTrace, serveDashboard } from 'skua/observe';
      const pool = createPool(tasks, { threads: 1 });
      const recording = recordTrace(pool);
      const { url, token, close } = await serveDashboard(pool);
      const headers = { authorization: 'Bearer ' + token };
      const overview = () => new Promise((resolve) => get(new URL('/api/overview', url), { headers }, resolve)).then(json);
      // The first sample is taken at once, and the second by a timer.
      while ((await overview()).samples.length < 2) await pool.run('echo', 1, { delayMs: 100 });
      await pool.run('echo', 1);
      const spans = (await recording.stop()).traceEvents.filter(({ name }) => name === 'echo');
      console.log(spans.some(({ ts }) => ts > 0), (await prometheus(pool)).includes('skua_redelivered_total'));
      await close();`;
    expect(await runUnderFakes(when, script, { usesSockets: true })).toBe('true true\n');
  });
});
