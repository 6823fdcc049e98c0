/** Lowers the scheduling priority of one thread. */

const LOWEST_PRIORITY = 19;

/** Adds to the calling thread's nice value. Only Linux keeps one for each thread; elsewhere the call would slow the whole process. */
export async function lowerThreadPriority(steps: number): Promise<void> {
  if (steps === 0 || process.platform !== 'linux') return;
  // libuv starts the process's I/O threads at their first use, and they inherit the priority of the thread that uses them.
  await process
    .getBuiltinModule('node:fs')
    .promises.access('/')
    .catch(() => {});
  const os = process.getBuiltinModule('node:os');
  try {
    os.setPriority(Math.min(LOWEST_PRIORITY, os.getPriority() + steps));
  } catch {
    // A sandbox may forbid the call, and the worker is as useful without it.
  }
}
