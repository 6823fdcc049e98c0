import type { Boot } from '../codec/port-messages.js';
import { now, SLICE_MS, setImmediate, setTimeout } from '../platform/clock.js';
import { ALONE, WATCHED } from '../protocol/memory/slot.js';
import { NOTHING } from '../protocol/queue/claimant.js';
import { PARKED, RUNNING, SEARCHING, WAITING } from '../protocol/sleep/parking.js';
import { SpinPolicy } from '../protocol/sleep/spin-policy.js';
import { Attempts } from './attempts.js';
import type { Context } from './context.js';
import { Departure } from './departure.js';
import { Host, type Loop } from './host.js';
import type { Mailbox } from './mailbox.js';
import type { Tasks } from './tasks.js';

/** Long enough for a sleeping main thread to wake and answer. */
const SPIN_MS = 0.15;
const NAP_MS = 0.2;
/** A worker that runs out of work after no more than this was hardly worth waking. */
const FEW_ITEMS = 8;
/** A worker reserves, and runs between two readings of the clock, about this much work. */
const BATCH_MS = 0.05;
const MAX_BATCH = 64;
const PULSE_MS = 5;
const FIRST_HOLD_OFF_MS = 50;

/** A worker's loop: claim, run, and when there is nothing, steal a forked child, spin or park. */
export class Runner implements Loop {
  private readonly host: Host;
  private readonly attempts: Attempts;
  private readonly departure: Departure;
  private readonly spin = new SpinPolicy(SPIN_MS);
  private readonly freeCells: number[];
  private readonly cellCount: number;

  private yieldAt = 0;
  private yielded = false;
  private waitPending = false;
  private polling = false;
  /** Whether the park word says anything but `RUNNING`. */
  private announced = true;
  /** When the worker ran out of work, or 0 while it has some. */
  private idleSince = now();
  private startedSinceIdle = 0;

  private lapStartedAt = 0;
  private lapLength = 1;
  private lapDone = 0;

  private alone = false;
  private signalsSeen: number;
  private pulsing = false;
  private holdOffUntil = 0;
  private holdOffMs = 0;

  constructor(boot: Boot, mailbox: Mailbox, tasks: Tasks) {
    this.host = new Host(boot, mailbox, tasks, this);
    this.attempts = new Attempts(this.host, (context) => this.free(context));
    this.departure = new Departure(this.host);
    this.cellCount = boot.layout.dimensions.cells;
    this.host.claimant.ownLaneFirst = boot.steered && this.cellCount === 1;
    this.freeCells = Array.from({ length: this.cellCount }, (_, cell) => cell);
    this.signalsSeen = this.host.claimant.cells.signalCount();
    mailbox.onMessage((message) => {
      this.attempts.receive(message);
      if (!this.polling) this.resume();
    });
  }

  resume(): void {
    const { claimant, forks } = this.host;
    while (!this.yielded && !claimant.doomed) {
      if (forks.broken !== undefined) {
        this.attempts.failTrees(forks.broken.error);
        this.departure.leaveAtOnce();
      }
      if (this.lapDone >= this.lapLength && !this.endLap()) return;
      const busy = this.freeCells.length < this.cellCount;
      const mayClaim = (!busy || this.mayClaimWhileBusy()) && !this.departure.isDue() && forks.guests.size === 0;
      const hint = mayClaim ? claimant.claim(this.freeCells[this.freeCells.length - 1], busy) : NOTHING;
      if (hint !== NOTHING) this.start(hint);
      else if (!this.findOtherWork(mayClaim, busy)) return;
    }
  }

  stopSearching(): void {
    if (!this.announced) return;
    this.announced = false;
    this.host.claimant.stopSearching(false);
  }

  private start(hint: number): void {
    this.announced = false;
    if (this.idleSince !== 0) this.becomeBusy();
    this.alone = (hint & ALONE) !== 0;
    this.lapDone++;
    this.startedSinceIdle++;
    this.departure.countTask();
    const inFlight = this.attempts.start(hint, this.freeCells.pop() as number);
    if (inFlight && this.cellCount > 1 && (hint & WATCHED) !== 0 && !this.pulsing) this.pulse();
  }

  private free(context: Context): void {
    this.freeCells.push(context.cell);
    this.alone = false;
  }

  private mayClaimWhileBusy(): boolean {
    return this.freeCells.length > 0 && !this.alone && !this.isSignalled() && !this.holdsOff();
  }

  /** Whatever a worker starts beside a signalled attempt may be terminated with it. */
  private isSignalled(): boolean {
    const signals = this.host.claimant.cells.signalCount();
    if (signals === this.signalsSeen) return false;
    for (const context of this.attempts.inFlight.values()) if (context.aborted) return true;
    this.signalsSeen = signals;
    return false;
  }

  /**
   * A suspect needs a worker with nothing in flight, which a busy pool never has unless its workers stop claiming.
   * They stop and go on in ever longer turns, so that neither the suspect nor the rest wait for ever.
   */
  private holdsOff(): boolean {
    const { claimant } = this.host;
    if (!claimant.suspectWaits) return false;
    const time = now();
    if (time < this.holdOffUntil) return true;
    claimant.suspectWaits = false;
    if (time < this.holdOffUntil + this.holdOffMs) return false;
    this.holdOffMs = time < this.holdOffUntil + 4 * this.holdOffMs ? 2 * this.holdOffMs : FIRST_HOLD_OFF_MS;
    this.holdOffUntil = time + this.holdOffMs;
    claimant.suspectWaits = true;
    setTimeout(() => this.resume(), this.holdOffMs + 1).unref();
    return true;
  }

  /** Lets the coordinator tell an attempt that is slow from one that a neighbour keeps from running. */
  private pulse(): void {
    this.host.claimant.cells.pulse(now());
    this.pulsing = this.attempts.inFlight.size > 0;
    if (this.pulsing) setTimeout(() => this.pulse(), PULSE_MS).unref();
  }

  private becomeBusy(): void {
    const time = now();
    this.spin.record(time - this.idleSince);
    this.host.gauges.becomeBusy(time);
    this.idleSince = 0;
    this.startedSinceIdle = 0;
    this.lapStartedAt = time;
  }

  /** Sizes batches by the tasks since the last reading of the clock. */
  private measureLap(time: number): void {
    if (this.lapDone === 0) return;
    const taskMs = (time - this.lapStartedAt) / this.lapDone;
    const fitting = Math.max(1, Math.min(MAX_BATCH, Math.floor(BATCH_MS / taskMs)));
    this.host.claimant.batchLimit = fitting;
    this.host.gauges.setTaskMs(taskMs);
    this.lapLength = Math.min(fitting, 2 * this.lapLength);
    this.lapStartedAt = time;
    this.lapDone = 0;
    if (this.departure.checkHeap()) this.lapLength = 1;
  }

  /** False if the worker has yielded to its event loop. */
  private endLap(): boolean {
    const time = now();
    this.measureLap(time);
    return time < this.yieldAt || this.yield();
  }

  private yield(): false {
    this.stopSearching();
    this.yielded = true;
    setImmediate(this.afterYield);
    return false;
  }

  private readonly afterYield = (): void => {
    this.yielded = false;
    this.yieldAt = now() + SLICE_MS;
    this.resume();
  };

  private readonly afterWait = (): void => {
    this.waitPending = false;
    this.yieldAt = now() + SLICE_MS;
    this.resume();
  };

  /** With nothing claimed. True if it is worth looking again at once; otherwise something else will call `resume`. */
  private findOtherWork(mayClaim: boolean, busy: boolean): boolean {
    const { forks, doorbell } = this.host;
    if (this.attempts.fetching > 0 && this.pollForInput()) return true;
    const forking = forks.isActive();
    if (!busy && !forking && this.departure.isDue()) {
      this.stopSearching();
      this.departure.leave();
      return false;
    }
    if (forking && forks.awaits.takeOver()) return false;
    if (!mayClaim && !forking) {
      this.stopSearching();
      return false;
    }
    if (forks.guests.steal(busy)) {
      if (this.idleSince !== 0) this.becomeBusy();
      forks.guests.runStolen();
      this.lapDone = this.lapLength;
      return true;
    }
    if (!busy && !forking) {
      doorbell.ringIfDozing();
      if (this.idleSince === 0 && !this.becomeIdle()) return false;
      if (this.spinForWork() || this.napForWork()) return true;
    }
    return !this.sleep(mayClaim, busy);
  }

  /** With a core to run on, the coordinator answers within microseconds, sooner than the event loop would deliver it. */
  private pollForInput(): boolean {
    if (this.host.claimant.parking.count(RUNNING) >= this.host.boot.cores) return false;
    this.polling = true;
    let arrived = false;
    for (const until = now() + SPIN_MS; !arrived && now() < until; ) arrived = this.host.mailbox.poll();
    this.polling = false;
    return arrived;
  }

  /** False if the worker has yielded instead. */
  private becomeIdle(): boolean {
    const time = now();
    this.measureLap(time);
    this.host.gauges.becomeIdle(time);
    this.idleSince = time;
    return time < this.yieldAt || this.yield();
  }

  private spinForWork(): boolean {
    const { claimant, offers, boot } = this.host;
    const until = this.idleSince + this.spin.allowanceMs();
    // One core is left to the main thread, which is what a spinning worker is waiting for.
    if (until === this.idleSince || now() >= until) return false;
    if (claimant.parking.stateOf(boot.area) !== SEARCHING) {
      if (claimant.parking.count(SEARCHING) >= boot.cores - 1) return false;
      this.announced = true;
      claimant.startSearching(SEARCHING);
    }
    do {
      for (let look = 0; look < 8; look++) if (claimant.hasWork(false)) return true;
      if (offers.anyListed()) return true;
    } while (now() < until);
    return false;
  }

  /**
   * On a busy machine a woken worker takes the main thread's core, so parking between the calls of a burst would cost two
   * thread switches for each of them. A nap needs no wake-up, and ends with a batch to take.
   */
  private napForWork(): boolean {
    const { claimant, doorbell, boot } = this.host;
    if (this.startedSinceIdle > FEW_ITEMS || !doorbell.inBurst() || now() > this.idleSince + SLICE_MS) return false;
    if (claimant.parking.stateOf(boot.area) !== SEARCHING && claimant.parking.count(SEARCHING) > 0) return false;
    this.announced = true;
    claimant.startSearching(SEARCHING);
    doorbell.nap(NAP_MS);
    return true;
  }

  /** False if there is a reason to stay awake. */
  private sleep(mayClaim: boolean, busy: boolean): boolean {
    const { claimant, forks, memory, boot, doorbell } = this.host;
    const state = mayClaim ? PARKED : WAITING;
    if (mayClaim) {
      this.announced = true;
      if (!claimant.park(busy)) return false;
    } else {
      this.stopSearching();
      this.announced = true;
      claimant.parking.announce(boot.area, WAITING);
      doorbell.ringIfDozing();
    }
    if (forks.hasNews() || forks.guests.canSteal(busy)) return false;
    if (this.waitPending) return true;
    const wait = Atomics.waitAsync(memory.words, claimant.parking.wordOf(boot.area), state);
    if (!wait.async) return false;
    this.waitPending = true;
    wait.value.then(this.afterWait);
    return true;
  }
}
