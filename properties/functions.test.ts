import { AsyncLocalStorage } from 'node:async_hooks';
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

const wrappers = fc.array(fc.constantFrom('sync', 'async'), { minLength: 1, maxLength: 2 });
const place = fc.nat({ max: 11 });

const call = fc.record({
  task: fc.constantFrom('syncGenerator', 'asyncGenerator', 'plain'),
  length: fc.integer({ min: 0, max: 12 }),
  /** Every second value is this large: it fits in the pipe, or goes by port, or soon holds its generator back. */
  padding: fc.constantFrom(0, 20_000, 100_000),
  /** How the task asks the host before each value. */
  host: fc.constantFrom(undefined, 'host', 'hostSync'),
  /** The value before which each of the first attempts exits. */
  exits: fc.oneof(fc.constant([]), fc.array(place, { maxLength: 2 })),
  /** A worker is killed once, when the reader gets this value or the host is asked for it. */
  kill: fc.option(fc.record({ by: fc.constantFrom('reader', 'host'), index: place }), { freq: 2 }),
});

test('under kills, each yielded value and host’s answer arrives once and in order, from inside the attempt’s wrappers', {
  timeout: process.env.SKUA_RUNS ? 0 : 600_000,
}, async () => {
  const calls = fc.array(call, { minLength: 1, maxLength: 6, size: 'max' });
  const holds = fc.asyncProperty(options, wrappers, calls, async (given, wrappers, plans) => {
    /** The position of the call that is being made. */
    const callers = new AsyncLocalStorage<number>();
    const killers = new Set<number>();

    function killIfPlanned(position: number, by: string, index: number): void {
      const { kill } = plans[position];
      if (kill?.by !== by || kill.index !== index || killers.has(position)) return;
      killers.add(position);
      pool.killWorker();
    }

    function whoAsks(index: number) {
      const answer = [callers.getStore(), index];
      killIfPlanned(callers.getStore(), 'host', index);
      return index % 3 === 2 ? sleep(1, answer) : answer;
    }

    const pool = createPool(new URL('fixtures/wrapped-tasks.js', import.meta.url), {
      ...given,
      maxAttempts: 100,
      backoff: { initialMs: 0 },
      workerData: { wrappers },
      context: { capture: () => callers.getStore() },
      host: { whoAsks },
    });
    pool.on('workerExit', () => {});

    async function read(position: number): Promise<void> {
      const plan = plans[position];
      const values = plan.task === 'plain' ? await pool.run('plain', plan) : pool.iterate(plan.task, plan);
      const seen: unknown[] = [];
      for await (const value of values) {
        killIfPlanned(position, 'reader', seen.length);
        seen.push({ ...value, padding: value.padding.length });
      }
      expect(seen).toEqual(
        Array.from({ length: plan.length }, (_, index) => ({
          index,
          answer: plan.host && [position, index],
          context: position,
          inside: wrappers.map((_, depth) => [depth, position, true]),
          padding: index % 2 === 0 ? 0 : plan.padding,
        })),
      );
    }

    try {
      await Promise.all(plans.map((_, position) => callers.run(position, read, position)));
    } finally {
      await pool.destroy();
    }
  });
  await fc.assert(holds, propertySettings(RUNS));
});
