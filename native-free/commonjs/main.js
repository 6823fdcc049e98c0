const { createPool } = require('skua');
const { openDurable } = require('skua/durable');
const { prometheus } = require('skua/observe');
const Piscina = require('skua/piscina');

async function main() {
  const tasks = require.resolve('./tasks.js');
  const pool = createPool(tasks, { threads: 2 });
  const app = await openDurable({ pool, store: `jobs-${process.pid}.db` });
  const piscina = new Piscina({ filename: tasks, name: 'square', maxThreads: 1 });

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
}

main();
