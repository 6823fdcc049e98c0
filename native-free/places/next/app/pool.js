import { createPool } from 'skua';

/** `next build` imports every route, and `next dev` does so again after each edit, so the pool is made on first use. */
export function getPool() {
  globalThis.skuaPool ??= createPool('./workers/tasks.mjs', { threads: 1 });
  return globalThis.skuaPool;
}
