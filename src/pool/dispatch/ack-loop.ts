import { clearTimeout, now, SLICE_MS, setImmediate, setTimeout, soon } from '../../platform/clock.js';
import { ASLEEP, DOZING } from '../../protocol/sleep/doorbell.js';
import { PARKED } from '../../protocol/sleep/parking.js';
import { SpinPolicy } from '../../protocol/sleep/spin-policy.js';
import type { Coordinator } from '../coordinator.js';
import { patrolBatches } from '../parallel/patrol.js';

/** Acks taken from one worker before their callers' code gets to run. */
const DRAIN_LIMIT = 512;
/** This many calls with no turn of the pump between them make a burst. */
const BURST_CALLS = 4;
const SPIN_MS = 0.03;
/** With this much work ahead of every worker, acks are collected by the clock instead of each waking the main thread. */
const DOZE_BACKLOG_MS = 2;
const DOZE_MS = 1;
const PATROL_MS = 2;
/** The patrol slows down from the first of these to the second while nothing happens. */
const FIRST_SLEEP_MS = 4;
const LONGEST_SLEEP_MS = 128;

/**
 * The coordinator's loop. It collects acks in microtasks, so that a result reaches its caller with no turn of the event
 * loop, yields after every slice of time, and sleeps on the doorbell when there is nothing to collect. While it sleeps
 * its timer keeps the process alive; with nothing unsettled it does not run at all.
 */
export class Pump {
  /** A recent reading of the clock. */
  time = now();
  private readonly coordinator: Coordinator;
  private readonly spin = new SpinPolicy(SPIN_MS);
  private running = false;
  private callsSinceTurn = 0;
  private timer: NodeJS.Timeout | undefined;
  private waitPending = false;
  private yieldAt = 0;
  private patrolAt = 0;
  private sleepMs = FIRST_SLEEP_MS;
  /** When the pump began to wait for an ack, or 0. */
  private waitingSince = 0;

  constructor(coordinator: Coordinator) {
    this.coordinator = coordinator;
  }

  submitted(): void {
    if (++this.callsSinceTurn === BURST_CALLS) this.coordinator.doorbell.beginBurst();
    this.kick();
  }

  /** Called after anything that may have made work for the pump, or ended it. */
  kick(): void {
    if (this.running) return;
    this.wake();
    this.sleepMs = FIRST_SLEEP_MS;
    soon(this.step);
  }

  /** Lets go of a pending wait, which would otherwise hold the pool in memory for ever. */
  close(): void {
    Atomics.notify(this.coordinator.doorbell.words, 0);
    this.kick();
  }

  private wake(): void {
    this.running = true;
    if (this.timer === undefined) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.coordinator.doorbell.announceAwake();
  }

  private readonly step = (): void => this.turn(false);

  private readonly stepAfterReactions = (): void => this.turn(true);

  private readonly startSlice = (): void => {
    this.yieldAt = now() + SLICE_MS;
    this.turn(true);
  };

  private readonly onTimer = (): void => {
    this.sleepMs = Math.min(2 * this.sleepMs, LONGEST_SLEEP_MS);
    this.wake();
    this.startSlice();
  };

  private readonly onDoorbell = (): void => {
    this.waitPending = false;
    if (this.running) return;
    this.wake();
    this.startSlice();
  };

  /** `quiet`: no promise reactions are queued, so waiting here delays nobody. */
  private turn(quiet: boolean): void {
    if (this.callsSinceTurn >= BURST_CALLS) this.coordinator.doorbell.endBurst();
    this.callsSinceTurn = 0;
    this.time = now();
    if (this.time > this.yieldAt && !quiet && this.isNeeded()) {
      setImmediate(this.startSlice);
      return;
    }
    if (this.time > this.patrolAt) this.patrol();
    if (this.collect() || (quiet && this.spinForAck() && this.collect())) soon(this.step);
    else if (!this.isNeeded()) this.stop();
    else if (quiet) this.sleep();
    // A tick that is asked for inside a microtask runs once the microtask queue is empty.
    else process.nextTick(this.stepAfterReactions);
  }

  private isNeeded(): boolean {
    return this.keepsAlive() || this.coordinator.groups.some(({ watchdog }) => watchdog.fencedCount() > 0);
  }

  private keepsAlive(): boolean {
    return this.coordinator.unsettled > 0 || this.coordinator.lifecycle.isAwaited();
  }

  /** Says whether anything moved. */
  private collect(): boolean {
    const { groups, meter } = this.coordinator;
    let moved = false;
    for (const group of groups) {
      for (const { area } of group.crew.threads) if (group.slotTable.drain(area, DRAIN_LIMIT) > 0) moved = true;
      if (group.backlogged > 0 && group.refill()) moved = true;
      if (group.crew.canGrow) group.crew.grow();
    }
    if (meter.pressured) meter.relieve();
    if (this.coordinator.unsettled === 0) this.coordinator.lifecycle.check();
    if (moved && this.waitingSince !== 0) {
      this.spin.record(this.time - this.waitingSince);
      this.waitingSince = 0;
      this.sleepMs = FIRST_SLEEP_MS;
    }
    return moved;
  }

  private hasAcks(): boolean {
    for (const { crew, slotTable } of this.coordinator.groups) {
      for (const { area } of crew.threads) if (slotTable.unreadAcks(area) > 0) return true;
    }
    return false;
  }

  private spinForAck(): boolean {
    const { unsettled, settings } = this.coordinator;
    if (unsettled === 0 || this.waitingSince !== 0) return false;
    this.waitingSince = this.time;
    // With an item for every core, the main thread could spin only at a worker's expense.
    const until = this.time + (unsettled < settings.cores ? this.spin.allowanceMs() : 0);
    while (this.time < until) {
      for (let look = 0; look < 8; look++) if (this.hasAcks()) return true;
      this.time = now();
    }
    return false;
  }

  private canDoze(): boolean {
    if (this.sleepMs > FIRST_SLEEP_MS) return false;
    return this.coordinator.groups.every((group) => {
      const waiting = group.occupied() - group.capacity;
      if (waiting === -group.capacity) return true;
      const tasksAhead = waiting / group.capacity;
      return (
        tasksAhead >= 8 && group.crew.threads.every(({ gauges }) => tasksAhead * gauges.taskMs() > DOZE_BACKLOG_MS)
      );
    });
  }

  private sleep(): void {
    const { doorbell, lifecycle } = this.coordinator;
    const state = this.coordinator.unsettled > 0 && this.canDoze() ? DOZING : ASLEEP;
    doorbell.announce(state);
    const mayWait = state === DOZING || !this.hasAcks();
    const wait = mayWait && !this.waitPending ? Atomics.waitAsync(doorbell.words, 0, state) : undefined;
    if (!mayWait || wait?.async === false) {
      doorbell.announceAwake();
      soon(this.step);
      return;
    }
    if (wait?.async) {
      this.waitPending = true;
      wait.value.then(this.onDoorbell);
    }
    const longestMs = lifecycle.loops.size > 0 ? FIRST_SLEEP_MS : this.sleepMs;
    this.running = false;
    this.timer = setTimeout(this.onTimer, state === DOZING ? DOZE_MS : longestMs);
    if (!this.keepsAlive()) this.timer.unref();
  }

  private stop(): void {
    this.running = false;
    this.waitingSince = 0;
    for (const { relay } of this.coordinator.groups) relay.clear();
  }

  /** What no event announces: a wake-up that a worker's own timer has swallowed, and a chunk that has grown slow. */
  private patrol(): void {
    this.patrolAt = this.time + PATROL_MS;
    for (const group of this.coordinator.groups) {
      const { slotTable, offers, crew } = group;
      for (const thread of crew.threads) thread.attempts();
      const forking = offers.anyListed();
      const anyParked = slotTable.parking.count(PARKED) > 0;
      if (anyParked && this.waitingSince !== 0 && (forking || slotTable.hasSharedWork())) slotTable.parking.wakeAll();
      if (forking && !anyParked && crew.canGrow && crew.allLoaded()) crew.grow(1);
      if (this.coordinator.lifecycle.loops.size > 0) patrolBatches(group);
    }
  }
}
