// Runs every check, and ends with a line that a task writes. The pool is left open, and must let the process end.
import { createPool } from 'skua';
import checks from './checks.cjs';

const pool = createPool(new URL('./tasks.cjs', import.meta.url), checks.options).on('workerExit', () => {});
for (const [name, check] of Object.entries({ ...checks.inAnyPool, ...checks.onRealThreads })) {
  try {
    await check(pool);
  } catch (error) {
    console.error(name, error);
    process.exitCode = 1;
  }
}
await pool.run('log', 'written by a task');
