import { describe, expect, onTestFinished, test } from 'vitest';
import { Piscina } from '../../piscina/index.js';
import { fixture, Gate, rejection, runScript, startPool, upTo } from '../fixtures/harness.js';

const TASKS = fixture('traffic-tasks.js');
const block = (ms: number) => new Gate(0).block(ms);

describe('a task that reports faster than its listener listens', () => {
  test.each([
    [0, 2000, 256, false],
    [2 ** 20, 20, 4, false],
    [2 ** 20, 21, 4, true],
  ])('with %i bytes a report, is held back and loses none of %i', async (bytes, count, window, inBlob) => {
    const [pool, gate] = [startPool({}, TASKS), new Gate()];
    const [heard, leads]: number[][] = [[], []];
    const onProgress = (value: unknown) => {
      if (heard.length === 0) gate.blockUntilReached(window);
      leads.push(gate.arrivals - heard.length);
      heard.push((value as { index: number }).index);
    };
    await pool.run('flood', { count, bytes, inBlob, gate: gate.id }, { onProgress });
    expect([heard, Math.max(...leads)]).toEqual([upTo(count), window]);
  });

  test('lets the event loop turn between slow reports, and its neighbour settle first', async () => {
    const [pool, gate] = [startPool({ concurrency: 2 }, TASKS), new Gate()];
    const events: string[] = [];
    const onProgress = () => {
      if (events.length === 0) gate.blockUntilReached(40);
      events.push('report');
      setImmediate(() => events.push('turn'));
      block(2);
    };
    const flood = pool.run('flood', { count: 40, gate: gate.id }, { onProgress });
    await Promise.all([flood, pool.run('echo', 0, { onProgress() {} }).then(() => events.push('neighbour'))]);
    expect(events.join()).not.toContain('report,report,report');
    expect(events.indexOf('neighbour')).toBeLessThan(events.lastIndexOf('report'));
  });

  test('still meets its timeout', async () => {
    const options = { timeoutMs: 50, onProgress: () => block(0.1) };
    const flood = startPool({}, TASKS).run('flood', { count: Infinity, gate: 0 }, options);
    expect((await rejection(flood)).code).toBe('SKUA_TIMEOUT');
  });

  test('has its last reports heard before its crash is', async () => {
    let heard = 0;
    const options = { maxAttempts: 1, onProgress: () => block(0.5) || heard++ };
    const pool = startPool({}, TASKS).on('workerExit', () => {});
    await rejection(pool.run('flood', { count: 200, gate: 0, exits: true }, options));
    expect(heard).toBe(200);
  });

  test('neither deadlocks with a main thread that blocks for it, nor loses its lease meanwhile', async () => {
    const [pool, gate] = [startPool({ leaseMs: 500 }, TASKS), new Gate()];
    await pool.started();
    const attempt = pool.run('flood', { count: 600, gate: gate.id }, { onProgress() {} });
    gate.blockUntilReached(400);
    block(600);
    expect(await attempt).toBe(1);
  });
});

describe('a task that floods parentPort', () => {
  test('still meets its timeout, though nobody listens', async () => {
    const pool = startPool({ graceMs: 0 }, TASKS).on('workerExit', () => {});
    expect((await rejection(pool.run('post', { count: Infinity, gate: 0 }, { timeoutMs: 50 }))).code).toBe(
      'SKUA_TIMEOUT',
    );
  });

  test("is held back by the drop-in's listener, which hears all of it and lets the event loop turn", async () => {
    const [pool, gate] = [new Piscina({ filename: String(TASKS), name: 'post', maxThreads: 1 }), new Gate()];
    onTestFinished(() => pool.destroy());
    const [heard, leads, perTurn]: number[][] = [[], [], []];
    let inTurn = 0;
    pool.on('message', (index) => {
      if (heard.length === 0) gate.blockUntilReached(256);
      leads.push(gate.arrivals - heard.length);
      heard.push(index);
      if (inTurn++ > 0) return;
      setImmediate(() => {
        perTurn.push(inTurn);
        inTurn = 0;
      });
    });
    await pool.run({ count: 5000, gate: gate.id });
    expect([heard, Math.max(...leads), Math.max(...perTurn)]).toEqual([upTo(5000), 256, 256]);
  });
});

test('a task that prints to a full stream is held back, and all of it arrives in order', async () => {
  const { stderr } = await runScript(`
    import { Writable } from 'node:stream';
    const gate = new Gate();
    let [written, lead] = [0, 0];
    const write = (chunk, _, done) => {
      if (chunk.length > 0 && Number(chunk) !== written++) throw new Error('out of order');
      lead = Math.max(lead, gate.arrivals - written);
      setTimeout(done, written === 1 ? 200 : 0);
    };
    Object.defineProperty(process, 'stdout', { value: new Writable({ write }) });
    await createPool('${TASKS}', { threads: 1 }).run('print', { count: 200, bytes: 2 ** 16, gate: gate.id });
    process.stdout.end(() => console.error(JSON.stringify({ written, lead })));`);
  const { written, lead } = JSON.parse(stderr);
  expect(written).toBe(200);
  expect(lead).toBeLessThan(64);
});
