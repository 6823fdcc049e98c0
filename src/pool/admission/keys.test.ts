import { describe, expect, test } from 'vitest';
import { Gate, isPending, occupy, rejection, startPool, until } from '../fixtures/harness.js';

describe('a call with the key', () => {
  test('of an unsettled or succeeded item gets its outcome, and its own input is ignored', async () => {
    const pool = startPool();
    const calls = [pool.run('echo', 'first', { key: 'k' }), pool.run('echo', () => {}, { key: 'k' })];
    expect(await Promise.all(calls)).toEqual(['first', 'first']);
    expect(await pool.run('echo', 'third', { key: 'k' })).toBe('first');
    expect(await pool.run('echo', 'other', { key: '' })).toBe('other');
    expect(await pool.run('whoAmI', 0, { key: 'k' })).toMatchObject({ key: 'k' });
    expect(pool.stats().completed).toBe(3);
  });

  test('of a failed item runs afresh', async () => {
    const pool = startPool();
    const errors = await Promise.all(['a', 'b'].map((text) => rejection(pool.run('fail', text, { key: 'k' }))));
    errors.push(await rejection(pool.run('fail', 'c', { key: 'k' })));
    expect(errors.map(({ message }) => message)).toEqual(['a', 'a', 'c']);
  });

  test('of a refused call runs afresh', async () => {
    const pool = startPool();
    await rejection(pool.run('echo', Symbol(), { key: 'k' }));
    expect(await pool.run('echo', 1, { key: 'k' })).toBe(1);
  });

  test('of a waiting item joins it even if the queue is full', async () => {
    const pool = startPool({ maxQueue: 1 });
    const busy = await occupy(pool);
    const calls = [1, 2].map((input) => pool.run('echo', input, { key: 'k' }));
    busy.open();
    expect(await Promise.all(calls)).toEqual([1, 1]);
  });

  test('of a running item hears its progress, whether or not the first caller listens', async () => {
    const pool = startPool();
    const heard: unknown[] = [];
    const first = pool.run('report', { values: [1, 2] }, { key: 'k' });
    await Promise.all([first, pool.run('report', {}, { key: 'k', onProgress: (value) => heard.push(value) })]);
    expect(heard).toEqual([1, 2]);
  });
});

describe('a success is remembered', () => {
  test('for dedupWindowMs', async () => {
    const pool = startPool({ dedupWindowMs: 20 });
    await pool.run('echo', 1, { key: 'k' });
    await pool.run('echo', 0, { delayMs: 21 });
    expect(await pool.run('echo', 2, { key: 'k' })).toBe(2);
  });

  test('among the latest maxKeys', async () => {
    const pool = startPool({ maxKeys: 2 });
    for (const key of 'abc') await pool.run('echo', 'old', { key });
    const again = await Promise.all([...'abc'].map((key) => pool.run('echo', 'new', { key })));
    expect(again).toEqual(['new', 'old', 'old']);
  });

  test.each([{ maxKeys: 0 }, { dedupWindowMs: 0 }])('not at all with %j, but calls still join', async (options) => {
    const pool = startPool(options);
    expect(await Promise.all([1, 2].map((input) => pool.run('echo', input, { key: 'k' })))).toEqual([1, 1]);
    expect(await pool.run('echo', 3, { key: 'k' })).toBe(3);
  });
});

describe('a signal or deadline', () => {
  test('detaches its own caller only, the first one too', async () => {
    const pool = startPool();
    const [gate, controller] = [new Gate(), new AbortController()];
    const first = rejection(pool.run('holdUntilAborted', gate.id, { key: 'k', signal: controller.signal }));
    const second = rejection(pool.run('holdUntilAborted', gate.id, { key: 'k', deadlineMs: 5 }));
    const third = pool.run('holdUntilAborted', gate.id, { key: 'k' });
    await gate.reached();
    controller.abort();
    expect([(await first).name, (await second).code]).toEqual(['AbortError', 'SKUA_DEADLINE']);
    expect(await isPending(third)).toBe(true);
    gate.open();
    expect(await third).toMatchObject({ attempt: 1 });
  });

  test('cancels the item once no caller is left, and frees the key', async () => {
    const pool = startPool({ graceMs: 30_000 });
    const gate = new Gate();
    const controllers = [new AbortController(), new AbortController()];
    const calls = controllers.map(({ signal }) => pool.run('holdUntilAborted', gate.id, { key: 'k', signal }));
    await gate.reached();
    for (const [index, controller] of controllers.entries()) controller.abort(index);
    expect(await Promise.all(calls.map(rejection))).toMatchObject([{ cause: 0 }, { cause: 1 }]);
    await until(() => pool.stats().staleAcks === 1);
    gate.open();
    expect(await pool.run('holdUntilAborted', gate.id, { key: 'k' })).toMatchObject({ itemId: 2 });
  });
});
