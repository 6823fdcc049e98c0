import { setTimeout as sleep } from 'node:timers/promises';
import type { AnyTasks, Pool } from 'skua';
import { Bench, type Statistics } from 'tinybench';
import type { Driver, Setup } from '../contenders/driver.js';
import type { Contender } from '../contenders/index.js';
import type { Plan } from '../plan.js';
import { warmUp } from './warm-up.js';

/** Some pools do not always finish closing. */
const CLOSE_MS = 1000;

export interface Timed<Result> {
  /** The only part that is timed. */
  work(): PromiseLike<Result> | Result;
  /** Throws if the result is wrong. */
  check(result: Result): void;
  /** The round's length, in the plan's windows. Default 1. */
  windows?: number;
}

/** What a case has to hand inside a contender's process. */
export class Session {
  readonly contender: Contender;
  readonly plan: Plan;
  #running: { key: string; driver: Driver } | undefined;
  #caseName = '';
  #kept: unknown;
  #isWarm = false;
  #poolIsNew = false;

  constructor(contender: Contender, plan: Plan) {
    this.contender = contender;
    this.plan = plan;
  }

  /** Called before each round. */
  enter(caseName: string): void {
    if (caseName === this.#caseName) return;
    this.#caseName = caseName;
    this.#kept = undefined;
    this.#isWarm = false;
  }

  /** Makes a value once for all rounds of the current case. */
  keep<Value>(make: () => Value): Value {
    this.#kept ??= make();
    return this.#kept as Value;
  }

  /** The contender's pool. It stays up until a different one is asked for. */
  async driver(wanted: Partial<Setup> = {}): Promise<Driver> {
    const settings = { ...this.contender.settings, ...this.plan.settings, ...wanted.settings };
    const setup = { threads: this.plan.threads, otherBuild: this.plan.otherBuild, ...wanted, settings };
    const key = JSON.stringify(setup);
    if (this.#running?.key !== key) {
      await this.close();
      this.#running = { key, driver: await this.contender.start(setup) };
      this.#poolIsNew = true;
      this.#isWarm = false;
    }
    return this.#running.driver;
  }

  /** skua's own pool, started, for what the other contenders have no call for. */
  async skua<Tasks = AnyTasks>(wanted: Partial<Setup> = {}): Promise<Pool<Tasks>> {
    const { skua } = await this.driver(wanted);
    if (!skua) throw new Error(`${this.contender.name} cannot run this case`);
    await skua.started();
    return skua as unknown as Pool<Tasks>;
  }

  /** Repeats `work` untimed if the pool or the case is new. */
  async warmUp(work: () => PromiseLike<unknown>): Promise<void> {
    if (this.#isWarm) return;
    this.#isWarm = true;
    // The first call may wait for threads to start, which warms nothing.
    const poolIsNew = this.#poolIsNew;
    this.#poolIsNew = false;
    if (poolIsNew) await work();
    await warmUp(work, this.plan, poolIsNew);
  }

  /** Repeats `work` for one round, checks every result, and returns the statistics of its times in milliseconds. */
  async time<Result>({ work, check, windows = 1 }: Timed<Result>): Promise<Statistics> {
    await this.warmUp(async () => check(await work()));
    let result: Result;
    const bench = new Bench({ time: this.plan.windowMs * windows, iterations: 1, warmup: false, throws: true });
    const timed = async (): Promise<void> => {
      result = await work();
    };
    const [task] = await bench.add(this.#caseName, timed, { async: true, afterEach: () => check(result) }).run();
    if (task.result.state !== 'completed') throw new Error(`the measurement ended as ${task.result.state}`);
    return task.result.latency;
  }

  /** Items a second, where `work` handles `count` of them. It is from the mean, so that pauses to collect garbage count. */
  async rate<Result>(count: number, timed: Timed<Result>): Promise<number> {
    return (count * 1000) / (await this.time(timed)).mean;
  }

  async close(): Promise<void> {
    if (this.#running) await Promise.race([this.#running.driver.close(), sleep(CLOSE_MS)]);
    this.#running = undefined;
  }
}
