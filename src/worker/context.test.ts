import { expect, test } from 'vitest';
import { Gate, startPool, upTo } from '../pool/fixtures/harness.js';

const TASKS = new URL('fixtures/context-tasks.js', import.meta.url);
const context = { capture: () => 'captured' };
const VALUES = ['attempt', 'context', 'itemId', 'key', 'workerId'];
const DOCUMENTED = [...VALUES, 'aborted', 'fork', 'heartbeat', 'host', 'hostSync', 'progress', 'signal'].sort();
const SYMBOLS = ['Symbol(nodejs.util.inspect.custom)', 'Symbol(original)'];

test('a context and a fork handle show what is documented and nothing else, wherever the task runs', async () => {
  const pool = startPool({ threads: 2, context }, TASKS);
  await pool.started();
  const tasks = ['look', 'lookAsync', 'lookInline', 'lookInAsyncChild', 'lookInStolenChild'];
  const looks = [];
  for (const task of tasks) looks.push(await pool.run(task, new Gate().id, { key: task }));
  expect(looks.map(({ json }) => json.key)).toEqual(tasks);
  for (const { json, spread, logged, ...rest } of [...looks, ...(await pool.map('look', upTo(3)))]) {
    expect(Object.keys(spread).sort()).toEqual(VALUES);
    expect(spread).toMatchObject({ attempt: 1, context: 'captured' });
    expect(json).toEqual(spread);
    expect(DOCUMENTED).toEqual(expect.arrayContaining(logged.match(/\w+(?=\]?: )/g)));
    expect(rest).toEqual({ fromContext: [...SYMBOLS, ...DOCUMENTED], fromHandle: ['join', 'then'], handleJson: '{}' });
  }
});

test.each(['scribble', 'scribbleAsync', 'freeze'])(
  '%s on a context harms neither that call nor the next',
  async (task) => {
    const pool = startPool({ context }, TASKS);
    const reported: unknown[] = [];
    const fresh = { attempt: 1, context: 'captured' };
    expect(await pool.run(task, 7, { onProgress: (value) => reported.push(value) })).toMatchObject({
      value: 7,
      ...fresh,
    });
    expect(reported).toEqual([7]);
    const results = await pool.map(task, upTo(500));
    expect(results).toMatchObject(upTo(500).map((value) => ({ value, ...fresh })));
    expect(new Set(results.map(({ itemId }) => itemId)).size).toBe(500);
  },
);

test('a task can add properties to its context, extend it and destructure it', async () => {
  const pool = startPool({}, TASKS);
  const reported: unknown[] = [];
  expect(await pool.run('extend', 'mine', { onProgress: (value) => reported.push(value) })).toEqual([
    'mine',
    true,
    false,
  ]);
  expect(reported).toEqual(['mine']);
  expect(await pool.run('readOwn')).toBeUndefined();
});

test.each(['proxy', 'deepProxy', 'heirOfProxy', 'proxyOfHeir', 'copy'])(
  'a %s of a context works as it does',
  async (kind) => {
    const pool = startPool({}, TASKS);
    const reported: unknown[] = [];
    expect(await pool.run('useThrough', kind, { onProgress: (value) => reported.push(value) })).toEqual([
      kind,
      false,
      1,
    ]);
    expect(reported).toEqual([kind]);
  },
);
