import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { startThread } from '../../platform/threads.js';
import { EXTENSION } from '../extension.js';
import { fixture, Gate, occupy, rejection, runScript, startPool, until, upTo } from '../fixtures/harness.js';
import { MAX_SHARED_VALUES } from './handle-table.js';

const start = (options = {}) => startPool(options, fixture('handle-tasks.js'));
const sharedInts = (length = 4) => new Int32Array(new SharedArrayBuffer(4 * length));

describe('shared memory', () => {
  test('reaches a task while the main thread is blocked, from the first call on', async () => {
    const pool = start();
    await pool.started();
    const gate = new Gate();
    const view = sharedInts().subarray(2);
    const call = pool.run('add', { view, gate: gate.id });
    gate.blockUntilReached();
    expect(view[0]).toBe(1);
    const back = await call;
    expect(back.buffer).toBe(view.buffer);
    expect([back.byteOffset, back.length]).toEqual([8, 2]);
  });

  test('reaches a new thread that claims its item before the main thread has run again', async () => {
    const gate = new Gate();
    let threads = 0;
    const startAndBlock: typeof startThread = (...args) => {
      const started = startThread(...args);
      if (++threads === 2) gate.blockUntilReached();
      return started;
    };
    const pool = start({ [EXTENSION]: { startThread: startAndBlock } });
    await occupy(pool, { maxAttempts: 1 });
    const view = sharedInts();
    const call = pool.run('add', { view, gate: gate.id });
    pool.killWorker();
    expect((await call)[0]).toBe(1);
  });

  test('is the same memory for hundreds of buffers, used once or often', async () => {
    const pool = start({ threads: 2 });
    const views = upTo(300).map(() => sharedInts());
    for (let round = 0; round < 2; round++) await Promise.all(views.map((view) => pool.run('add', { view })));
    const back = await pool.map(
      'add',
      views.map((view) => ({ view })),
    );
    for (const view of back) view[0]++;
    expect(new Set(views.map((view) => view[0]))).toEqual(new Set([4]));
  });

  test('is let go once no item needs it, and comes back when one does', async () => {
    const pool = start();
    const view = sharedInts();
    expect([await pool.run('noteBuffer', view), await pool.run('noteBuffer', view)]).toEqual([1, 1]);
    await until(async () => (await pool.run('stillHeld')) === 0);
    await pool.run('add', { view });
    expect(view[0]).toBe(1);
  });

  test('stays for an item that waits through many sweeps and a kill', async () => {
    const pool = start();
    const view = sharedInts();
    await pool.run('add', { view });
    const call = pool.run('add', { view }, { delayMs: 250 });
    pool.killWorker();
    await call;
    expect(view[0]).toBe(2);
  });

  test('that a task kept from an earlier call can be returned at any later time', async () => {
    const pool = start();
    const view = sharedInts();
    await pool.run('keep', view);
    for (let round = 1; round <= 6; round++) {
      (await pool.run('lastKept'))[0]++;
      expect(view[0]).toBe(round);
      await sleep(30);
    }
  });

  test('does not pile up in threads that collect no garbage of their own', async () => {
    const { stdout } = await runScript(
      `const pool = createPool(tasks, { threads: 2 });
      for (let call = 0; call < 24; call++) {
        await pool.run('echo', [new Uint8Array(new SharedArrayBuffer(32 << 20)).fill(1)]);
        gc();
        if (call % 3 === 2) await new Promise((resolve) => setTimeout(resolve, 110));
      }
      console.log(process.memoryUsage.rss() >> 20);`,
      ['--expose-gc'],
    );
    expect(Number(stdout)).toBeLessThan(600);
  });
});

describe('share', () => {
  test('returns the object, which each thread decodes once, wherever it occurs', async () => {
    const pool = start({ threads: 2 });
    const config = { words: ['a', 'b'], table: new Map([[1, new Date(0)]]) };
    expect(pool.share(config)).toBe(config);
    const inputs = upTo(2000).map((index) => ({
      before: `text before it, number ${index}`.repeat(2),
      config,
      after: 'x',
    }));
    const results = [...(await pool.map('describe', inputs)), await pool.run('describe', inputs[0])];
    expect(new Set(results.map(({ serial }) => serial))).toEqual(new Set([1]));
    expect(results.map(({ before, config, after }) => ({ before, config, after }))).toEqual([...inputs, inputs[0]]);
    expect(results[0].config).not.toBe(config);
  });

  test('keeps the identity of what surrounds it, and of what is inside it', async () => {
    const pool = start();
    const inner = { view: sharedInts(), blob: new Blob(['text']) };
    const config = pool.share({ inner, again: inner });
    const twice = { name: 'a name that is long enough to open a block of text' };
    const back = await pool.run('echo', [twice, config, twice, config, 'last']);
    expect(back[2]).toBe(back[0]);
    expect(back[3]).toBe(back[1]);
    expect(back[1].again).toBe(back[1].inner);
    expect([back[4], await back[1].inner.blob.text()]).toEqual(['last', 'text']);
    back[1].inner.view[0] = 7;
    expect(inner.view[0]).toBe(7);
  });

  test('captures at once, and anew for later calls only', async () => {
    const pool = start();
    const gate = await occupy(pool);
    const config = pool.share({ name: 'first' });
    config.name = 'second';
    const early = pool.run('dieOnce', { config, dies: true });
    const range = pool.reduceRange('nameInRange', { start: 0, end: 50, input: { config } }, (a, b) =>
      a === b ? a : '?',
    );
    pool.share(config);
    config.name = 'third';
    const late = pool.run('dieOnce', { config });
    expect([pool.unshare(config), pool.unshare(config)]).toEqual([true, false]);
    const unshared = pool.run('dieOnce', { config });
    await sleep(150);
    gate.open();
    expect(await Promise.all([early, range, late, unshared])).toEqual(['first', 'first', 'second', 'third']);
  });

  test('gives the parts of a lost batch what was captured, in every group', async () => {
    const pool = start({ groups: { side: { threads: 1 } } });
    const config = pool.share({ name: 'captured' });
    const inputs = upTo(300).map((index) => ({ config, dies: index === 200 }));
    config.name = 'changed';
    expect(new Set(await pool.map('dieOnce', inputs, { group: 'side' }))).toEqual(new Set(['captured']));
  });

  test('lasts as long as a dead letter, through its listing and its replay', async () => {
    const pool = start({ maxAttempts: 1 });
    const gate = new Gate();
    const view = sharedInts();
    const config = pool.share({ name: 'kept' });
    await rejection(pool.run('dieUnlessOpen', { gate: gate.id, config, view }));
    pool.unshare(config);
    await sleep(150);
    const [letter] = pool.deadLetters.list();
    expect(letter.input.config).toEqual({ name: 'kept' });
    letter.input.config.name = 'changed';
    gate.open();
    const back = await pool.deadLetters.replay(letter.id);
    expect(back.config).toEqual({ name: 'kept' });
    expect(back.view.buffer).toBe(view.buffer);
  });

  test('is released by the threads after unshare', async () => {
    const pool = start();
    const config = pool.share({});
    await pool.run('describe', { config });
    await sleep(150);
    expect(await pool.run('stillHeld')).toBe(1);
    pool.unshare(config);
    await until(async () => (await pool.run('stillHeld')) === 0);
  });

  test('is released by the threads after it has been collected', async () => {
    const { stdout } = await runScript(
      `const pool = createPool('${fixture('handle-tasks.js')}', { threads: 1 });
      await (async () => (await pool.run('describe', { config: pool.share({}) })).serial)();
      while ((await pool.run('stillHeld')) > 0) gc();
      console.log('released');`,
      ['--expose-gc'],
    );
    expect(stdout).toBe('released\n');
  });

  test('and shared memory reach a stolen child and come back, while the main thread is blocked', async () => {
    const pool = start({ threads: 2 });
    await pool.started();
    const [stolen, joined] = [new Gate(), new Gate()];
    const view = sharedInts();
    const config = pool.share({ value: 5, padding: 'x'.repeat(100_000) });
    const call = pool.run('forkAndWait', { config, view, stolen: stolen.id, joined: joined.id });
    joined.blockUntilReached();
    expect(await call).toEqual({ sameConfig: true, sameBuffer: true });
    expect(view[0]).toBe(5);
  });

  test('refuses what it cannot share, names the cause, and keeps the earlier capture', async () => {
    const pool = start();
    const config = pool.share({ name: 'good', rules: [] });
    config.rules.push({ test() {} });
    expect(() => pool.share(config)).toThrow(
      expect.objectContaining({ code: 'SKUA_UNCLONEABLE', message: expect.stringContaining('.rules[0].test') }),
    );
    expect(await pool.run('dieOnce', { config })).toBe('good');
    for (const value of ['text', 1, null, undefined, () => {}]) {
      expect(() => pool.share(value)).toThrow(expect.objectContaining({ code: 'SKUA_INVALID_OPTION' }));
    }
    await pool.close();
    expect(() => pool.share({})).toThrow(expect.objectContaining({ code: 'SKUA_CLOSED' }));
  });

  test('refuses one value past its limit, until another is unshared', () => {
    const pool = start();
    const values = upTo(MAX_SHARED_VALUES).map(() => pool.share([]));
    expect(() => pool.share([])).toThrow(expect.objectContaining({ code: 'SKUA_TOO_LARGE' }));
    pool.share(values[0]);
    pool.unshare(values[1]);
    expect(pool.share([1])).toEqual([1]);
  });
});

describe('a small transfer', () => {
  test('starts while the main thread is blocked, keeps its view, and detaches all that it lists', async () => {
    const pool = start();
    await pool.started();
    const gate = new Gate();
    const bytes = Buffer.alloc(1000, 1).subarray(100, 200);
    const unused = new ArrayBuffer(8);
    const call = pool.run('sum', { bytes, gate: gate.id }, { transfer: [bytes.buffer, unused, unused] });
    expect([bytes.buffer.byteLength, unused.byteLength]).toEqual([0, 0]);
    gate.blockUntilReached();
    expect(await call).toEqual({ sum: 100, offset: 100, of: 1000 });
  });

  test.each([1, 16_384, 16_385, 524_288, 524_289])('of %i bytes outlives a crash while it waits', async (size) => {
    const pool = start();
    const gate = await occupy(pool);
    const bytes = new Uint8Array(size).fill(2);
    const call = pool.run('sum', { bytes, gate: new Gate().id }, { transfer: [bytes.buffer] });
    expect(bytes.length).toBe(0);
    pool.killWorker();
    gate.open();
    expect((await call).sum).toBe(2 * size);
  });
});
