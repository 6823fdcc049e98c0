import { createPool } from 'skua';
import { openDurable } from 'skua/durable';
import { prometheus } from 'skua/observe';
import Piscina from 'skua/piscina';

const tasks = new URL('./tasks.js', import.meta.url);
const pool = createPool(tasks, { threads: 2 });
const app = await openDurable({ pool, store: `jobs-${process.pid}.db` });
const piscina = new Piscina({ filename: tasks.href, name: 'square', maxThreads: 1 });

const report = {
  digest: await pool.run('digest', 'skua'),
  squares: await pool.map('square', [1, 2, 3]),
  moved: (await pool.run('zeros', 16)).length,
  durable: await app.result((await app.enqueue('square', 4)).id),
  piscina: await piscina.run(5),
  metrics: (await prometheus(pool)).includes('skua_redelivered_total'),
};
await app.close();
console.log(JSON.stringify(report));
