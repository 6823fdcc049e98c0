/** Calls every function and method of version 0.1.0 as its manual did. It is compiled and never run. */
import { createPool, SkuaError, type TaskContext, transfer } from 'skua';
import { attach, nextRuns, openDurable, type WorkflowContext } from 'skua/durable';
import { instrument, prometheus, recordTrace, registerMetrics, serveDashboard } from 'skua/observe';
import { FixedQueue, move, Piscina } from 'skua/piscina';
import { postgres } from 'skua/postgres';

const tasks = {
  square: (value: number): number => value * value,
  fill: (size: number) => transfer(new Uint8Array(size), []),
  sum: ({ start, end }: { start: number; end: number }): number => end - start,
  async tree(depth: number, ctx: TaskContext): Promise<number> {
    ctx.heartbeat();
    ctx.progress({ depth });
    ctx.signal.throwIfAborted();
    return ctx.fork('tree', depth - 1).join() + (await ctx.fork('tree', depth - 2));
  },
};
type Tasks = typeof tasks;

async function order(input: number, wf: WorkflowContext<Tasks>): Promise<number[]> {
  const square: number = await wf.step('square', 'square', input, { maxAttempts: 2 });
  await wf.sleep('pause', 1000);
  await wf.waitFor('approval', { timeoutMs: 1000, fallback: false });
  await wf.memo('now', () => Date.now());
  await wf.child('again', 'order', square);
  return wf.map('all', 'square', [square], { concurrency: 2 });
}

export async function usePool(): Promise<number[]> {
  await using pool = createPool<Tasks>(new URL('file:///tasks.js'), { threads: 2, backoff: { initialMs: 10 } });
  pool.on('deadLetter', ({ id }) => pool.deadLetters.replay(id));
  for (const { id } of pool.deadLetters.list()) pool.deadLetters.discard(id);
  await Promise.all([pool.started(), pool.ready(), pool.idle(), pool.forRange('sum', { start: 0, end: 9 })]);
  const bytes: Uint8Array = await pool.run('fill', 8, { priority: 'high', signal: AbortSignal.timeout(1) });
  const total: number = await pool.reduceRange('sum', { start: 0, end: 9 }, (a, b) => a + b, { initial: 0 });
  for await (const outcome of pool.stream('square', bytes, { onError: 'collect' })) outcome.status.toUpperCase();
  // @ts-expect-error The input is checked against the task.
  await pool.run('square', 'text').catch((error) => error instanceof SkuaError && error.code === 'SKUA_TIMEOUT');
  pool.killWorker(pool.stats().workers[0].workerId);
  const squares = [...(await pool.map('square', [total])), ...(await pool.broadcast('square', 2))];
  await pool.close({ timeoutMs: 1000 });
  await pool.destroy();
  return squares;
}

export async function useDurable(): Promise<void> {
  const pool = createPool<Tasks>('./tasks.js');
  const store = postgres('postgres://localhost/app', { schema: 'jobs' });
  await using app = await openDurable({ pool, store, workflows: { order } });
  app.on('finished', ({ id }) => id.length);
  const { id } = await app.enqueue('square', 2, { key: 'two', runAt: nextRuns('0 * * * *', { count: 1 })[0] });
  await app.result((await app.start('order', 3)).id);
  await app.schedule('hourly', { cron: '0 * * * *', task: 'square', input: 4 });
  await app.unschedule('hourly');
  await app.subscribe('paid', { workflow: 'order' });
  await app.publish('paid', 5);
  await app.unsubscribe('paid', { workflow: 'order' });
  await app.reconcile('missing', { task: 'square', everyMs: 1000, find: async () => [{ key: 'six', input: 6 }] });

  const operator = await attach('jobs.db');
  await Promise.all([operator.stats(), operator.list({ state: 'failed' }), operator.status(id), operator.history(id)]);
  await Promise.all([operator.signal(id, 'approval', true), operator.cancel(id), operator.resume(id)]);
  await Promise.all([operator.schedules(), operator.deadLetters.list(), operator.deadLetters.replay(id)]);
  await Promise.all([operator.deadLetters.discard(id), operator.close()]);
  // @ts-expect-error A store is a path, a URL or what `postgres` returns.
  await attach(42);
}

export async function useObserve(registry: Parameters<typeof registerMetrics>[1]): Promise<string> {
  const pool = createPool('./tasks.js');
  registerMetrics(pool, registry, { labels: { pool: 'images' } })();
  instrument(pool, { tracer: { startSpan: () => undefined } }).stop();
  (await recordTrace(pool, { maxEntries: 10 }).stop()).traceEvents.at(0);
  await (await serveDashboard(pool, { port: 0 })).close();
  return prometheus(pool);
}

export async function usePiscina(): Promise<number> {
  const pool = new Piscina<unknown, number>({ filename: '/task.js', maxQueue: 'auto', taskQueue: new FixedQueue() });
  const result = await pool.run(move(new ArrayBuffer(8)), { name: 'size' });
  await pool.close({ force: true });
  await pool.destroy();
  return result + pool.queueSize + pool.histogram.runTime.p99;
}
