import { createPool } from 'skua';

const pool = createPool(new URL('./typed-tasks.mjs', import.meta.url), { threads: 1 });
console.log(await pool.run('heading'));
