import { createPool } from 'skua';

const pool = createPool<typeof import('./tasks')>(require.resolve('./tasks'), { threads: 1 });
pool.tasks.typeOfPrice().then(console.log);
