/** Stores the last value that an attempt gave to `ctx.progress`, at a bounded rate. */
import { clearTimeout, setTimeout } from '../../platform/clock.js';
import type { Engine } from '../engine/engine.js';
import { MAX_NOTE_BYTES } from '../limits.js';
import { storeError, storeValue } from '../records.js';
import type { Fence } from '../store/contract.js';

const PAUSE_MS = 250;

export class ProgressWriter {
  readonly #engine: Pick<Engine, 'gateway' | 'report'>;
  readonly #fence: Fence;
  #latest: unknown;
  #isNews = false;
  #writing: Promise<unknown> | undefined;
  #pause: NodeJS.Timeout | undefined;
  #hasEnded = false;

  constructor(engine: Pick<Engine, 'gateway' | 'report'>, { id, token }: Fence) {
    this.#engine = engine;
    this.#fence = { id, token };
  }

  report(value: unknown): void {
    this.#latest = value;
    this.#isNews = true;
    if (!this.#writing) this.#write();
  }

  /** Writes no more, and gives the last value for the claim's final ack, which must not overtake an earlier write. */
  async end(): Promise<Uint8Array> {
    this.#hasEnded = true;
    clearTimeout(this.#pause);
    await this.#writing;
    return this.#bytes();
  }

  #write(): void {
    this.#writing = undefined;
    if (!this.#isNews || this.#hasEnded) return;
    this.#isNews = false;
    this.#writing = this.#engine.gateway
      .ack({ ...this.#fence, next: { to: 'hold' }, progress: this.#bytes() })
      .catch((error) => this.#engine.report(error))
      .then(() => {
        if (!this.#hasEnded) this.#pause = setTimeout(() => this.#write(), PAUSE_MS).unref();
      });
  }

  /** A value that cannot be stored is no reason to fail the job, so the error stands in for it. */
  #bytes(): Uint8Array {
    try {
      return storeValue('The progress', this.#latest, MAX_NOTE_BYTES);
    } catch (error) {
      return storeError(error);
    }
  }
}
