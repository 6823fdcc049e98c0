import { AsyncLocalStorage } from 'node:async_hooks';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { MessagePort } from 'node:worker_threads';
import { expect, test } from 'vitest';
import { folderWith, Gate, startPool, upTo } from '../pool/fixtures/harness.js';
import { aroundTasks, currentTask } from './index.js';

// These modules import the built entry and the pools run from the source, so each test spans two copies of the package.
const TASKS = new URL('fixtures/tasks.js', import.meta.url);
const BUILT = createRequire(import.meta.url).resolve('skua/task');

test('currentTask is the context of a call, of an element and of a child, wherever that runs', async () => {
  const pool = startPool({ threads: 2 }, TASKS);
  await pool.started();
  expect(await pool.run('isCurrent')).toBe(true);
  expect(await pool.map('isCurrentLater', upTo(3))).toEqual([true, true, true]);
  expect(await pool.run('children', new Gate().id)).toEqual([true, true, true, true]);
});

test('each of many async neighbours finds its own task', async () => {
  const pool = startPool({ concurrency: 8 }, TASKS);
  const keys = upTo(8).map(String);
  const seen = await Promise.all(keys.map((key) => pool.run('keysAmong', keys.length, { key })));
  expect(seen).toEqual(keys.map((key) => [key, key]));
});

test('currentTask outside a task, and a wrapper that is no function, are coded errors', async () => {
  expect(currentTask).toThrow(expect.objectContaining({ code: 'SKUA_NO_TASK' }));
  expect(await startPool({}, TASKS).run('errorInSetup')).toEqual([true, 'SKUA_NO_TASK']);
  expect(() => aroundTasks({} as never)).toThrow(expect.objectContaining({ code: 'SKUA_INVALID_OPTION' }));
});

test('wrappers nest in order, reach tasks that have run before, leave join() working, and can be removed', async () => {
  const pool = startPool({}, TASKS);
  expect(await pool.run('echo', 1)).toBe(1);
  await pool.run('wrap');
  expect(await pool.run('echo', 2, { key: 'two' })).toBe('outer(inner(2))');
  expect(await pool.run('joinBoth', 'joined')).toBe('outer(inner(joined))');
  await expect(pool.run('fail', 'its own')).rejects.toThrow('its own');
  await expect(pool.run('missing')).rejects.toMatchObject({ code: 'SKUA_UNKNOWN_TASK' });
  await pool.run('unwrap');
  expect(await pool.run('echo', 3)).toBe(3);
  expect((await pool.run('readTrail')).slice(0, 2)).toEqual(['outer two', 'inner two']);
});

test("a caller's request id reaches pino inside its task", async () => {
  const requestIds = new AsyncLocalStorage<string>();
  const context = { capture: () => requestIds.getStore() };
  const pool = startPool({ concurrency: 3, context }, new URL('fixtures/logged-tasks.js', import.meta.url));
  await Promise.all(upTo(3).map((page) => requestIds.run(`request ${page}`, () => pool.run('render', page))));
  const lines: { page: number }[] = await pool.run('logged');
  expect(lines.sort((a, b) => a.page - b.page)).toMatchObject(
    upTo(3).map((page) => ({ page, requestId: `request ${page}`, msg: 'rendered' })),
  );
});

test('transfer and retryAfter from the entry act on the pool', async () => {
  expect(await startPool({}, TASKS).run('moveOnSecondTry')).toBeInstanceOf(MessagePort);
});

test('the CommonJS and ESM builds agree on the running task, and a thread that loads neither has no wrappers', async () => {
  const folder = folderWith({
    'both.mjs': `
      import { currentTask } from ${JSON.stringify(BUILT.replace(/cjs$/, 'js'))};
      import other from ${JSON.stringify(BUILT)};
      export const agree = async (_, ctx) => [currentTask(), await other.currentTask()].map((found) => found === ctx);`,
    'neither.mjs': `export const hooks = () => globalThis[Symbol.for('skua.taskHooks')];`,
  });
  expect(await startPool({}, join(folder, 'both.mjs')).run('agree')).toEqual([true, true]);
  expect(await startPool({}, join(folder, 'neither.mjs')).run('hooks')).toEqual({ wrappers: [] });
});

test('the entry is a few kilobytes, and loads nothing but async_hooks', () => {
  const source = readFileSync(BUILT, 'utf8');
  expect(source.length).toBeLessThan(8000);
  expect(source.match(/require\(.*?\)/g)).toEqual(['require("node:async_hooks")']);
});
