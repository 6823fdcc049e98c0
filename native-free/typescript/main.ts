import { createPool } from 'skua';

const pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.js', import.meta.url), { threads: 1 });
const area: number = await pool.run('area', { width: 3, height: 4 });
const stack = await pool.run('fail').catch((error: Error) => error.stack);
console.log(JSON.stringify({ area, thrownAt: stack?.match(/tasks\.\w+:\d+/)?.[0] }));
