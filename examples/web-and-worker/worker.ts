// The one process that owns the store and runs its jobs. Start it before or after web.ts, and kill it at any time.
//
//   npx tsx examples/web-and-worker/worker.ts
import { once } from 'node:events';
import { createPool } from 'skua';
import { openDurable } from 'skua/durable';
import { store } from './store.js';
import type * as tasks from './tasks.js';

await using pool = createPool<typeof tasks>(new URL('./tasks.ts', import.meta.url), { threads: 2 });
await using app = await openDurable({ pool, store });
console.log(`Working on ${store}, where ${(await app.stats()).queued} jobs wait. Try: kill -9 ${process.pid}`);
await Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
