import { describe, expect, test } from 'vitest';
import { fixture, runScript, upTo } from './fixtures/harness.js';

const output = async (script: string, flags?: string[]) => (await runScript(script, flags)).stdout.trim();

describe('a script that never closes its pool', () => {
  test.each([
    ['no item at all', `console.log('done')`],
    ['started()', `pool.started().then(() => console.log('done'))`],
    ['an item that nothing awaits', `pool.run('nap', 100).then(() => console.log('done'))`],
    ['a delay', `pool.run('echo', 'done', { delayMs: 300, key: 'k', deadlineMs: 1e6 }).then(console.log)`],
    [
      'a crash and a backoff',
      `pool.on('workerExit', () => {}).run('faulty', { faults: ['exit', 'exit'], value: 'done' }).then(({ value }) => console.log(value))`,
    ],
    [
      'an abort that its task ignores',
      `await pool.started();
       pool.run('hold', new Gate().id, { signal: AbortSignal.timeout(100) }).catch(() => console.log('done'))`,
    ],
    [
      'ready(), behind an aborted task',
      `const full = createPool(tasks, { threads: 1, maxQueue: 0, graceMs: 200 });
       await full.run('hold', new Gate().id, { timeoutMs: 10 }).catch(() => full.ready());
       console.log('done')`,
    ],
  ])('exits after %s, and not before', async (_, script) => {
    const options = `{ threads: 2, minThreads: 1, idleTimeoutMs: 1e6, leaseMs: 1e6, graceMs: 1e6, staleAfterMs: { echo: 1e6 } }`;
    expect(await runScript(`const pool = createPool(tasks, ${options}); ${script}`)).toEqual({
      stdout: 'done\n',
      stderr: '',
    });
  });
});

test('an idle pool, however it was used, has no timer or wait that wakes its threads', async () => {
  const script = `
    import { createHook } from 'node:async_hooks';
    import { setTimeout as sleep } from 'node:timers/promises';
    const pool = createPool(tasks, { threads: 2, concurrency: 2, leaseMs: 50, maxAttempts: Infinity, retryOnError: true });
    await pool.started();
    await Promise.all([pool.run('faulty', { faults: ['throw', 'exit'] }), pool.run('nap', 5, { key: 'k' })]);
    await pool.broadcast('echo');
    let callbacks;
    createHook({ before: () => callbacks++ }).enable();
    // Sleeping takes a few callbacks itself.
    do {
      callbacks = 0;
      await sleep(400);
    } while (callbacks > 3);
    console.log('quiet');`;
  expect(await output(script)).toBe('quiet');
});

describe('what a task logs', () => {
  const lines = upTo(5).map((line) => `line ${line}\n`);

  test.each(['spin', 'exit', 'nothing'])('all appears, if it goes on to %s', async (then) => {
    const { stdout, stderr } = await runScript(`
      const pool = createPool(tasks, { threads: 1, maxAttempts: 1 }).on('workerExit', () => {});
      const gate = new Gate();
      const outcome = pool.run('logThen', { faults: ${then === 'nothing' ? '[]' : `['${then}']`}, gate: gate.id });
      if (${then === 'spin'}) gate.reached().then(() => pool.killWorker());
      await outcome.catch(() => {});
      console.log('settled');`);
    expect([stdout, stderr]).toEqual([`${lines.join('')}settled\n`, 'bytes ✓']);
  });
});

describe('memory', () => {
  const MEASURE = `
    async function held() {
      for (let round = 0; round < 3; round++) await new Promise((resolve) => setTimeout(resolve, 20)).then(() => gc());
      const { heapUsed, arrayBuffers } = process.memoryUsage();
      return heapUsed + arrayBuffers;
    }`;
  const measure = async (script: string) => JSON.parse(await output(MEASURE + script, ['--expose-gc']));

  test('of a closed pool is let go though its errors are kept', async () => {
    const alive = await measure(`
      const { Piscina } = await import('skua/piscina');
      const signal = () => AbortSignal.timeout(1);
      const failures = {
        thrown: (pool) => pool.run('fail', 'no'),
        element: (pool) => pool.map('fail', ['no']),
        deadline: (pool) => pool.run('echo', 0, { delayMs: 1e6, deadlineMs: 1 }),
        aborted: (pool) => pool.run('echo', 0, { delayMs: 1e6, signal: signal() }),
        uncloneable: (pool) => pool.run('echo', () => {}),
        closed: (pool) => pool.close().then(() => pool.run('echo', 0)),
        dropInAborted: (pool) => pool.run(1e6, { name: 'nap', signal: signal() }),
        dropInDestroyed: (pool) => Promise.all([pool.run(1e6, { name: 'nap' }), pool.destroy()]),
      };
      async function failOnce(name) {
        const isDropIn = name.startsWith('dropIn');
        const pool = isDropIn ? new Piscina({ filename: tasks, maxThreads: 1 }) : createPool(tasks, { threads: 1 });
        const error = await failures[name](pool).then(() => process.exit(1), (error) => error);
        await pool.destroy();
        return { name, error, pool: new WeakRef(pool) };
      }
      const kept = [];
      for (const name of Object.keys(failures)) kept.push(await failOnce(name));
      await held();
      console.log(JSON.stringify(kept.filter(({ pool }) => pool.deref()).map(({ name }) => name)));`);
    expect(alive).toEqual([]);
  });

  test('for waiting items, keys and affinity values is so much each, and is all given back', async () => {
    const perItem = await measure(`
      const COUNT = 30_000;
      const kinds = {
        waiting: () => undefined,
        delayed: (index, signal) => ({ delayMs: 1e6 + index, signal }),
        keys: (index) => ({ key: 'key ' + index }),
        affinity: (index) => ({ affinity: 'value ' + index }),
        deadlines: () => ({ deadlineMs: 1e6 }),
      };
      const pool = createPool(tasks, { threads: 1, dedupWindowMs: 0 });
      async function fill(count, options) {
        const [gate, controller] = [new Gate(), new AbortController()];
        pool.run('hold', gate.id);
        for (let index = 0; index < count; index++) {
          pool.run('echo', { index }, options(index, controller.signal)).catch(() => {});
        }
        const full = await held();
        gate.open();
        controller.abort();
        await pool.idle();
        // Keys are swept a moment after they expire.
        await pool.run('echo', 0, { delayMs: 100 });
        return full;
      }
      const perItem = {};
      for (const [kind, options] of Object.entries(kinds)) {
        await fill(2000, options);
        const before = await held();
        const full = await fill(COUNT, options);
        perItem[kind] = { full: (full - before) / COUNT, left: ((await held()) - before) / COUNT };
      }
      console.log(JSON.stringify(perItem));`);
    for (const [kind, { full, left }] of Object.entries<{ full: number; left: number }>(perItem)) {
      expect(full, kind).toBeGreaterThan(100);
      expect(full, kind).toBeLessThan(2000);
      expect(left, kind).toBeLessThan(24);
    }
  });

  test.each([8, 300])('for a waiting input of %i bytes does not depend on those around it', async (size) => {
    const perItem = await measure(`
      const pool = createPool(tasks, { threads: 1 });
      const [mine, sizes] = ['x'.repeat(${size}), [${size}, 4000, ${size}, 4000, ${size}].map((size) => 'y'.repeat(size))];
      await pool.started();
      const before = await held();
      for (let count = 0; count < 1000; count++) {
        pool.run('echo', mine, { delayMs: 1e6 }).catch(() => {});
        for (const other of [...sizes, ...sizes]) pool.run('echo', other, { affinity: count % 50 });
      }
      await Promise.all(Array.from({ length: 50 }, (_, affinity) => pool.run('echo', 0, { affinity })));
      console.log(((await held()) - before) / 1000);
      await pool.destroy();`);
    expect(perItem).toBeLessThan(4000 + 8 * size);
  });

  test.runIf(process.platform === 'linux')('of closed pools goes back to the system', async () => {
    const grownMiB = await measure(`
      const before = process.memoryUsage.rss();
      for (let count = 0; count < 500; count++) await createPool(tasks, { threads: 1, minThreads: 0 }).close();
      await held();
      console.log((process.memoryUsage.rss() - before) / 2 ** 20);`);
    expect(grownMiB).toBeLessThan(200);
  });

  test('of a closed pool, of a settled input and of a result is let go', async () => {
    const alive = await measure(`
      const refs = {};
      const open = createPool('${fixture('value-tasks.js')}', { threads: 1 });
      await (async () => {
        const closed = createPool(tasks, { threads: 1, leaseMs: 1e6, staleAfterMs: { echo: 1e6 } });
        await closed.run('nap', 20, { key: 'k', signal: (globalThis.lasting = new AbortController().signal) });
        await closed.close();
        refs.pool = new WeakRef(closed);
        const shared = new SharedArrayBuffer(8);
        refs.input = new WeakRef(shared);
        refs.sharedResult = new WeakRef((await open.run('echo', { shared })).shared);
        refs.result = new WeakRef(await open.run('echo', { plain: true }));
      })();
      // Idle handles are swept within 100 ms, and the pool's timers fire in order.
      await open.run('echo', 0, { delayMs: 100 });
      await held();
      console.log(JSON.stringify(Object.keys(refs).filter((name) => refs[name].deref())));
      await open.close();`);
    expect(alive).toEqual([]);
  });
});
