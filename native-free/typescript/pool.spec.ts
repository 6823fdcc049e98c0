import { createPool } from 'skua';
import { expect, test } from 'vitest';

test('a TypeScript task module runs under vitest', async () => {
  await using pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.js', import.meta.url), { threads: 1 });
  expect(await pool.run('area', { width: 3, height: 4 })).toBe(12);
  await expect(pool.run('fail')).rejects.toHaveProperty('stack', expect.stringContaining('tasks.ts:36'));
});
