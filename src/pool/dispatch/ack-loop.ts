/**
 * The coordinator's loop. It collects acks in microtasks, so that a result reaches its caller with no turn of the event
 * loop, yields after every slice of time, and sleeps on the doorbell when there is nothing to collect. While it sleeps
 * its timer keeps the process alive; with nothing unsettled it does not run at all.
 */
import { clearTimeout, nextTick, now, SLICE_MS, setImmediate, setTimeout, soon } from '../../platform/clock.js';
import { waitAsync } from '../../platform/threads.js';
import { AsyncWait } from '../../protocol/sleep/async-wait.js';
import { ASLEEP, DOZING, type Doorbell } from '../../protocol/sleep/doorbell.js';
import { PARKED } from '../../protocol/sleep/parking.js';
import { SpinPolicy } from '../../protocol/sleep/spin-policy.js';
import { transition } from '../items/callbacks.js';
import type { ItemStates } from '../items/item-states.js';
import type { ForkRelay } from '../threads/fork-relay.js';
import type { GroupMemory } from '../threads/group-memory.js';
import type { Supervisor } from '../threads/supervisor.js';
import type { Dispatcher } from './dispatcher.js';
import type { Fences } from './fences.js';

/** Acks taken from one worker before their callers' code gets to run. */
const DRAIN_LIMIT = 512;
/** This many calls with no turn of the loop between them make a burst. */
const BURST_CALLS = 4;
const SPIN_MS = 0.03;
/** With this much work ahead of every worker, acks are collected by the clock instead of each waking the main thread. */
const DOZE_BACKLOG_MS = 2;
const DOZE_MS = 1;
const MAINTENANCE_MS = 2;
/** While nothing happens, sleeps grow from the first of these to the second. */
const FIRST_SLEEP_MS = 4;
const LONGEST_SLEEP_MS = 128;

/** What the loop tends in one group of workers. */
interface Served {
  shared: GroupMemory;
  supervisor: Supervisor;
  dispatcher: Dispatcher;
  fences: Fences;
  relay: ForkRelay;
}

/** What the parts above need of the loop. */
interface Listener {
  /** Called after each round of collecting. */
  collected(): void;
  /** Whether a caller waits for something other than an item, so that the process must not exit. */
  isAwaited(): boolean;
  /** Whether a parallel loop is running, which needs `maintainBatches` every few milliseconds. */
  hasBatches(): boolean;
  maintainBatches(): void;
}

interface Parts {
  groups: readonly Served[];
  items: ItemStates;
  doorbell: Doorbell;
  cores: number;
  listener: Listener;
}

export class AckLoop {
  private readonly groups: readonly Served[];
  private readonly items: ItemStates;
  private readonly doorbell: Doorbell;
  private readonly cores: number;
  private readonly listener: Listener;
  private readonly spin = new SpinPolicy(SPIN_MS);
  private running = false;
  private callsSinceTurn = 0;
  private timer: NodeJS.Timeout | undefined;
  private yieldAt = 0;
  private maintainAt = 0;
  private sleepMs = FIRST_SLEEP_MS;
  /** When the loop began to wait for an ack, or 0. */
  private waitingSince = 0;

  constructor({ groups, items, doorbell, cores, listener }: Parts) {
    this.groups = groups;
    this.items = items;
    this.doorbell = doorbell;
    this.cores = cores;
    this.listener = listener;
  }

  submitted(): void {
    if (++this.callsSinceTurn === BURST_CALLS) this.doorbell.beginBurst();
    this.wake();
  }

  /** Called after anything that may have made work for the loop, or ended it. */
  wake(): void {
    if (this.running) return;
    this.endSleep();
    this.sleepMs = FIRST_SLEEP_MS;
    soon(this.step);
  }

  /** Ends a pending wait, which would otherwise hold the pool in memory for ever. */
  close(): void {
    Atomics.notify(this.doorbell.words, 0);
    this.wake();
  }

  private endSleep(): void {
    this.running = true;
    if (this.timer === undefined) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.doorbell.announceAwake();
  }

  private readonly step = (): void => this.turn(false);

  private readonly stepAfterReactions = (): void => this.turn(true);

  private readonly startSlice = (): void => {
    this.yieldAt = now() + SLICE_MS;
    this.turn(true);
  };

  private readonly onTimer = (): void => {
    this.sleepMs = Math.min(2 * this.sleepMs, LONGEST_SLEEP_MS);
    this.endSleep();
    this.startSlice();
  };

  private readonly doorbellWait = new AsyncWait(waitAsync, () => {
    if (this.running) return;
    this.endSleep();
    this.startSlice();
  });

  /** `quiet`: no promise reactions are queued, so waiting here delays nobody. */
  private turn(quiet: boolean): void {
    if (this.callsSinceTurn >= BURST_CALLS) this.doorbell.endBurst();
    this.callsSinceTurn = 0;
    const time = now();
    this.items.time = time;
    if (time > this.yieldAt && !quiet && this.isNeeded()) {
      setImmediate(this.startSlice);
      return;
    }
    if (time > this.maintainAt) this.maintain();
    if (this.collect() || (quiet && this.spinForAck() && this.collect())) soon(this.step);
    else if (!this.isNeeded()) this.stop();
    else if (quiet) this.sleep();
    else nextTick(this.stepAfterReactions);
  }

  private isNeeded(): boolean {
    return this.keepsAlive() || this.groups.some(({ fences }) => fences.count() > 0);
  }

  private keepsAlive(): boolean {
    return this.items.unsettled > 0 || this.listener.isAwaited();
  }

  private readonly drain = (): boolean => {
    let moved = false;
    for (const { shared, supervisor, dispatcher } of this.groups) {
      for (const { area } of supervisor.threads) if (shared.slotTable.drain(area, DRAIN_LIMIT) > 0) moved = true;
      if (dispatcher.mayHaveBacklog && dispatcher.refill()) moved = true;
    }
    return moved;
  };

  /** Says whether anything moved. */
  private collect(): boolean {
    const moved = transition(this.drain);
    for (const { supervisor } of this.groups) if (supervisor.canGrow) supervisor.scale();
    this.listener.collected();
    if (moved && this.waitingSince !== 0) {
      this.spin.record(this.items.time - this.waitingSince);
      this.waitingSince = 0;
      this.sleepMs = FIRST_SLEEP_MS;
    }
    return moved;
  }

  private hasAcks(): boolean {
    for (const { supervisor, shared } of this.groups) {
      for (const { area } of supervisor.threads) if (shared.slotTable.unreadAcks(area) > 0) return true;
    }
    return false;
  }

  private spinForAck(): boolean {
    const { items } = this;
    if (items.unsettled === 0 || this.waitingSince !== 0) return false;
    this.waitingSince = items.time;
    // With an item for every core, the main thread could spin only at a worker's expense.
    const until = items.time + (items.unsettled < this.cores ? this.spin.allowanceMs() : 0);
    while (items.time < until) {
      for (let look = 0; look < 8; look++) if (this.hasAcks()) return true;
      items.time = now();
    }
    return false;
  }

  private canDoze(): boolean {
    if (this.sleepMs > FIRST_SLEEP_MS) return false;
    return this.groups.every(({ shared, supervisor }) => {
      const occupied = shared.occupied();
      if (occupied === 0) return true;
      const tasksAhead = occupied / shared.capacity - 1;
      return (
        tasksAhead >= 8 && supervisor.threads.every(({ gauges }) => tasksAhead * gauges.taskMs() > DOZE_BACKLOG_MS)
      );
    });
  }

  private sleep(): void {
    const state = this.items.unsettled > 0 && this.canDoze() ? DOZING : ASLEEP;
    if (!this.doorbell.trySleep(state, this.doorbellWait, () => this.hasAcks())) {
      soon(this.step);
      return;
    }
    const longestMs = this.listener.hasBatches() ? FIRST_SLEEP_MS : this.sleepMs;
    this.running = false;
    this.timer = setTimeout(this.onTimer, state === DOZING ? DOZE_MS : longestMs);
    if (!this.keepsAlive()) this.timer.unref();
  }

  private stop(): void {
    this.running = false;
    this.waitingSince = 0;
    for (const { relay } of this.groups) relay.clear();
  }

  /** Sees to what no event announces: a wake-up that a worker has swallowed or left half done, and a batch that is slow. */
  private maintain(): void {
    this.maintainAt = this.items.time + MAINTENANCE_MS;
    for (const { shared, supervisor } of this.groups) {
      const { slotTable, offers } = shared;
      for (const thread of supervisor.threads) thread.attempts();
      if (this.waitingSince !== 0) slotTable.parking.notifyWoken();
      const forking = offers.anyListed();
      const anyParked = slotTable.parking.count(PARKED) > 0;
      if (anyParked && this.waitingSince !== 0 && (forking || slotTable.hasSharedWork())) slotTable.parking.wakeAll();
      if (forking && !anyParked && supervisor.canGrow && supervisor.allLoaded()) supervisor.tryToStart();
    }
    if (this.listener.hasBatches()) this.listener.maintainBatches();
  }
}
