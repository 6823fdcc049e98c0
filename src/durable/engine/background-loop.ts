/** Runs background work one pass at a time: at once, when it is woken, and when the last pass asked for. */
import { type Engine, RETRY_PAUSE_MS } from './engine.js';

/** Timers stop while a machine sleeps and ignore a clock that is set, so a long wait is taken in pieces. */
const LONGEST_WAIT_MS = 60_000;

export class BackgroundLoop {
  readonly #engine: Engine;
  readonly #pass: () => Promise<number | undefined>;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;
  #wanted = false;
  #stopped = false;

  /** `pass` gives the wait until the next one, or nothing to wait for `wake`. If it throws, it is tried again. */
  constructor(engine: Engine, pass: () => Promise<number | undefined>) {
    this.#engine = engine;
    this.#pass = pass;
    this.wake();
  }

  wake(): void {
    if (this.#stopped) return;
    this.#wanted = true;
    this.#running ??= this.#run();
  }

  /** Resolves when the pass under way has ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#running;
  }

  async #run(): Promise<void> {
    clearTimeout(this.#timer);
    let waitMs: number | undefined;
    while (this.#wanted) {
      // Gathers the wakes of this turn of the event loop into one pass.
      await new Promise((resolve) => setImmediate(resolve));
      if (this.#stopped) return;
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
    if (waitMs === undefined || this.#stopped) return;
    this.#timer = setTimeout(() => this.wake(), Math.min(waitMs, LONGEST_WAIT_MS)).unref();
  }
}
