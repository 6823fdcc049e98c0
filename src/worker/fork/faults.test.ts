import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { folderWith, Gate, next, record, recordWarnings, rejection, until } from '../../pool/fixtures/harness.js';
import { forkPool, stolen } from './fixtures/pool.js';

/** With this grace period, only a task's own stopping can free its thread. */
const PATIENT = { graceMs: 3_600_000 };

/** Every worker takes a task again. */
const allFree = (pool) => pool.broadcast('echo');

describe('cancellation', () => {
  test('reaches every descendant, wherever it runs', async () => {
    const pool = await forkPool(PATIENT);
    const trees = [
      (gate) => ['viaThief', stolen('watchAborted', gate)],
      (gate) => ['viaThiefAsync', stolen('watchSignal', gate)],
      (gate) => ['inlineAsync', { task: 'inlineAsync', input: { task: 'watchSignal', input: gate } }],
      // On two threads the grandchild can only run inside the root's own join.
      (gate) => ['viaThief', stolen('viaThief', stolen('watchAborted', gate))],
      (gate) => ['viaThiefAsync', stolen('viaThiefAsync', stolen('watchAborted', gate))],
      (gate) => ['viaThiefAsync', stolen('viaThiefAsync', stolen('watchSignal', gate))],
    ];
    for (const tree of trees) {
      const gate = new Gate();
      const controller = new AbortController();
      const error = rejection(pool.run(...tree(gate.id), { signal: controller.signal }));
      await gate.reached();
      controller.abort();
      expect((await error).name).toBe('AbortError');
      await gate.reached(2);
      await allFree(pool);
    }
  });

  test.each([1, 2])('unwinds a tree that never looks at its context, on %i threads', async (threads) => {
    const pool = await forkPool({ threads, ...PATIENT });
    for (const task of ['fib', 'fibAsync']) {
      expect((await rejection(pool.run(task, 80, { timeoutMs: 50 }))).code).toBe('SKUA_TIMEOUT');
      await allFree(pool);
    }
  });

  test('leaves another tree on the same worker alone', async () => {
    const pool = await forkPool({ threads: 1, concurrency: 2, ...PATIENT });
    const [kept, watched] = [new Gate(), new Gate()];
    const controller = new AbortController();
    const survivor = pool.run('holdAll', { gate: kept.id, count: 2 });
    const error = rejection(
      pool.run('inlineAsync', { task: 'watchSignal', input: watched.id }, { signal: controller.signal }),
    );
    await Promise.all([kept.reached(2), watched.reached()]);
    controller.abort();
    await Promise.all([error, watched.reached(2)]);
    kept.open();
    expect(await survivor).toHaveLength(2);
  });
});

describe('orphans', () => {
  test('are signalled when their parent returns', async () => {
    const pool = await forkPool(PATIENT);
    for (const task of ['watchAborted', 'watchSignal']) {
      const gate = new Gate();
      await pool.run('leaveToThief', stolen(task, gate.id));
      await gate.reached(2);
    }
    const alone = await forkPool({ threads: 1, ...PATIENT });
    const gate = new Gate();
    expect(await alone.run('race', gate.id)).toBe('winner');
    await gate.reached(2);
  });

  test('lose their thread if they outlast the grace period, which fails nothing', async () => {
    const pool = await forkPool({ graceMs: 20 });
    const exit = next(pool, 'workerExit');
    await pool.run('leaveToThief', stolen('hold', new Gate().id));
    expect((await exit).reason).toBe('terminated');
    expect(await pool.run('viaThief', stolen('echo', 1))).toBe(1);
    expect(pool.stats()).toMatchObject({ failed: 0, redelivered: 0 });
  });
});

describe('leases', () => {
  test("are renewed by any descendant's heartbeat", async () => {
    const pool = await forkPool({ leaseMs: 600 });
    expect(await pool.run('viaThief', stolen('heartbeatFor', 1000))).toBe(1);
    expect(await pool.run('inline', { task: 'heartbeatFor', input: 1000 })).toBe(1);
  });

  test('keep the heartbeat of a child whose thief has gone on to another tree', async () => {
    const pool = await forkPool({ threads: 3 });
    const gate = new Gate();
    const input = { child: stolen('heartbeatFor', 1500), gate: gate.id };
    const root = pool.run('holdAfterThief', input, { leaseMs: 1500, maxAttempts: 1 }).catch((error) => error);
    await gate.reached();
    // Both other workers send a heartbeat for the second tree, and then an expiry has all leases read.
    const grandchild = stolen('heartbeatThen', { task: 'echo' });
    await pool.run('viaThief', stolen('heartbeatThen', { task: 'viaThief', input: grandchild }), { leaseMs: 60_000 });
    await pool.run('faulty', { faults: ['stall'] }, { leaseMs: 20, maxAttempts: Infinity });
    gate.open();
    expect(await root).toMatchObject({ attempt: 1 });
  });

  test('expire when a stolen child hangs, and the child is told', async () => {
    const pool = await forkPool(PATIENT);
    const gate = new Gate();
    const error = await rejection(
      pool.run('viaThief', stolen('watchAborted', gate.id), { leaseMs: 500, maxAttempts: 1 }),
    );
    expect(error).toMatchObject({ code: 'SKUA_DEAD_LETTER', attempts: [{ reason: 'lease' }] });
    await gate.reached(2);
    await allFree(pool);
  });
});

describe('crashes', () => {
  test.each(['viaThief', 'viaThiefAsync'])('of a thief run the child again, and not its parent: %s', async (task) => {
    const pool = await forkPool();
    const gate = new Gate();
    expect(await pool.run(task, stolen('dieOnce', gate.id), { maxAttempts: 1 })).toBeTypeOf('number');
    expect([gate.arrivals, pool.stats().redelivered]).toEqual([2, 0]);
  });

  test('of a parent redeliver its root, and drop its orphans', async () => {
    const pool = await forkPool(PATIENT);
    const redeliveries = record(pool, 'redelivery');
    const gate = new Gate();
    expect(await pool.run('dieBesideThief', stolen('watchAborted', gate.id))).toBe('second attempt');
    await gate.reached(2);
    expect(redeliveries).toMatchObject([{ reason: 'crash', charged: true }]);
  });

  test('by a child that always kills its thread end in a dead letter for the root alone', async () => {
    const pool = await forkPool({ maxAttempts: 2 });
    const error = await rejection(pool.run('viaThief', stolen('die')));
    expect(error).toMatchObject({ code: 'SKUA_DEAD_LETTER', attempts: [{ reason: 'crash' }, { reason: 'crash' }] });
    await until(() => pool.stats().workers.length === 2);
    expect(await pool.run('fib', 15)).toBe(610);
  });
});

describe.skipIf(process.platform === 'win32')('a thread that cannot be terminated', () => {
  beforeEach(() => {
    recordWarnings();
  });

  async function killOnceStuck(pool, file, running) {
    await until(() => existsSync(file));
    pool.killWorker(pool.stats().workers.find((worker) => worker.running === running).workerId);
  }

  test.each(['viaThief', 'viaThiefAsync'])('gives a child that it had stolen back to its parent: %s', async (task) => {
    const pool = await forkPool();
    const file = join(folderWith({}), 'stuck');
    const root = pool.run(task, stolen('stickOnce', { gate: new Gate().id, file }), { maxAttempts: 1 });
    await killOnceStuck(pool, file, 0);
    expect(await root).toBe('again');
    expect(await pool.run(task, stolen('echo', 1))).toBe(1);
    expect(pool.stats().workers.filter(({ state }) => state === 'stuck')).toHaveLength(1);
  });

  test('has the children that were stolen from it signalled', async () => {
    const pool = await forkPool(PATIENT);
    const [gate, file] = [new Gate(), join(folderWith({}), 'stuck')];
    const root = pool.run('stickBesideThief', { child: stolen('watchAborted', gate.id), file });
    await killOnceStuck(pool, file, 1);
    expect(await root).toMatchObject({ attempt: 2 });
    await gate.reached(2);
  });
});
