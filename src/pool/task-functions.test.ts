import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { fixture, record, rejection, startPool } from './fixtures/harness.js';

const TASKS = fixture('function-tasks.js');
const SHARED = { shared: true };
const LISTS = [
  [],
  [undefined],
  [null],
  [1],
  [0.5],
  ['a'],
  [[]],
  [[1, 2]],
  [{ a: 1 }],
  [1, undefined],
  [[1], SHARED, 3n],
];

test('a task gets exactly the arguments given, on every route', async () => {
  const plain = startPool({}, TASKS);
  plain.share(SHARED);
  const withContext = startPool({ context: { capture: () => 'captured' } }, TASKS);
  const large = ['x'.repeat(300_000), new SharedArrayBuffer(1)];
  for (const { list } of [plain.tasks, plain.with({ affinity: 1, delayMs: 1 }), withContext.tasks]) {
    for (const given of [...LISTS, large]) expect(await list(...given)).toStrictEqual(given);
  }
  expect([await plain.tasks.round(Math.PI), await plain.run('round', Math.PI)]).toEqual(['3.14', '3']);
  expect(plain.stats().tasks.round.completed).toBe(2);
});

test('two numbers arrive as they were, on both sides of the limits of those that share a slot', async () => {
  const edges = [0, -0, 1, -1, 0.5, Number.NaN, 2 ** 25 - 1, 2 ** 25, -(2 ** 25), -(2 ** 25) - 1, 2 ** 32];
  const pairs = edges.flatMap((first) => edges.map((second) => [first, second]));
  for (const options of [{}, { context: { capture: () => 'captured' } }]) {
    const { list } = startPool(options, TASKS).tasks;
    expect(await Promise.all(pairs.map((pair) => list(...pair)))).toStrictEqual(pairs);
  }
});

test('options apply to each call, and the context is the current task', async () => {
  const pool = startPool({ context: { capture: () => 'captured' } }, TASKS);
  const heard: unknown[] = [];
  const keyed = pool.with({ key: 'k', onProgress: (value) => heard.push(value) });
  const first = { given: [1, 2], key: 'k', context: 'captured' };
  expect([await keyed.describe(1, 2), await keyed.describe(3), heard]).toEqual([first, first, [2]]);
  const moved = new ArrayBuffer(8);
  expect(await pool.with({ transfer: [moved] }).byteLengths(new ArrayBuffer(1), moved)).toEqual([1, 8]);
  expect(moved.byteLength).toBe(0);
  expect(await rejection(pool.with({ signal: AbortSignal.abort() }).list())).toMatchObject({ name: 'AbortError' });
});

test('the arguments outlive a crash, and a dead letter shows and replays them', async () => {
  const pool = startPool({ maxAttempts: 2 }, TASKS);
  record(pool, 'workerExit');
  expect(await pool.tasks.exitUntil(2, 'a', 'b')).toEqual(['a', 'b']);
  await rejection(pool.with({ maxAttempts: 1 }).exitUntil(2, -7));
  const [{ id, input }] = pool.deadLetters.list();
  expect([input, await pool.deadLetters.replay(id)]).toEqual([[2, -7], [-7]]);
});

test('a wrong name or argument rejects, and a wrong option throws', async () => {
  const pool = startPool({}, TASKS);
  expect(await rejection(pool.tasks.early())).toMatchObject({ code: 'SKUA_UNKNOWN_TASK' });
  expect(await rejection(pool.with({}).late())).toMatchObject({ code: 'SKUA_UNKNOWN_TASK' });
  expect((await rejection(pool.tasks.list(1, () => {}))).message).toContain('input[1]');
  expect(() => pool.with({ timeout: 1 } as never)).toThrow('Did you mean timeoutMs?');
  expect(() => pool.with(undefined as never)).toThrow('must be an object');
});

test('awaiting, logging or printing the functions runs nothing', async () => {
  const pool = startPool();
  for (const tasks of [pool.tasks, pool.with({})]) {
    expect((await tasks) === tasks).toBe(true);
    expect([JSON.stringify(tasks), String(tasks)]).toEqual(['{}', '[object Object]']);
    expect(inspect(tasks)).toMatch(/\{.*\}$/);
  }
  await pool.started();
  expect(pool.stats()).toMatchObject({ queued: 0, completed: 0, failed: 0 });
  expect(['hold' in pool.tasks, 'missing' in pool.tasks]).toEqual([true, false]);
  expect(pool.tasks.hold).toBe(pool.tasks.hold);
  const odd = startPool({}, TASKS);
  await odd.started();
  expect(await odd.tasks.toJSON()).toBe('a task');
});

test('run points to them when it is given a second argument in place of its options', async () => {
  const pool = startPool({ minThreads: 0 }, TASKS);
  expect(await rejection(pool.run('countPrimes', 0, 100))).toMatchObject({
    code: 'SKUA_INVALID_OPTION',
    message: 'The options must be an object, not 100. To pass several arguments, call pool.tasks.countPrimes(…)',
  });
  await expect(pool.run('count-primes', 0, [1])).rejects.toThrow("pool.tasks['count-primes'](…)");
});
