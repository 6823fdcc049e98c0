import { expect, it } from 'vitest';
import { MOMENTS, runUnderFakes } from '../../../platform/fixtures/fake-timers.js';
import { useDatabase } from './fixtures/database.js';

const database = await useDatabase();

it.each(MOMENTS)('works under fake timers that are installed %s it loads, and once they are removed', async (when) => {
  const script = `
    import { openDurable } from 'skua/durable';
    import { postgres } from 'skua/postgres';
    const store = postgres(${JSON.stringify(database.url)}, { schema: '${database.newSchema()}' });
    const workflows = { doze: (value, wf) => wf.sleep('doze', 10).then(() => value) };
    const app = await openDurable({ store, pool: createPool(tasks, { threads: 1 }), workflows });
    async function use() {
      const accepted = [await app.enqueue('echo', 1, { delayMs: 20 }), await app.start('doze', 2)];
      console.log((await Promise.all(accepted.map(({ id }) => app.result(id)))).join());
    }
    await use();
    removeFakes();
    await use();
    await app.close();`;
  expect(await runUnderFakes(when, script, { usesSockets: true })).toBe('1,2\n1,2\n');
});
