import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { AnyTasks, TaskContext } from '../index.js';
import { rejection, runScript } from '../pool/fixtures/harness.js';
import { aroundTasks, currentTask } from '../task/index.js';
import * as tasks from './fixtures/tasks.js';
import { createTestContext, createTestPool, withTaskContext } from './index.js';

vi.mock('./fixtures/rates.js', () => ({ rateOf: () => 3 }));

const coded = (code: string, text = '') => expect.objectContaining({ code, message: expect.stringContaining(text) });

describe('a test pool', () => {
  test("runs a module's mocked imports, and a spy that is set after it has started", async () => {
    await using mocked = createTestPool(import('./fixtures/convert.js'));
    expect(await mocked.run('convert', 2)).toBe(6);
    await using whole = createTestPool(await import('./fixtures/rates.js'));
    expect(await whole.run('rateOf')).toBe(3);
    const functions = { greet: (name: string) => `hello ${name}` };
    await using spied = createTestPool(functions);
    expect(await spied.run('greet', 'you')).toBe('hello you');
    vi.spyOn(functions, 'greet').mockReturnValue('spied');
    expect(await spied.run('greet', 'you')).toBe('spied');
  });

  test('finds the functions of a default export, and a function that is the whole module', async () => {
    const holder = {
      base: 1,
      add(n: number) {
        return this.base + n;
      },
    };
    await using nested = createTestPool<AnyTasks>({ default: holder } as never);
    await using bare = createTestPool<AnyTasks>((() => 'bare') as never);
    expect([await nested.run('add', 2), await bare.run('default')]).toEqual([3, 'bare']);
  });

  test.each(['before', 'after'])(
    "works under fake timers set %s its import, which are its tasks' timers",
    async (when) => {
      vi.useFakeTimers({
        toFake: ['setTimeout', 'setImmediate', 'clearTimeout', 'queueMicrotask', 'performance', 'Date'],
      });
      onTestFinished(() => void vi.useRealTimers());
      if (when === 'before') vi.resetModules();
      await using pool = (await import('./index.js')).createTestPool({
        wait: (ms: number, { progress }: TaskContext) =>
          new Promise((resolve) => progress(Number(setTimeout(resolve, ms, ms)))),
      });
      const hour = 3_600_000;
      expect(await pool.run('wait', hour, { delayMs: 1, onProgress: () => vi.advanceTimersByTime(hour) })).toBe(hour);
    },
  );

  test("keeps its caller's async context from its tasks", async () => {
    const storage = new AsyncLocalStorage<string>();
    await storage.run('caller', async () => {
      await using pool = createTestPool({ look: (_?: object) => storage.getStore() });
      const seen = [await pool.run('look'), await pool.run('look', new SharedArrayBuffer(1))];
      expect(seen).toEqual([undefined, undefined]);
    });
  });

  test('refuses a path, bad options and a module that fails to load, each by its cause', async () => {
    for (const path of ['./tasks.js', new URL(import.meta.url), undefined]) {
      expect(() => createTestPool(path as never)).toThrow(coded('SKUA_INVALID_OPTION', 'import * as'));
    }
    expect(() => createTestPool(tasks, { thread: 1 } as never)).toThrow(coded('SKUA_INVALID_OPTION', 'threads?'));
    await using pool = createTestPool<AnyTasks>(Promise.reject(new Error('no such module')));
    expect(await rejection(pool.run('any'))).toEqual(coded('SKUA_LOAD_FAILED', 'no such module'));
  });

  test('lets the process exit without being closed, from the built package', async () => {
    const script = `
      const { createTestPool } = await import('skua/testing');
      console.log(await createTestPool({ twice: async (n) => 2 * n }).run('twice', 2, { delayMs: 5 }));`;
    expect(await runScript(script)).toEqual({ stdout: '4\n', stderr: '' });
  });
});

describe('a test context', () => {
  test('is a first attempt, but for the fields that are given', () => {
    expect(createTestContext()).toMatchObject({ attempt: 1, workerId: 0, key: undefined, aborted: false });
    expect(tasks.succeedOn(2, createTestContext({ attempt: 2 }))).toBe(2);
    expect(createTestContext({ aborted: true }).signal.aborted).toBe(true);
    const stop = new AbortController();
    const context = createTestContext({ signal: stop.signal });
    stop.abort();
    expect(context.aborted).toBe(true);
    expect(() => createTestContext({ attempts: 2 } as never)).toThrow(coded('SKUA_INVALID_OPTION', 'attempts'));
  });

  test('forks the tasks that it is given, by the rules of a pool', async () => {
    const { fork } = createTestContext({ tasks });
    expect([fork('fibonacci', 10).join(), await fork('echo', 1)]).toEqual([55, 1]);
    expect(() => fork('fail').join()).toThrow(RangeError);
    expect(() => fork('describe').join()).toThrow(coded('SKUA_INVALID_JOIN'));
    expect(() => fork('missing')).toThrow(coded('SKUA_UNKNOWN_TASK', 'missing'));
    expect(() => createTestContext().fork('echo')).toThrow(coded('SKUA_UNKNOWN_TASK', 'createTestContext'));
  });

  test('can be the current task of a direct call, inside the wrappers', async () => {
    const progress = vi.fn();
    const context = createTestContext({ key: 'k', progress });
    expect(await withTaskContext(context, tasks.describe)).toEqual({ key: 'k', context: undefined });
    expect(progress.mock.calls).toEqual([['halfway']]);
    onTestFinished(aroundTasks((_, next) => [next()]));
    expect(withTaskContext(context, () => currentTask().key)).toEqual(['k']);
  });
});
