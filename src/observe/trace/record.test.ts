import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { Gate, rejection, upTo } from '../../pool/fixtures/harness.js';
import { newPool } from '../fixtures/sources.js';
import { recordTrace } from '../index.js';

const slices = ({ traceEvents }) => traceEvents.filter(({ ph }) => ph === 'X');
const named = ({ traceEvents }, name) => traceEvents.filter((event) => event.name === name);

test('has a slice for each attempt, and marks a crash and its redelivery', async () => {
  const pool = newPool();
  const recording = recordTrace(pool);
  await pool.run('faulty', { faults: ['exit'] });
  await pool.run('nap', 20);
  const trace = JSON.parse(JSON.stringify(await recording.stop()));

  const [crashed, rerun, nap] = slices(trace);
  expect(slices(trace)).toMatchObject([
    { name: 'faulty', args: { attempt: 1, outcome: 'crash', error: expect.stringContaining('SKUA_WORKER_EXIT') } },
    { name: 'faulty', args: { attempt: 2, outcome: 'completed' } },
    { name: 'nap' },
  ]);
  expect(nap.dur).toBeGreaterThan(15_000);
  expect(named(trace, 'crash')).toMatchObject([{ ph: 'i', tid: crashed.tid }]);
  expect(named(trace, 'redelivery')).toMatchObject([{ ph: 'i', ts: rerun.ts }]);
  expect(named(trace, 'next attempt')).toMatchObject([
    { ph: 's', ts: crashed.ts },
    { ph: 'f', ts: rerun.ts },
  ]);

  await pool.run('echo');
  expect(slices(await recording.stop())).toHaveLength(3);
  expect(pool.listenerCount('workerExit')).toBe(0);
});

test('has a track for each worker, and marks what was stolen', async () => {
  const pool = newPool({ threads: 2 });
  await pool.started();
  const recording = recordTrace(pool);
  // Whichever worker is held has taken more than one item, sooner or later.
  let rounds = 0;
  do {
    const gate = new Gate();
    const before = upTo(500).map(() => pool.run('echo'));
    const held = pool.run('hold', gate.id);
    await Promise.all([...before, gate.reached(), ...upTo(500).map(() => pool.run('echo'))]);
    gate.open();
    await held;
    rounds++;
  } while (pool.stats().stolen === 0);
  const trace = await recording.stop();

  const tracks = new Map(named(trace, 'thread_name').map(({ tid, args }) => [tid, args.name]));
  expect([...tracks.values()]).toEqual(['worker 0', 'worker 1']);
  expect(slices(trace)).toHaveLength(1001 * rounds);
  expect(slices(trace).filter(({ tid, args }) => tracks.get(tid) !== `worker ${args.workerId}`)).toEqual([]);
  expect(named(trace, 'steal').length).toBeGreaterThan(0);
  expect(named(trace, 'steal')).toHaveLength(slices(trace).filter(({ args }) => args.stolen).length);
});

test('attempts that overlap on one worker get tracks of their own', async () => {
  const pool = newPool({ concurrency: 3 });
  const recording = recordTrace(pool);
  const gate = new Gate();
  const calls = upTo(3).map(() => pool.run('holdAsync', gate.id));
  await gate.reached(3);
  gate.open();
  await Promise.all(calls);
  const trace = await recording.stop();
  expect(new Set(slices(trace).map(({ tid }) => tid)).size).toBe(3);
  expect(named(trace, 'thread_name').map(({ args }) => args.name)).toEqual(['worker 0', 'worker 0 +1', 'worker 0 +2']);
});

test('keeps the newest entries, in memory that does not grow with the run or its errors', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const pool = newPool();
  const recording = recordTrace(pool, { maxEntries: 1000 });
  async function memoryAfter(batches, message) {
    for (const _ of upTo(batches)) await Promise.all(upTo(1000).map((index) => pool.run('echo', index)));
    for (const _ of upTo(100)) await rejection(pool.run('fail', message));
    collect();
    return process.memoryUsage().heapUsed;
  }
  const early = await memoryAfter(5, 'short');
  // Unbounded, the entries would be over 10 MB, and so would the errors.
  expect((await memoryAfter(60, 'x'.repeat(100_000))) - early).toBeLessThan(3_000_000);

  const trace = await recording.stop();
  expect(slices(trace).length).toBeLessThanOrEqual(1000);
  expect(slices(trace).at(-1).args.error).toHaveLength(200);
  expect(trace.otherData.droppedEntries).toBeGreaterThanOrEqual(64_200);
});

test('refuses a bound that is none', () => {
  const pool = newPool({ minThreads: 0 });
  expect(() => recordTrace(pool, { maxEntries: Infinity })).toThrow(/maxEntries must be a whole number from 1 to/);
});
