/** Chooses which of a pool's items are timed, so that histograms cost a busy pool little. */
import { clearTimeout, setTimeout } from '../../platform/clock.js';
import type { AttemptReport, Observer } from '../../pool/extension.js';

const WINDOW_MS = 1000;
/** About how many items of one task are timed in a window, at a steady rate above this. */
export const SAMPLES_PER_WINDOW = 1000;

/** Cuts one task's items into blocks of `stride`, and picks one item of each block, at a random place, to be timed. */
class TaskSampler {
  readonly task: string;
  stride = 1;
  /** Items to let by before the next timed one. */
  skip = 0;
  /** Items that the current block has after its timed one. */
  private rest = 0;
  private samples = 0;
  private items = 0;

  constructor(task: string) {
    this.task = task;
  }

  /** Returns the timed item's weight, and chooses the next. */
  take(): number {
    const weight = this.stride;
    this.items += weight;
    if (++this.samples % SAMPLES_PER_WINDOW === 0 && this.samples > SAMPLES_PER_WINDOW) this.stride *= 2;
    this.openBlock(this.rest);
    return weight;
  }

  /** Fits the stride to the rate of the window that has ended. */
  endWindow(): void {
    this.stride = Math.max(1, Math.floor(this.items / SAMPLES_PER_WINDOW));
    this.samples = this.items = 0;
    this.openBlock(0);
  }

  private openBlock(after: number): void {
    // A fixed place would see one phase only of a workload that repeats.
    const place = Math.floor(Math.random() * this.stride);
    this.skip = after + place;
    this.rest = this.stride - 1 - place;
  }
}

/** Receives an attempt that stands for `weight` of its kind. */
export type OnSample = (report: AttemptReport, weight: number) => void;

/**
 * Times every item of a slow task and a sample of a fast one, because timing an item costs several times what running
 * an empty one does. An item is timed with a chance of one in its weight, so weighted sums have no bias.
 */
export class Sampler implements Observer {
  private readonly onSample: OnSample;
  private readonly byTask = new Map<string, TaskSampler>();
  private last = new TaskSampler('');
  private timer: NodeJS.Timeout | undefined;

  constructor(onSample: OnSample) {
    this.onSample = onSample;
    this.byTask.set(this.last.task, this.last);
  }

  submitted(task: string): number | undefined {
    const sampler = this.last.task === task ? this.last : this.switchTo(task);
    if (sampler.skip-- > 0) return undefined;
    this.timer ??= setTimeout(() => this.endWindow(), WINDOW_MS).unref();
    return sampler.take();
  }

  attempted(report: AttemptReport): void {
    this.onSample(report, report.token as number);
  }

  /** Starts the next window. The timer calls this, and runs only while there is traffic. */
  endWindow(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const sampler of this.byTask.values()) {
      sampler.endWindow();
      if (sampler.stride > 1) this.timer ??= setTimeout(() => this.endWindow(), WINDOW_MS).unref();
    }
  }

  private switchTo(task: string): TaskSampler {
    this.last = this.byTask.get(task) ?? new TaskSampler(task);
    this.byTask.set(task, this.last);
    return this.last;
  }
}

/** How long an attempt waited between being due and being started. */
export function waitMs({ queuedAt, startedAt }: AttemptReport): number {
  return Math.max(0, startedAt - queuedAt);
}

/** A chunk of a parallel loop is timed as a whole, so each of its elements gets the mean. */
export function runMs({ startedAt, endedAt, elements }: AttemptReport): number {
  return Math.max(0, endedAt - startedAt) / Math.max(1, elements);
}
