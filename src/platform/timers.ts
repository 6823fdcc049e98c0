/** Keeps any number of a pool's timers on one of Node's. */
import { clearTimeout, now, SLICE_MS, setTimeout } from './clock.js';

/** The longest wait that `setTimeout` can hold. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export interface Timer {
  readonly at: number;
  readonly serial: number;
  readonly fire: () => void;
  /** Its place in the heap, or -1. */
  index: number;
}

function precedes(a: Timer, b: Timer): boolean {
  return a.at < b.at || (a.at === b.at && a.serial < b.serial);
}

/**
 * All of a pool's timers, on one of Node's. They are never early, may be any length, fire a slice at a time, and do not
 * keep the process alive.
 */
export class Timers {
  private heap: Timer[] = [];
  private serial = 0;
  private timeout: NodeJS.Timeout | undefined;
  private armedFor = Infinity;

  /** `undefined` if the wait is endless. */
  after(ms: number, fire: () => void): Timer | undefined {
    if (ms === Infinity) return undefined;
    const timer = { at: now() + ms, serial: this.serial++, fire, index: this.heap.length };
    this.heap.push(timer);
    this.sift(timer);
    if (timer.at < this.armedFor) this.arm();
    return timer;
  }

  cancel(timer: Timer | undefined): void {
    if (timer === undefined || timer.index < 0) return;
    const last = this.heap.pop() as Timer;
    if (last !== timer) {
      last.index = timer.index;
      this.sift(last);
    }
    timer.index = -1;
  }

  clear(): void {
    for (const timer of this.heap) timer.index = -1;
    this.heap = [];
    this.arm();
  }

  private arm(): void {
    clearTimeout(this.timeout);
    this.armedFor = this.heap[0]?.at ?? Infinity;
    if (this.armedFor === Infinity) return;
    const waitMs = Math.min(Math.max(1, Math.ceil(this.armedFor - now())), LONGEST_TIMEOUT_MS);
    this.timeout = setTimeout(this.fireDue, waitMs).unref();
  }

  private readonly fireDue = (): void => {
    const time = now();
    this.armedFor = -Infinity;
    try {
      for (let timer = this.heap[0]; timer?.at <= time && now() < time + SLICE_MS; timer = this.heap[0]) {
        this.cancel(timer);
        timer.fire();
      }
    } finally {
      this.arm();
    }
  };

  /** Moves a timer from its `index` to where it belongs. */
  private sift(timer: Timer): void {
    const { heap } = this;
    let { index } = timer;
    const take = (from: number): void => {
      heap[index] = heap[from];
      heap[index].index = index;
      index = from;
    };
    while (index > 0 && precedes(timer, heap[(index - 1) >> 1])) take((index - 1) >> 1);
    for (let child = 2 * index + 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1], heap[child])) child++;
      if (!precedes(heap[child], timer)) break;
      take(child);
    }
    heap[index] = timer;
    timer.index = index;
  }
}
