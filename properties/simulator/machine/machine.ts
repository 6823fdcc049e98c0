/**
 * A computer with a virtual clock, whose threads are coroutines. A seed decides which thread runs, for how many steps,
 * and which of its waiting events it takes next. Time passes with each step, and jumps when no thread can run.
 */
import { $call, $loop, $started, type Coroutine, processor } from './coroutines.js';

/** Events from one source keep their order. */
interface Event {
  source: unknown;
  run: () => void;
}

export interface Alarm {
  at: number;
  ring(): void;
}

/** Something that happens to a thread at one of its steps. */
interface Trap {
  step: number;
  spring(): void;
}

const NO_CONTEXT = new Map<object, unknown>();

/** A thread's event loop, and the stack of the turn that it is in. */
export class Thread {
  readonly name: string;
  events: Event[] = [];
  readonly microtasks: (() => void)[] = [];
  readonly ticks: (() => void)[] = [];
  /** Each looks whether a rejection has been handled, once there are no other jobs. */
  readonly rejections: (() => void)[] = [];
  /** The handles that keep its event loop alive. */
  readonly handles = new Set<object>();
  /** The stores of the async context that it is in. */
  context = NO_CONTEXT;
  traps: Trap[] = [];
  turn: Coroutine | undefined;
  isAlive = true;
  /** How many waits and stalls keep it from running. */
  holds = 0;
  stalls = 0;
  stalledMs = 0;
  /** The length of its finished turns. */
  busyMs = 0;
  steps = 0;
  turnStartedAt = 0;
  readonly turnEnds: number[] = [];
  stepsBeforeTurn = 0;
  lastClockReading = 0;

  constructor(name: string) {
    this.name = name;
  }

  addMicrotask(job: () => void): void {
    this.microtasks.push(job);
  }

  addTick(job: () => void): void {
    this.ticks.push(job);
  }

  addEvent(source: unknown, run: () => void): void {
    if (this.isAlive) this.events.push({ source, run });
  }

  /** Whether it is waiting in its event loop, with nothing to do. */
  isAtRest(): boolean {
    return this.turn === undefined && this.events.length === 0 && this.stalls === 0;
  }

  setTrap(afterSteps: number, spring: () => void): void {
    this.traps.push({ step: this.steps + afterSteps, spring });
  }
}

export interface Hardware {
  seed: number;
  cores: number;
  /** How long one step takes. */
  stepMs: number;
  /** The most steps that a thread makes before another may run. */
  slice: number;
}

/** What the checks want to hear from the machine. */
export interface Monitor {
  /** No thread can run, and the clock is about to jump by `ms`. */
  resting(ms: number): void;
  turnEnded(thread: Thread): void;
  uncaught(thread: Thread, error: unknown): void;
  runsForEver(): void;
}

/** `performance.now()` is well above 0 by the time a program has made a pool. */
const BOOT_MS = 1000;
const MOST_STEPS = 3_000_000;

/** The machine of the run that is under way. */
export let machine: Machine;

export class Machine {
  readonly hardware: Hardware;
  readonly main = new Thread('main');
  threads = [this.main];
  current = this.main;
  isHalted = false;
  private readonly monitor: Monitor;
  /** The soonest is last. */
  private readonly alarms: Alarm[] = [];
  private restedMs = BOOT_MS;
  private state: number;

  constructor(hardware: Hardware, monitor: Monitor) {
    this.hardware = hardware;
    this.monitor = monitor;
    this.state = hardware.seed;
    Object.assign(processor, { steps: 0, pins: 0, loops: 0, onEndlessLoop: () => monitor.runsForEver() });
    machine = this;
  }

  get time(): number {
    return this.restedMs + processor.steps * this.hardware.stepMs;
  }

  get elapsedMs(): number {
    return this.time - BOOT_MS;
  }

  /** A fraction from 0 up to 1: a Weyl sequence through MurmurHash3's finaliser. */
  random(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.random() * limit);
  }

  after(ms: number, ring: () => void): Alarm {
    const alarm = { at: this.time + ms, ring };
    if (ms !== Infinity) this.alarms.splice(this.alarms.findLastIndex(({ at }) => at > alarm.at) + 1, 0, alarm);
    return alarm;
  }

  cancelAlarm(alarm: Alarm | undefined): void {
    const index = this.alarms.indexOf(alarm as Alarm);
    if (index >= 0) this.alarms.splice(index, 1);
  }

  /** Keeps a thread from running, wherever it is, as a busy operating system would. */
  stall(thread: Thread, ms: number): void {
    thread.holds++;
    thread.stalls++;
    thread.stalledMs += ms;
    this.after(ms, () => {
      thread.holds--;
      thread.stalls--;
    });
  }

  /** Drops a thread's stack where it stands, so that no `finally` runs. */
  kill(thread: Thread): void {
    thread.isAlive = false;
    thread.events = [];
    this.threads = this.threads.filter((other) => other !== thread);
  }

  /** Runs until nothing is left to happen, and says whether that was within `limitMs`. */
  run(limitMs: number): boolean {
    const end = this.time + limitMs;
    while (!this.isHalted) {
      for (let next = this.alarms.at(-1); next && next.at <= this.time; next = this.alarms.at(-1))
        this.alarms.pop()?.ring();
      const ready = this.threads.filter(({ holds, turn, events }) => holds === 0 && (turn || events.length > 0));
      if (processor.steps > MOST_STEPS) return false;
      if (ready.length > 0) {
        this.resume(ready[this.below(ready.length)]);
        continue;
      }
      const next = this.alarms.at(-1);
      this.monitor.resting((next?.at ?? Infinity) - this.time);
      if (next === undefined || next.at > end) return next === undefined;
      // The small excess keeps rounding from leaving the clock just short of the alarm.
      if (!this.isHalted) this.restedMs += next.at - this.time + 1e-9;
    }
    return true;
  }

  private resume(thread: Thread): void {
    const before = processor.steps;
    let slice = 1 + this.below(this.hardware.slice);
    for (const { step } of thread.traps) slice = Math.min(slice, step - thread.steps);
    processor.switchAt = before + slice;
    this.current = thread;
    try {
      thread.turn ??= this.turnOf(thread);
      if (thread.turn.next().done) thread.turn = undefined;
    } catch (error) {
      thread.turn = undefined;
      this.monitor.uncaught(thread, error);
    }
    // A turn takes a step even if it touches nothing shared, so that time passes in any endless run.
    thread.steps += ++processor.steps - before;
    if (thread.turn === undefined) {
      thread.turnEnds.push(this.time);
      thread.busyMs += this.time - thread.turnStartedAt;
      this.monitor.turnEnded(thread);
    }
    for (const trap of thread.traps) {
      if (trap.step > thread.steps) continue;
      thread.traps = thread.traps.filter((other) => other !== trap);
      trap.spring();
    }
  }

  /** One event, and then microtasks and `nextTick` callbacks in Node's order until there are none. */
  private *turnOf(thread: Thread): Coroutine<void> {
    const { events, microtasks, ticks, rejections } = thread;
    const { source } = events[this.below(events.length)];
    const oldest = events.findIndex((event) => event.source === source);
    ticks.push(events.splice(oldest, 1)[0].run);
    thread.turnStartedAt = this.time;
    thread.stepsBeforeTurn = thread.steps;
    while (ticks.length > 0) {
      for (const queue of [ticks, microtasks]) {
        for (let job = queue.shift(); job !== undefined && thread.isAlive; job = queue.shift()) {
          $loop();
          thread.context = NO_CONTEXT;
          const result = $call(undefined, job);
          if ($started(result)) while (!result.next().done) yield;
        }
      }
      if (ticks.length === 0) ticks.push(...rejections.splice(0));
    }
  }
}
