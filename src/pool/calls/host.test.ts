import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { createTestPool } from '../../testing/index.js';
import * as tasks from '../fixtures/call-tasks.js';
import { fixture, Gate, record, rejection, startPool, until, upTo } from '../fixtures/harness.js';

const start = (host, options = {}) => startPool({ host, ...options }, fixture('call-tasks.js'));
const same = (value) => value;

describe.each(['ask', 'askSync'])('%s', (task) => {
  test('passes arguments, results and errors whole', async () => {
    const failure = Object.assign(new TypeError('no', { cause: new Error('inner') }), { code: 'E_NO' });
    const pool = start({
      base: 10,
      add(a, b) {
        return this.base + a + b;
      },
      later: (value) => sleep(20, value),
      fail: () => Promise.reject(failure),
    });
    const large = Buffer.alloc(300_000, 7);
    expect(await pool.run(task, { name: 'add', list: [1, 2] })).toBe(13);
    expect(large.equals(await pool.run(task, { name: 'later', list: [large] }))).toBe(true);
    const error = await rejection(pool.run(task, { name: 'fail' }));
    expect([error.name, error.code, error.stack, error.cause.message]).toEqual([
      'TypeError',
      'E_NO',
      failure.stack,
      'inner',
    ]);
  });

  test('moves an argument that is marked with transfer', async () => {
    const pool = start({ list: (name, bytes) => [name, ...bytes] });
    const way = task === 'ask' ? 'host' : 'hostSync';
    expect(await pool.run('giveToHost', way)).toEqual({ answer: ['first', 1, 2, 3], left: 0 });
  });

  test('names an unknown function, and a result that cannot be cloned', async () => {
    const pool = start({ same, giveFunction: () => ({ save() {} }) });
    for (const name of ['missing', 'constructor', '__proto__', 'toString']) {
      expect(await rejection(pool.run(task, { name }))).toMatchObject({
        code: 'SKUA_UNKNOWN_HOST_FUNCTION',
        message: expect.stringMatching(`"${name}".*same, giveFunction`),
      });
    }
    expect(await rejection(pool.run(task, { name: 'giveFunction' }))).toMatchObject({
      code: 'SKUA_UNCLONEABLE',
      message: expect.stringMatching(/giveFunction.*result\.save/),
    });
    expect((await rejection(start(undefined).run(task, { name: 'same' }))).code).toBe('SKUA_UNKNOWN_HOST_FUNCTION');
  });

  test('stops waiting when its item is aborted, and keeps its thread', async () => {
    const controller = new AbortController();
    const pool = start({ same, never: () => new Promise(() => controller.abort()) }, { graceMs: Infinity });
    await rejection(pool.run(task, { name: 'never' }, { signal: controller.signal }));
    expect(await pool.run(task, { name: 'same', list: [1] })).toBe(1);
  });
});

test("a function runs in the async context of the item's caller", async () => {
  const storage = new AsyncLocalStorage();
  const pool = start({ who: () => sleep(1).then(() => storage.getStore()) }, { threads: 2, concurrency: 4 });
  const input = { name: 'who' };
  const calls = [
    () => pool.run('ask', input),
    () => pool.run('askSync', input, { priority: 'high' }),
    () => pool.run('askInChild', input),
    () => pool.run('ask', input, { key: `${storage.getStore()}` }),
    async () => [...new Set(await pool.map('ask', new Array(30).fill(input)))].join(),
  ];
  const callers = upTo(20).map(String);
  expect(await Promise.all(callers.map((who, index) => storage.run(who, calls[index % 5])))).toEqual(callers);
});

test('errorClasses hold for an error that the host throws through a task, and for one that is yielded', async () => {
  class Denied extends RangeError {}
  const deny = () => Promise.reject(new Denied('no'));
  const pool = start({ deny }, { errorClasses: [Denied] });
  for (const task of ['ask', 'askSync'])
    expect(await rejection(pool.run(task, { name: 'deny' }))).toBeInstanceOf(Denied);
  expect((await pool.iterate('failureOf', 'deny').next()).value).toBeInstanceOf(Denied);
});

test('thousands of calls at once each get their own answer', async () => {
  const pool = start({ same });
  for (const size of [0, 5000]) {
    expect((await pool.run('askMany', { calls: 4000, size })).map(Number)).toEqual(upTo(4000));
  }
});

test('calls that nobody awaits run in order, before the result', async () => {
  const notes: number[] = [];
  await start({ note: (index) => void notes.push(index) }).run('tell', 10_000);
  expect(notes).toEqual(upTo(10_000));
});

test('a late answer to a dead attempt does not reach the next', async () => {
  const gate = new Gate();
  const answers: (() => void)[] = [];
  const pool = start({ slow: (attempt) => new Promise((resolve) => answers.push(() => resolve(attempt))) });
  record(pool, 'workerExit');
  const call = pool.run('askAndDieOnce', gate.id);
  await until(() => answers.length === 1);
  gate.open();
  await until(() => answers.length === 2);
  answers[0]();
  await sleep(10);
  answers[1]();
  expect(await call).toBe(2);
});

test('a sticky broadcast reaches the host from a later thread too', async () => {
  const notes: string[] = [];
  const pool = start({ note: (how) => void notes.push(how) });
  for (const task of ['ask', 'askSync']) await pool.broadcast(task, { name: 'note', list: [task] }, { sticky: true });
  pool.killWorker();
  await until(() => notes.length === 4);
  expect([await pool.run('echo', 1), notes]).toEqual([1, ['ask', 'askSync', 'ask', 'askSync']]);
});

test('bad arguments and a bad option are refused by name', async () => {
  expect((await rejection(start({ same }).run('askWithFunction'))).message).toContain('arguments[1].callback');
  expect(() => start(same)).toThrow(/host/);
});

describe('a function that calls the pool', () => {
  test('does not deadlock one thread, at any depth up to the limit', async () => {
    const pool = start({ deeper: (depth) => sleep(1).then(async () => 1 + (await pool.run('descend', depth))) });
    expect(await Promise.all([16, 3, 1].map((depth) => pool.run('descend', depth)))).toEqual([16, 3, 1]);
    expect((await rejection(pool.run('descend', 17))).code).toBe('SKUA_TOO_LARGE');
  });

  test('may make more calls than a lane holds, each of which nests again', async () => {
    const pool = start({
      deeper: (depth) => pool.run('descend', depth),
      fanOut: async () => (await Promise.all(upTo(2500).map(() => pool.run('descend', 1)))).length,
    });
    expect(await pool.run('ask', { name: 'fanOut' })).toBe(2500);
  });

  test('may use loops, generators, broadcasts and other groups, from every thread at once', async () => {
    const host = {
      async all() {
        const values = [...(await pool.map('echo', upTo(500))), ...(await pool.broadcast('echo', 0))];
        for await (const value of pool.iterate('count', 2000)) values.push(value);
        return values.length + (await pool.run('echo', 0, { group: 'side' })) + (await pool.run('echo', 0));
      },
    };
    const pool = start(host, { threads: 2, groups: { side: { threads: 1 } } });
    await pool.started();
    const calls = [undefined, undefined, 'side'].map((group) => pool.run('ask', { name: 'all' }, { group }));
    expect(await Promise.all(calls)).toEqual([2503, 2503, 2503]);
  });

  test('lets no ordinary item past the concurrency, and finishes while the pool closes', async () => {
    const pool = start({ nested: () => pool.run('echo', 1) });
    const calls = upTo(50).map(() => pool.run('countNeighbours'));
    await pool.close();
    expect(new Set(await Promise.all(calls))).toEqual(new Set([0]));
  });

  test.each([{ maxQueue: 2 }, { maxQueueBytes: 1000 }])('gets past a queue that is full at %o', async (limit) => {
    const load = 'x'.repeat(600);
    async function every() {
      await pool.ready();
      return [(await pool.run('echo', load)).length, ...(await pool.map('echo', [1, 2]))];
    }
    const pool = start({ every }, limit);
    const inputs = upTo(8).map(() => ({ name: 'every', load }));
    expect(await pool.map('ask', inputs)).toEqual(inputs.map(() => [600, 1, 2]));
  });

  test('is held back by its own items', async () => {
    async function produce() {
      const calls = upTo(3).map((index) => pool.run('echo', index));
      const refused = rejection(pool.run('echo', 3));
      await pool.ready();
      return [(await refused).code, pool.stats().completed, await Promise.all(calls)];
    }
    const pool = start({ produce }, { maxQueue: 2 });
    expect(await pool.run('ask', { name: 'produce' })).toEqual(['SKUA_QUEUE_FULL', 3, [0, 1, 2]]);
  });

  test('gets past an arena that is full of the inputs that wait for it', async () => {
    const carry = (depth, load) => Promise.all(upTo(depth * 5 + 1).map(() => pool.run('carry', { depth, load })));
    const pool = start({ carry });
    const load = new Uint8Array(3e6);
    expect((await pool.run('carry', { depth: 2, load })).flat()).toEqual(upTo(6).map(() => load.length));
  });

  test("gets past a worker's own lane that is full", async () => {
    const pool = start({ nested: () => pool.run('echo', 'inner', { affinity: 'other' }) });
    const first = pool.run('ask', { name: 'nested' }, { affinity: 'first' });
    const behind = upTo(4200).map((affinity) => pool.run('echo', affinity, { affinity }));
    expect([await first, await Promise.all(behind)]).toEqual(['inner', upTo(4200)]);
  });

  test('may stream, share and wait for room while the pool closes', async () => {
    async function late() {
      const values: unknown[] = [];
      const stream = pool.stream('echo', upTo(3));
      pool.close();
      await pool.ready();
      for await (const value of stream) values.push(value);
      return [...values, ...(await pool.map('echo', [pool.share({ shared: true })]))];
    }
    const pool = start({ late });
    expect(await pool.run('ask', { name: 'late' })).toEqual([0, 1, 2, { shared: true }]);
  });

  test("is told if it waits behind its caller's affinity, and may leave a call there", async () => {
    const left: Promise<unknown>[] = [];
    const behind = () => pool.run('echo', 'later', { affinity: 'same' });
    const leave = () => void left.push(behind());
    const pool = start({ behind, leave, through: () => pool.run('ask', { name: 'behind' }) });
    for (const name of ['behind', 'through']) {
      const error = await rejection(pool.run('ask', { name }, { affinity: 'same' }));
      expect(error).toMatchObject({ code: 'SKUA_DEADLOCK', message: expect.stringContaining('same affinity') });
    }
    for (const task of ['ask', 'askSync']) await pool.run(task, { name: 'leave' }, { affinity: 'same' });
    expect(await Promise.all(left)).toEqual(['later', 'later']);
  });

  test('is told if it waits for a thread that is still in its sticky broadcast', async () => {
    const pool = start({ nested: () => pool.run('echo', 1) }, { minThreads: 0 });
    expect(await rejection(pool.broadcast('ask', { name: 'nested' }, { sticky: true }))).toMatchObject({
      code: 'SKUA_DEADLOCK',
      message: expect.stringContaining('sticky'),
    });
  });

  test('ends in dead letters if its item kills the thread', async () => {
    const pool = start({ kill: () => pool.run('die') }, { maxAttempts: 2 });
    record(pool, 'workerExit');
    expect((await rejection(pool.run('ask', { name: 'kill' }))).code).toBe('SKUA_DEAD_LETTER');
    await pool.idle();
  });

  test('for hostSync needs another thread, and says so if there is none', async () => {
    const nested = (poolOf) => ({ nested: () => poolOf().run('echo', 'done') });
    const one = start({ ...nested(() => one), loop: () => one.map('echo', upTo(100)) });
    const two = start(
      nested(() => two),
      { threads: 2, minThreads: 1 },
    );
    expect(await rejection(one.run('askSync', { name: 'nested' }))).toMatchObject({
      code: 'SKUA_DEADLOCK',
      message: expect.stringContaining('await ctx.host'),
    });
    expect((await rejection(one.run('askSync', { name: 'loop' }))).code).toBe('SKUA_DEADLOCK');
    expect(await two.run('askSync', { name: 'nested' })).toBe('done');
  });

  test("is not taken for the maker of a call that somebody else's callback makes meanwhile", async () => {
    const gate = new Gate();
    let bystander: Promise<unknown> | undefined;
    async function wait() {
      // The pool's one timer is set again for this deadline, and so fires in this context from now on.
      await rejection(pool.run('echo', 0, { group: 'side', deadlineMs: 1 }));
      await until(() => bystander !== undefined);
      await sleep(20);
    }
    const pool = start({ wait }, { groups: { side: { threads: 1 } } });
    const retryOnError = () => {
      bystander = pool.run('echo', 'bystander').catch((error) => error);
      return false;
    };
    await pool.started();
    const held = rejection(
      pool.run('hold', gate.id, { group: 'side', timeoutMs: 500, graceMs: Infinity, retryOnError }),
    );
    await gate.reached();
    await pool.run('askSync', { name: 'wait' }).finally(() => gate.open());
    expect([(await held).code, await bystander]).toEqual(['SKUA_TIMEOUT', 'bystander']);
  });

  test("is not taken for the maker of the calls of somebody else's generator, which keeps its own context", async () => {
    const storage = new AsyncLocalStorage();
    const pool = start({ same });
    function* contexts() {
      for (let index = 0; index < 20_000; index++) yield storage.getStore();
    }
    const names = ['first', 'second'];
    const loops = names.map((name) => storage.run(name, () => pool.map('echo', contexts())));
    expect((await Promise.all(loops)).map((seen) => [...new Set(seen)])).toEqual([['first'], ['second']]);
  });

  test('for hostSync starts another thread, though the blocked one has free cells', async () => {
    const pool = start({ nested: () => pool.run('echo', 'done') }, { threads: 2, minThreads: 1, concurrency: 4 });
    expect(await pool.run('askSync', { name: 'nested' })).toBe('done');
  });
});

test('a test pool has generators and host calls, but cannot block for a promise', async () => {
  const pool = createTestPool(tasks, {
    host: { same, note: same, later: async () => 1, deeper: () => pool.run('echo', 5) },
  });
  const values: number[] = [];
  for await (const value of pool.iterate('count', 3000)) values.push(value);
  expect(values).toEqual(upTo(3000));
  expect(await pool.run('askSync', { name: 'same', list: [2] })).toBe(2);
  expect([await pool.run('descend', 1), await pool.run('tell', 10_000)]).toEqual([5, undefined]);
  expect((await rejection(pool.run('askSync', { name: 'later' }))).code).toBe('SKUA_DEADLOCK');
  await pool.close();
});
