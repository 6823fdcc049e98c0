/** Stands in for `src/platform/clock.ts`: the machine's clock, timers and chance. */
import { simulatedAtomics } from '../machine/atomics.js';
import { processor } from '../machine/coroutines.js';
import { type Alarm, machine } from '../machine/machine.js';

export * from '../../../src/platform/clock.js';

class Timeout {
  private readonly thread = machine.current;
  private readonly alarm: Alarm;
  private isCleared = false;

  constructor(callback: () => void, ms: number, source: string) {
    this.thread.handles.add(this);
    this.alarm = machine.after(ms, () => this.thread.addEvent(source, () => this.fire(callback)));
  }

  private fire(callback: () => void): void {
    if (this.isCleared) return;
    this.clear();
    callback();
  }

  ref(): this {
    if (!this.isCleared) this.thread.handles.add(this);
    return this;
  }

  unref(): this {
    this.thread.handles.delete(this);
    return this;
  }

  clear(): void {
    this.isCleared = true;
    this.unref();
    machine.cancelAlarm(this.alarm);
  }
}

/** Node counts whole milliseconds, so a timer may fire up to one of them early. */
export function setTimeout(callback: () => void, ms = 1): Timeout {
  return new Timeout(callback, Math.max(1, Math.trunc(ms)) - (machine.time % 1), 'timers');
}

export function setImmediate(callback: () => void): Timeout {
  return new Timeout(callback, 0, 'immediates');
}

export function clearTimeout(timeout: Timeout | undefined): void {
  timeout?.clear();
}

/** A thread may lose the processor just before it reads the clock, and again at its next access. */
export function now(): number {
  simulatedAtomics.pause();
  // A loop that waits for the clock must end even where the thread cannot be suspended.
  processor.steps++;
  machine.current.lastClockReading = machine.time;
  return machine.time;
}

export function nextTick(callback: () => void): void {
  machine.current.addTick(callback);
}

export function queueMicrotask(callback: () => void): void {
  machine.current.addMicrotask(callback);
}

export function random(): number {
  return machine.random();
}
