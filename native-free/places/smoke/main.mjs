// Runs every check, and ends with a line that a task writes. The pool is left open, and must let the process end.
import { createPool } from 'skua';
import { createTestPool } from 'skua/testing';
import checks from './checks.cjs';
import tasks from './tasks.cjs';

async function runAll(pool, named) {
  for (const [name, check] of Object.entries(named)) {
    try {
      await check(pool);
    } catch (error) {
      console.error(name, error);
      process.exitCode = 1;
    }
  }
}

const testPool = createTestPool(tasks, checks.options);
await runAll(testPool, checks.inAnyPool);
await testPool.close();

const pool = createPool(new URL('./tasks.cjs', import.meta.url), checks.options).on('workerExit', () => {});
await runAll(pool, { ...checks.inAnyPool, ...checks.onRealThreads });
await pool.run('log', 'written by a task');
