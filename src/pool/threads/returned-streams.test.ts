import { describe, expect, test } from 'vitest';
import { fixture, Gate, next, record, rejection, startPool, until } from '../fixtures/harness.js';

const TASKS = fixture('traffic-tasks.js');

async function readAll(stream: ReadableStream): Promise<unknown[]> {
  const chunks: unknown[] = [];
  await stream.pipeTo(new WritableStream({ write: (chunk) => void chunks.push(chunk) }));
  return chunks;
}

describe('a stream that a task has returned', () => {
  test.each(['recycled', 'closed'])('is read to its end, and only then is its worker %s', async (reason) => {
    const [pool, gate] = [startPool(reason === 'recycled' ? { recycle: { afterTasks: 1 } } : {}, TASKS), new Gate()];
    const exit = next(pool, 'workerExit');
    const chunks = readAll(await pool.run('numbers', gate.id));
    if (reason === 'closed') pool.close();
    await until(() => pool.stats().workers[0].state === 'stopping');
    gate.open();
    expect([await chunks, await exit]).toMatchObject([[0, 1, 2], { reason, exitCode: 0 }]);
  });

  test('keeps its worker from stopping as idle', async () => {
    const [pool, gate] = [startPool({ threads: 2, minThreads: 0, idleTimeoutMs: 10 }, TASKS), new Gate()];
    const exits = record(pool, 'workerExit');
    const stream = await pool.run('numbers', gate.id, { affinity: 0 });
    await Promise.all([pool.run('echo', 0, { affinity: 1 }), next(pool, 'workerExit')]);
    gate.open();
    expect(await readAll(stream)).toEqual([0, 1, 2]);
    await until(() => exits.length === 2);
    expect(exits).toMatchObject([{ workerId: 1 }, { workerId: 0, reason: 'idle' }]);
  });

  test('that nobody reads does not keep the pool from closing, and then fails', async () => {
    const pool = startPool({}, TASKS);
    const stream = await pool.run('numbers', new Gate().id);
    await pool.close();
    expect((await rejection(readAll(stream))).message).toContain('ended (closed) before a stream');
  });

  test('fails when its worker dies, whichever kind it is', async () => {
    const pool = startPool({}, TASKS);
    const reading = rejection(readAll(await pool.run('numbers', new Gate().id)));
    const yielded = (await pool.iterate('yieldNumbers', new Gate().id).next()).value as ReadableStream;
    const { sink, pair } = await pool.run('openEnds');
    pool.killWorker();
    await next(pool, 'workerExit');
    const uses = [
      sink.getWriter().write(1),
      pair.writable.getWriter().write(1),
      readAll(pair.readable),
      readAll(yielded),
    ];
    for (const error of await Promise.all([reading, ...uses.map(rejection)]))
      expect(error.code).toBe('SKUA_WORKER_EXIT');
  });
});
