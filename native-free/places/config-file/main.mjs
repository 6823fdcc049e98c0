import { createPool } from 'skua';

const pool = createPool(new URL('./tasks.mjs', import.meta.url), { threads: 1 });
console.log(JSON.stringify({ main: globalThis.preloads, worker: await pool.tasks.preloads() }));
