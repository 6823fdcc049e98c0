// One measurement in a fresh process, on the built package: `measure.mjs <name> <store> <size>`. Prints JSON.
import { closeSync, fsyncSync, openSync, writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { createPool } from 'skua';
import { openDurable } from 'skua/durable';
import { compute } from './tasks.mjs';

const IN_FLIGHT = 4000;
const [name, store, sizeText] = process.argv.slice(2);
const size = Number(sizeText);

const workflows = {
  async count(steps, wf) {
    let count = 0;
    while (count < steps) count = await wf.step('next', 'increment', count);
    return count;
  },
};

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function withApp(use) {
  const pool = createPool(new URL('./tasks.mjs', import.meta.url), { threads: 2 });
  await pool.started();
  const rssBefore = process.memoryUsage.rss();
  const openedFrom = performance.now();
  const app = await openDurable({ pool, store, workflows });
  const figures = await use(app, { pool, rssBefore, openedFrom });
  await app.close();
  await pool.close();
  return figures;
}

/** Keeps `IN_FLIGHT` jobs between their enqueue and their stored ack. */
function runJobs(app, count, task = 'noop', input = undefined) {
  return new Promise((resolve, reject) => {
    let enqueued = 0;
    let acked = 0;
    const enqueue = () => enqueued++ < count && app.enqueue(task, input).catch(reject);
    app.on('finished', function onFinished() {
      if (++acked < count) return enqueue();
      app.off('finished', onFinished);
      resolve();
    });
    for (let index = 0; index < IN_FLIGHT; index++) enqueue();
  });
}

/** How many rounds of `compute` take a millisecond, by the quickest of several tries. */
function roundsPerMs() {
  const tryOnce = () => {
    const start = performance.now();
    compute(1e6);
    return 1e6 / (performance.now() - start);
  };
  return Math.round(Math.max(...Array.from({ length: 30 }, tryOnce)));
}

const measurements = {
  /** The same jobs of 1 ms on the bare pool and through the store, in turns. */
  shortJobs: () =>
    withApp(async (app, { pool }) => {
      const rounds = roundsPerMs();
      const bare = () => Promise.all(Array.from({ length: size }, () => pool.run('compute', rounds)));
      const durable = () => runJobs(app, size, 'compute', rounds);
      await durable();
      const [before, durableMs, after] = [await timed(bare), await timed(durable), await timed(bare)];
      const { completed } = await app.stats();
      if (completed !== 2 * size) throw new Error(`The store counts ${completed} completed jobs`);
      return { ratio: (before + after) / 2 / durableMs };
    }),

  /** One `enqueueMany` with keys, on an app that is running the jobs meanwhile. */
  many: () =>
    withApp(async (app) => {
      function* users() {
        for (let id = 0; id < size; id++) yield { id, email: `user${id}@example.com` };
      }
      await app.result((await app.enqueue('noop')).id);
      const rssBefore = process.memoryUsage.rss();
      const delay = monitorEventLoopDelay({ resolution: 1 });
      let accepted;
      delay.enable();
      const ms = await timed(async () => {
        accepted = await app.enqueueMany('noop', users(), { key: ({ id }) => `user ${id}` });
      });
      const addedMb = (process.resourceUsage().maxRSS * 1024 - rssBefore) / 1e6;
      delay.disable();
      const stored = new Set(accepted.map(({ id }) => id)).size;
      if (stored !== size) throw new Error(`${stored} jobs were accepted`);
      return { ms, addedMb, stallMs: delay.max / 1e6 };
    }),

  jobs: () =>
    withApp(async (app) => {
      await runJobs(app, size / 4);
      const ms = await timed(() => runJobs(app, size));
      const { completed } = await app.stats();
      if (completed !== size * 1.25) throw new Error(`The store counts ${completed} completed jobs`);
      return { perSecond: (1000 * size) / ms };
    }),

  /** The same driver and settings as the store's, one INSERT to a commit, for `size` milliseconds. */
  async rows() {
    const builtIn = process.env.DRIVER === 'node:sqlite' && (await import('node:sqlite')).DatabaseSync;
    const database = new (builtIn || createRequire(import.meta.url)('node-sqlite3-wasm').Database)(store);
    database.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
      PRAGMA fullfsync = ON; CREATE TABLE rows (id INTEGER PRIMARY KEY, value TEXT)`);
    const insert = database.prepare('INSERT INTO rows (value) VALUES (?)');
    let rows = 0;
    const ms = await timed(() => {
      for (const end = performance.now() + size; performance.now() < end; rows++) insert.run('noop');
    });
    return { perSecond: (1000 * rows) / ms };
  },

  /** One 4 KB write and its fsync, `size` times over. The file is written in full first, as a reused log is. */
  async flush() {
    const file = openSync(store, 'w');
    const page = Buffer.alloc(4096, 1);
    const flushAll = () => {
      for (let index = 0; index < size; index++) {
        writeSync(file, page, 0, page.length, index * page.length);
        fsyncSync(file);
      }
    };
    flushAll();
    const ms = await timed(flushAll);
    closeSync(file);
    return { ms: ms / size };
  },

  steps: () =>
    withApp(async (app) => {
      async function run(steps) {
        const count = await app.result((await app.start('count', steps)).id);
        if (count !== steps) throw new Error(`A workflow of ${steps} steps counted to ${count}`);
      }
      await run(size / 5);
      return { shortMs: await timed(() => run(size / 10)), longMs: await timed(() => run(size)) };
    }),

  /** Until the first of the waiting jobs has been acked. */
  open: () =>
    withApp(async (app, { rssBefore, openedFrom }) => {
      await new Promise((resolve) => app.once('finished', resolve));
      const ms = performance.now() - openedFrom;
      const rss = process.memoryUsage.rss();
      const { queued } = await app.stats();
      if (queued < size * 0.99) throw new Error(`Only ${queued} jobs were waiting`);
      return { ms, addedMb: (rss - rssBefore) / 1e6, totalMb: rss / 1e6 };
    }),

  async fill() {
    const app = await openDurable({ store });
    const lane = async () => {
      for (let left = size / IN_FLIGHT; left > 0; left--) await app.enqueue('noop');
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, lane));
    await app.close();
    return {};
  },
};

console.log(JSON.stringify(await measurements[name]()));
