/** Estimates the noise in a throughput from how much it varies over the time that it was measured for. */

const SLICES = 8;
/** Student's t for 95% confidence, by the number of slices. Fewer than three say nothing. */
const T_95 = [undefined, undefined, undefined, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365];

export class Slices {
  private readonly sliceMs: number;
  private readonly threads: number;
  private readonly rates: number[] = [];
  private startedAtMs = 0;
  private calls = 0;

  constructor(durationMs: number, threads: number) {
    this.sliceMs = durationMs / SLICES;
    this.threads = threads;
  }

  /** Counts a call that finished this long after the start. */
  count(elapsedMs: number): void {
    // Threads that run equal tasks finish together, so a slice holds whole rounds of them.
    if (++this.calls % this.threads !== 0 || elapsedMs - this.startedAtMs < this.sliceMs) return;
    if (this.rates.length < SLICES) this.rates.push(this.calls / (elapsedMs - this.startedAtMs));
    this.startedAtMs = elapsedMs;
    this.calls = 0;
  }

  /** Half the 95% confidence interval of the mean rate, as a share of it. */
  noise(): number | null {
    const { rates } = this;
    const t = T_95[rates.length];
    if (t === undefined) return null;
    const mean = rates.reduce((sum, rate) => sum + rate, 0) / rates.length;
    const variance = rates.reduce((sum, rate) => sum + (rate - mean) ** 2, 0) / (rates.length - 1);
    return (t * Math.sqrt(variance / rates.length)) / mean;
  }
}
