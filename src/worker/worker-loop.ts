/** A worker's loop claims items and runs them. When there are none, it steals a forked child, spins or parks. */
import type { ToWorker } from '../codec/port-messages.js';
import { now, SLICE_MS, setImmediate, setTimeout } from '../platform/clock.js';
import { wait, waitAsync } from '../platform/threads.js';
import { ALONE, WATCHED } from '../protocol/memory/slot.js';
import { NOTHING } from '../protocol/queue/claimant.js';
import { AsyncWait } from '../protocol/sleep/async-wait.js';
import { PARKED, RUNNING, SEARCHING, WAITING } from '../protocol/sleep/parking.js';
import { SpinPolicy } from '../protocol/sleep/spin-policy.js';
import type { Attempts } from './attempts.js';
import type { Departure } from './departure.js';
import type { Forks } from './fork/forks.js';
import { NestedItems } from './nested-items.js';
import type { LoopControl, Parts } from './parts.js';

type Needs = Pick<Parts, 'area' | 'cores' | 'concurrency' | 'claimant' | 'doorbell' | 'offers' | 'gauges' | 'port'>;

/** A spin lasts long enough for a sleeping main thread to wake and answer. */
const SPIN_MS = 0.15;
const NAP_MS = 0.2;
/** A worker that runs out of work after no more than this was hardly worth waking. */
const FEW_ITEMS = 8;
/** A worker reserves, and runs between two readings of the clock, about this much work. */
const BATCH_MS = 0.05;
const MAX_BATCH = 64;
const PULSE_MS = 5;
const FIRST_HOLD_OFF_MS = 50;

export class WorkerLoop implements LoopControl {
  readonly nested: NestedItems;
  private readonly parts: Needs;
  private readonly attempts: Attempts;
  private readonly forks: Forks;
  private readonly departure: Departure;
  private readonly spin = new SpinPolicy(SPIN_MS);
  private readonly freeCells: number[];
  private readonly cellCount: number;

  private halted = false;
  private yieldAt = 0;
  private yielded = false;
  private polling = false;
  /** Whether the park word says anything but `RUNNING`. */
  private announced = true;
  /** When the worker ran out of work, or 0 while it has some. */
  private idleSince = now();
  private startedSinceIdle = 0;

  // A lap is the run of tasks between two readings of the clock.
  private lapStartedAt = 0;
  private lapLength = 1;
  private lapDone = 0;

  /** Whether the attempt in flight must have the worker to itself. */
  private alone = false;
  private signalsSeen: number;
  private pulsing = false;
  private holdOffUntil = 0;
  private holdOffMs = 0;

  constructor(parts: Needs, attempts: Attempts, forks: Forks, departure: Departure) {
    this.parts = parts;
    this.attempts = attempts;
    this.forks = forks;
    this.departure = departure;
    this.cellCount = parts.concurrency;
    this.nested = new NestedItems({
      ...parts,
      start: (hint, cell) => this.start(hint, cell),
      resume: () => this.resume(),
    });
    this.freeCells = Array.from({ length: this.cellCount }, (_, cell) => cell);
    this.signalsSeen = parts.claimant.cells.signalCount();
  }

  receive(message: ToWorker): void {
    if (this.halted) return;
    this.attempts.receive(message);
    if (!this.polling) this.resume();
  }

  /** Called when the attempt that held this lease cell has been acked. */
  freeCell(cell: number): void {
    if (cell >= this.cellCount) {
      this.nested.freeCell(cell);
      return;
    }
    this.freeCells.push(cell);
    this.alone = false;
  }

  resume(): void {
    const { claimant } = this.parts;
    const { forks } = this;
    while (!this.yielded && !claimant.doomed) {
      if (forks.guard.broken !== undefined) {
        this.attempts.failTrees(forks.guard.broken.error);
        this.departure.leaveAtOnce();
        return;
      }
      if (this.lapDone >= this.lapLength && !this.endLap()) return;
      const busy = this.freeCells.length < this.cellCount || this.nested.running > 0;
      const mayClaim = (!busy || this.mayClaimWhileBusy()) && !this.departure.isDue() && forks.stolen.size === 0;
      const hint = mayClaim ? claimant.claim(this.freeCells[this.freeCells.length - 1], busy) : NOTHING;
      if (hint !== NOTHING) this.start(hint, this.freeCells.pop() as number);
      else if (!this.findOtherWork(mayClaim, busy)) return;
    }
  }

  stopSearching(): void {
    if (!this.announced) return;
    this.announced = false;
    this.parts.claimant.stopSearching(false);
  }

  /** Stops the worker where it stands, as the end of its thread would. */
  halt(): void {
    this.halted = true;
    this.announced = false;
    this.parts.claimant.doomed = true;
    this.attempts.abandonAll();
    this.forks.guard.shutDown();
  }

  private start(hint: number, cell: number): void {
    this.announced = false;
    if (this.idleSince !== 0) this.becomeBusy();
    if (cell < this.cellCount) this.alone = (hint & ALONE) !== 0;
    this.lapDone++;
    this.startedSinceIdle++;
    this.departure.countTask();
    const inFlight = this.attempts.start(hint, cell);
    if (inFlight && this.cellCount > 1 && (hint & WATCHED) !== 0 && !this.pulsing) this.pulse();
  }

  private mayClaimWhileBusy(): boolean {
    return this.freeCells.length > 0 && !this.alone && !this.isSignalled() && !this.holdsOff();
  }

  /** Whatever a worker starts beside a signalled attempt may be terminated with it. */
  private isSignalled(): boolean {
    const signals = this.parts.claimant.cells.signalCount();
    if (signals === this.signalsSeen) return false;
    for (const scope of this.attempts.inFlight.values()) if (scope.aborted) return true;
    this.signalsSeen = signals;
    return false;
  }

  /**
   * An item that is suspected of a crash needs a worker with nothing in flight, which a busy pool never has unless its
   * workers stop claiming. They stop and go on in ever longer turns, so that no item waits for ever.
   */
  private holdsOff(): boolean {
    const { claimant } = this.parts;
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
    if (this.halted) return;
    this.parts.claimant.cells.pulse(now());
    this.pulsing = this.attempts.inFlight.size > 0;
    if (this.pulsing) setTimeout(() => this.pulse(), PULSE_MS).unref();
  }

  private becomeBusy(): void {
    const time = now();
    this.spin.record(time - this.idleSince);
    this.parts.gauges.becomeBusy(time);
    this.idleSince = 0;
    this.startedSinceIdle = 0;
    this.lapStartedAt = time;
  }

  /** Sizes the next reservations by how long the tasks of this lap took. */
  private measureLap(time: number): void {
    if (this.lapDone === 0) return;
    const taskMs = (time - this.lapStartedAt) / this.lapDone;
    const fitting = Math.max(1, Math.min(MAX_BATCH, Math.floor(BATCH_MS / taskMs)));
    this.parts.claimant.batchLimit = fitting;
    this.parts.gauges.setTaskMs(taskMs);
    this.lapLength = Math.min(fitting, 2 * this.lapLength);
    this.lapStartedAt = time;
    this.lapDone = 0;
    if (this.departure.checkHeap()) this.lapLength = 1;
  }

  /** Returns false if the worker has yielded to its event loop. */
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

  private readonly parkWait = new AsyncWait(waitAsync, () => {
    this.yieldAt = now() + SLICE_MS;
    this.resume();
  });

  /** Returns true if it is worth trying to claim again at once. Otherwise something else will call `resume`. */
  private findOtherWork(mayClaim: boolean, busy: boolean): boolean {
    const { forks } = this;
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
    if (forks.stolen.steal(busy)) {
      if (this.idleSince !== 0) this.becomeBusy();
      forks.stolen.runStolen();
      this.lapDone = this.lapLength;
      return true;
    }
    if (!busy && !forking) {
      this.parts.doorbell.ringIfDozing();
      if (this.idleSince === 0 && !this.becomeIdle()) return false;
      if (this.spinForWork() || this.napForWork()) return true;
    }
    return !this.sleep(mayClaim, busy);
  }

  /** With a core to run on, the coordinator answers within microseconds, sooner than the event loop would deliver it. */
  private pollForInput(): boolean {
    if (this.parts.claimant.parking.count(RUNNING) >= this.parts.cores) return false;
    this.polling = true;
    let arrived = false;
    for (const until = now() + SPIN_MS; !arrived && now() < until; ) arrived = this.parts.port.poll();
    this.polling = false;
    return arrived;
  }

  /** Returns false if the worker has yielded instead. */
  private becomeIdle(): boolean {
    const time = now();
    this.measureLap(time);
    this.parts.gauges.becomeIdle(time);
    this.idleSince = time;
    return time < this.yieldAt || this.yield();
  }

  private spinForWork(): boolean {
    const { claimant, offers, area, cores } = this.parts;
    const until = this.idleSince + this.spin.allowanceMs();
    // One core is left to the main thread, which is what a spinning worker is waiting for.
    if (until === this.idleSince || now() >= until) return false;
    if (claimant.parking.stateOf(area) !== SEARCHING) {
      if (claimant.parking.count(SEARCHING) >= cores - 1) return false;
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
    const { claimant, doorbell, area } = this.parts;
    if (this.startedSinceIdle > FEW_ITEMS || !doorbell.inBurst() || now() > this.idleSince + SLICE_MS) return false;
    if (claimant.parking.stateOf(area) !== SEARCHING && claimant.parking.count(SEARCHING) > 0) return false;
    this.announced = true;
    claimant.startSearching(SEARCHING);
    doorbell.nap(NAP_MS, wait);
    return true;
  }

  /** Returns false if there is a reason to stay awake. */
  private sleep(mayClaim: boolean, busy: boolean): boolean {
    const { awaits, stolen } = this.forks;
    if (!mayClaim) this.stopSearching();
    this.announced = true;
    const hasNews = (): boolean => awaits.hasNews() || stolen.canSteal(busy);
    return this.parts.claimant.trySleep(mayClaim ? PARKED : WAITING, busy, this.parkWait, hasNews);
  }
}
