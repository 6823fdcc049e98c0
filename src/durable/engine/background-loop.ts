/** Runs background work one pass at a time: at once, when it is woken, and when the last pass asked for. */
import { setImmediate } from '../../platform/clock.js';
import { type Engine, RETRY_PAUSE_MS } from './engine.js';
import { inOwnContext } from './own-context.js';

type Surroundings = Pick<Engine, 'clock' | 'activity' | 'report'>;

export class BackgroundLoop {
  readonly #engine: Surroundings;
  readonly #pass: () => Promise<number | undefined>;
  #cancelTimer: (() => void) | undefined;
  #running: Promise<void> | undefined;
  #wanted = false;
  #stopped = false;

  /**
   * `pass` gives the wait until the next one, or nothing to wait for `wake`. If it throws, it is tried again. It does not
   * run in the async context of whoever woke it.
   */
  constructor(engine: Surroundings, pass: () => Promise<number | undefined>) {
    this.#engine = engine;
    this.#pass = pass;
    this.wake();
  }

  wake(): void {
    if (this.#stopped) return;
    this.#wanted = true;
    this.#running ??= inOwnContext(() => this.#run());
  }

  /** Resolves when the pass under way has ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#cancelTimer?.();
    await this.#running;
  }

  async #run(): Promise<void> {
    const { clock, activity } = this.#engine;
    this.#cancelTimer?.();
    activity.begin();
    let waitMs: number | undefined;
    while (this.#wanted) {
      // Gathers the wakes of this turn of the event loop into one pass.
      await new Promise((resolve) => setImmediate(resolve));
      if (this.#stopped) break;
      this.#wanted = false;
      try {
        waitMs = await this.#pass();
        if (waitMs !== undefined && waitMs <= 0) this.#wanted = true;
      } catch (error) {
        this.#engine.report(error);
        waitMs = RETRY_PAUSE_MS;
        break;
      }
    }
    this.#running = undefined;
    this.#cancelTimer = waitMs === undefined || this.#stopped ? undefined : clock.after(waitMs, () => this.wake());
    activity.end();
  }
}
