/** Keeps the recent history of a pool or an app for the dashboard's charts. */
import { clearTimeout, now, setTimeout } from '../../platform/clock.js';
import { EXTENSION } from '../../pool/extension.js';
import { Histogram } from '../metrics/histogram.js';
import { Reader, type Reading } from '../metrics/reader.js';
import { watchTimings } from '../metrics/timings.js';
import { Ring } from '../ring.js';
import type { Parts } from '../source.js';
import { Health } from './health.js';
import type { Overview, Sample, Warning } from './wire.js';

const SAMPLE_EVERY_MS = 1000;
const SAMPLES_KEPT = 600;
/** From a microsecond to over an hour, in steps of 19%. */
const FINE_BOUNDS = Array.from({ length: 129 }, (_, step) => 1e-6 * 2 ** (step / 4));

const newTimes = () => ({ wait: new Histogram(FINE_BOUNDS), run: new Histogram(FINE_BOUNDS) });

function quantileMs(histogram: Histogram, share: number): number | null {
  const seconds = histogram.quantile(share);
  return seconds === undefined ? null : seconds * 1000;
}

/** Samples a source every second, whether a page is open or not, so that the charts have a past. */
export class Monitor {
  readonly health: Health;
  readonly #parts: Parts;
  readonly #reader: Reader;
  readonly #samples = new Ring<Sample>(SAMPLES_KEPT);
  readonly #startedAt = Date.now();
  readonly #stopTimings: () => void;
  #times = newTimes();
  #last: { at: number; stats: Reading['stats']; busyMs: Reading['busyMs'] } | undefined;
  #workerLoad: Overview['workerLoad'] = {};
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#reader = new Reader(parts);
    this.health = new Health(parts.store, this.#staleAfterMs());
    this.#stopTimings = watchTimings({ pool: parts.pool }, (timing, _name, seconds, weight) =>
      this.#times[timing as 'wait' | 'run'].add(seconds, weight),
    );
    void this.#tick();
  }

  async overview(after: number): Promise<Omit<Overview, 'title'>> {
    const { pool, store, utilization } = await this.#reader.read();
    return {
      startedAt: this.#startedAt,
      pool,
      store,
      utilization,
      workerLoad: this.#workerLoad,
      staleAfterMs: this.#staleAfterMs(),
      samples: this.#samples.toArray().filter(({ seq }) => seq > after),
    };
  }

  async warnings(): Promise<Warning[]> {
    const { pool, store } = await this.#reader.read();
    return this.health.warnings(pool, store, this.#samples.toArray());
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
    this.#stopTimings();
  }

  #staleAfterMs(): Record<string, number> {
    return this.#parts.pool?.[EXTENSION].settings.staleAfterMs ?? {};
  }

  async #tick(): Promise<void> {
    // A source that cannot be read leaves a gap in the charts; the page's own request gets the error.
    const reading = await this.#reader.read().catch(() => undefined);
    if (reading) this.#sample(reading);
    if (!this.#stopped) this.#timer = setTimeout(() => this.#tick(), SAMPLE_EVERY_MS).unref();
  }

  #sample({ stats, store, busyMs }: Reading): void {
    const at = now();
    const last = this.#last;
    const perSecond = (counter: 'completed' | 'failed'): number | null =>
      last ? (Math.max(0, stats[counter] - last.stats[counter]) * 1000) / (at - last.at) : null;
    const { wait, run } = this.#times;
    this.#samples.add({
      seq: this.#samples.added + 1,
      at: Date.now(),
      queued: stats.queued - (store?.delayed ?? 0),
      running: stats.running,
      completedPerSecond: perSecond('completed'),
      failedPerSecond: perSecond('failed'),
      waitP99Ms: quantileMs(wait, 0.99),
      runP50Ms: quantileMs(run, 0.5),
      runP99Ms: quantileMs(run, 0.99),
    });
    if (last) {
      const load = (workerId: number, ms: number): number =>
        Math.min(1, (ms - (last.busyMs.get(workerId) ?? 0)) / (at - last.at));
      this.#workerLoad = Object.fromEntries([...busyMs].map(([workerId, ms]) => [workerId, load(workerId, ms)]));
    }
    this.#times = newTimes();
    this.#last = { at, stats, busyMs: new Map(busyMs) };
  }
}
