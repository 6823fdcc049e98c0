/** Shares each worker's statistics with the main thread: its steals, its busy time and the length of its tasks. */
import { BUSY_MS, type Memory, STOLEN, TASK_NANOS } from './layout.js';

/** No item's delivery rests on these figures, so the accesses are plain. */
export class Gauges {
  private readonly words: Int32Array;
  private readonly floats: Float64Array;
  private readonly base: number;
  private readonly busy: number;

  constructor(memory: Memory, area: number) {
    this.words = memory.words;
    this.floats = memory.floats;
    this.base = memory.layout.areas[area].base;
    this.busy = (this.base + BUSY_MS) >> 1;
  }

  /** Coordinator only, while the area has no thread. */
  reset(): void {
    this.words[this.base + STOLEN] = 0;
    this.words[this.base + TASK_NANOS] = 0;
    this.floats[this.busy] = 0;
  }

  countSteal(): void {
    this.words[this.base + STOLEN]++;
  }

  /** Wraps at 32 bits. */
  steals(): number {
    return this.words[this.base + STOLEN];
  }

  setTaskMs(ms: number): void {
    this.words[this.base + TASK_NANOS] = Math.min(ms, 1000) * 1e6;
  }

  /** How long recent tasks took, up to a second. */
  taskMs(): number {
    return this.words[this.base + TASK_NANOS] / 1e6;
  }

  /** While the worker is busy the total is kept less the time at which it began, which makes it negative. */
  becomeBusy(now: number): void {
    this.floats[this.busy] -= now;
  }

  becomeIdle(now: number): void {
    this.floats[this.busy] += now;
  }

  busyMs(now: number): number {
    const total = this.floats[this.busy];
    return total < 0 ? total + now : total;
  }
}
