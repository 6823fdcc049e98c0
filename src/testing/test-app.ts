/** Opens a durable app for a test: on a test pool, a store in memory, and a clock that the test moves. */
import { SkuaError } from '../api/errors.js';
import type { AnyTasks } from '../api/task-types.js';
import { App, type AppParts } from '../durable/api/app.js';
import { type DurableOptions, openAppParts } from '../durable/api/open.js';
import type { Engine } from '../durable/engine/engine.js';
import { DURATION, TIME, WINDOW } from '../durable/options.js';
import { throwawayStore } from '../durable/store/sqlite/throwaway.js';
import type { DurableApp, Workflows } from '../durable/types.js';
import type { Pool, PoolOptions } from '../index.js';
import { anything, type CheckTable, checkValue, readOptions, record } from '../options/checks.js';
import { setImmediate } from '../platform/clock.js';
import { TestClock } from './test-clock.js';
import { createTestPool } from './test-pool.js';

/** The options of `openTestApp`. */
export interface TestAppOptions<Tasks = AnyTasks, Flows = Workflows>
  extends Pick<DurableOptions<Tasks, Flows>, 'workflows' | 'dedupWindowMs'> {
  /** As for `createTestPool`. */
  tasks?: Tasks | Promise<Tasks>;
  poolOptions?: PoolOptions;
  /** Where the app's clock starts. Default: the real time. */
  now?: Date | number;
  /** Default `Infinity`, so that a result can still be read after a long `advance`. */
  retentionMs?: number;
}

/** What `openTestApp` gives. Closing it ends its pool too. */
export interface TestApp<Tasks = AnyTasks, Flows = Workflows> extends DurableApp<Tasks, Flows> {
  /** Moves the clock, stopping at each time when work falls due until that work is done. */
  advance(ms: number): Promise<void>;
  /** The time by the app's clock, in milliseconds since 1970. */
  now(): number;
}

const CHECKS: CheckTable = {
  tasks: anything,
  workflows: record,
  poolOptions: record,
  now: TIME,
  dedupWindowMs: WINDOW,
  retentionMs: WINDOW,
};

class AppOnTestClock extends App implements TestApp {
  readonly #engine: Engine;
  readonly #clock: TestClock;
  readonly #pool: Pick<Pool, 'destroy'>;
  #advancing: Promise<unknown> = Promise.resolve();
  /** For each `result` that is awaited, the function that rejects it. */
  readonly #awaited = new Set<() => void>();
  readonly #rejectAwaited = (): void => {
    for (const reject of this.#awaited) reject();
  };

  constructor(parts: AppParts, clock: TestClock, pool: Pick<Pool, 'destroy'>) {
    super(parts);
    this.#engine = parts.engine;
    this.#clock = clock;
    this.#pool = pool;
  }

  now(): number {
    return this.#clock.date();
  }

  async advance(ms: number): Promise<void> {
    checkValue('The argument of advance', ms, DURATION);
    const advanced = this.#advancing.then(async () => {
      const end = this.now() + Math.ceil(ms);
      do await this.#quiet();
      while (this.#clock.stepTowards(end));
    });
    this.#advancing = advanced.catch(() => {});
    return advanced;
  }

  /** A test may yet move the clock, so a wait is known to be hopeless only when the process has nothing left to do. */
  override result<Result>(id: string): Promise<Result> {
    const awaited = this.#awaited;
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        const message = `Nothing is left to end ${id}. result() does not move a test app's clock, so call advance(ms) first, or signal or resume what it waits for.`;
        reject(new SkuaError('SKUA_DEADLOCK', message));
      };
      if (awaited.size === 0) process.on('beforeExit', this.#rejectAwaited);
      awaited.add(giveUp);
      void super
        .result<Result>(id)
        .then(resolve, reject)
        .finally(() => {
          awaited.delete(giveUp);
          if (awaited.size === 0) process.off('beforeExit', this.#rejectAwaited);
        });
    });
  }

  /** A test that has ended has no use for its tasks' results, so by default it does not wait for them. */
  override async close(options: { timeoutMs?: number } = { timeoutMs: 0 }): Promise<void> {
    await super.close(options);
    await this.#pool.destroy();
  }

  /** Resolves when nothing runs, and nothing more will start until the clock moves or the test calls. */
  async #quiet(): Promise<void> {
    const { activity, gateway } = this.#engine;
    do {
      await Promise.all([activity.idle(), gateway.settle()]);
      // Listeners and the callers of `result` may submit more.
      await new Promise((resolve) => setImmediate(resolve));
      this.assertOpen();
    } while (!activity.isIdle || !gateway.isIdle);
  }
}

/** A durable app whose tasks run on the caller's thread, and whose clock stands still until `advance` moves it. */
export async function openTestApp<Tasks extends object = AnyTasks, Flows extends Workflows = Workflows>(
  options: TestAppOptions<Tasks, Flows>,
): Promise<TestApp<Tasks, Flows>> {
  const { tasks = {}, poolOptions, now = Date.now(), ...rest } = readOptions('openTestApp', options, CHECKS);
  const clock = new TestClock(Math.floor(Number(now)));
  const pool = createTestPool(tasks, poolOptions);
  const store = throwawayStore({ now: () => clock.date() });
  try {
    const parts = await openAppParts({ retentionMs: Number.POSITIVE_INFINITY, ...rest, pool, store }, clock);
    return new AppOnTestClock(parts, clock, pool) as unknown as TestApp<Tasks, Flows>;
  } catch (error) {
    await pool.destroy();
    throw error;
  }
}
