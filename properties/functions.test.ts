import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { createPool } from 'skua';
import { expect, test } from 'vitest';
import { Refused } from './fixtures/sticky-tasks.js';
import { propertySettings } from './settings.js';

const RUNS = 8;
const STATES = { setA: 'a', setB: 'b' } as const;

const options = fc.record(
  {
    threads: fc.integer({ min: 1, max: 3 }),
    concurrency: fc.integer({ min: 1, max: 3 }),
    minThreads: fc.integer({ min: 0, max: 1 }),
    idleTimeoutMs: fc.integer({ min: 0, max: 10 }),
    recycle: fc.record({ afterTasks: fc.integer({ min: 4, max: 20 }) }),
  },
  { requiredKeys: ['threads'] },
);

const step = fc.oneof(
  { weight: 3, arbitrary: fc.record({ set: fc.constantFrom(...(['setA', 'setB'] as const)), waits: fc.boolean() }) },
  {
    weight: 8,
    arbitrary: fc.record({
      fault: fc.constantFrom('none', 'none', 'none', 'none', 'throw', 'throw', 'exit'),
      rest: fc.array(fc.oneof(fc.integer(), fc.string(), fc.constant(undefined), fc.array(fc.nat())), { maxLength: 2 }),
    }),
  },
  { weight: 2, arbitrary: fc.constantFrom('kill', 'turn') },
);

test('under kills, no call finds a sticky state missing or out of date, and its arguments and error arrive whole', {
  timeout: process.env.SKUA_RUNS ? 0 : 600_000,
}, async () => {
  const holds = fc.asyncProperty(options, fc.array(step, { maxLength: 30, size: 'max' }), async (given, steps) => {
    const pool = createPool(new URL('fixtures/sticky-tasks.js', import.meta.url), {
      ...given,
      maxAttempts: 100,
      backoff: { initialMs: 0 },
      errorClasses: [Refused],
    });
    pool.on('workerExit', () => {});
    /** The latest version of each state whose broadcast has resolved. */
    const confirmed = { a: 0, b: 0 };

    async function set(task: keyof typeof STATES, version: number): Promise<void> {
      await pool.broadcast(task, version, { sticky: true });
      confirmed[STATES[task]] = Math.max(confirmed[STATES[task]], version);
    }

    async function read(key: string, fault: string, rest: unknown[]): Promise<void> {
      const least = { ...confirmed };
      const seen = await pool
        .with({ key })
        .read(fault, ...rest)
        .catch((error: unknown) => error);
      if (fault === 'throw') expect(seen).toBeInstanceOf(Refused);
      else expect(seen).toMatchObject({ key, isOwn: true });
      expect(seen.rest).toStrictEqual(rest);
      expect(seen.a).toBeGreaterThanOrEqual(least.a);
      expect(seen.b).toBeGreaterThanOrEqual(least.b);
    }

    try {
      const calls: Promise<unknown>[] = [];
      for (const [position, step] of steps.entries()) {
        if (step === 'kill') pool.killWorker();
        else if (step === 'turn') await sleep(5);
        else {
          const call = 'set' in step ? set(step.set, position + 1) : read(String(position), step.fault, step.rest);
          // It is awaited below. Until then, a failure must not count as unhandled.
          call.catch(() => {});
          calls.push(call);
          if ('set' in step && step.waits) await call;
        }
      }
      await Promise.all(calls);
      for (const seen of await pool.broadcast('read')) expect(seen).toMatchObject(confirmed);
    } finally {
      await pool.destroy();
    }
  });
  await fc.assert(holds, propertySettings(RUNS));
});
