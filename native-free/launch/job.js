import { deepStrictEqual } from 'node:assert';
import { createPool } from 'skua';

/** Leaves its pool open, which must not keep anything alive. */
export async function job(create = createPool) {
  const pool = create(new URL('./tasks.js', import.meta.url), { threads: 2 });
  deepStrictEqual(await pool.run('globals'), []);
  return pool.run('double', 21);
}
