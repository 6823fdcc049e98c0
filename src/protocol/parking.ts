/**
 * Who sleeps, and who wakes them. No wake-up is lost because each side writes first and looks second: a publisher
 * publishes and then looks for sleepers, and a sleeper announces itself and then looks for work once more.
 *
 * Each worker has a word of its own. There is no count of sleepers or searchers for a dead thread to leave wrong: only
 * a flag that may be set needlessly, and that only the coordinator clears.
 */
import { BERTHS_USED, type Memory, PARK_WORD, SLEEPERS } from './layout.js';

/** Not to be woken: no thread, or one that is not looking for work. */
export const ABSENT = 0;
/** Will look for work before it sleeps, but may run a task for any length of time first. */
export const RUNNING = 1;
/** Runs no user code until it has looked for work again, and passes on what it does not take. */
export const SEARCHING = 2;
export const PARKED = 3;
/** Asleep and unable to claim; wants to hear only of forked children. */
export const WAITING = 4;
/** Told to wake, but its thread may be busy with a timer. */
export const WOKEN = 5;

export class Parking {
  private readonly words: Int32Array;
  private readonly parkWords: number[];
  /** Whether a parked worker can have items in flight, in which case it steals from no other tree. */
  private readonly parksWhileBusy: boolean;

  constructor(memory: Memory) {
    this.words = memory.words;
    this.parkWords = memory.layout.berths.map((berth) => berth.base + PARK_WORD);
    this.parksWhileBusy = memory.layout.shape.seats > 1;
  }

  /** The index of the word on which a berth's worker waits. */
  wordOf(berth: number): number {
    return this.parkWords[berth];
  }

  stateOf(berth: number): number {
    return Atomics.load(this.words, this.parkWords[berth]);
  }

  berthsUsed(): number {
    return Atomics.load(this.words, BERTHS_USED);
  }

  /** The berth's worker, or the coordinator after its `exit`. After `PARKED` or `WAITING`, look again before waiting. */
  announce(berth: number, state: number): void {
    Atomics.store(this.words, this.parkWords[berth], state);
    if (state === PARKED) Atomics.store(this.words, SLEEPERS, 1);
  }

  maybeSleepers(): boolean {
    return Atomics.load(this.words, SLEEPERS) !== 0;
  }

  /** Makes sure that some worker will look for work. False if every worker is busy. */
  wakeOne(): boolean {
    const berths = this.berthsUsed();
    let parked = false;
    for (let berth = 0; berth < berths; berth++) {
      const state = this.stateOf(berth);
      if (state === SEARCHING) return true;
      parked ||= state === PARKED;
    }
    return parked && this.wakeParked();
  }

  /** Coordinator only, after publishing an item that any worker may run. */
  afterPublish(): void {
    if (!this.maybeSleepers() || this.wakeOne()) return;
    Atomics.store(this.words, SLEEPERS, 0);
    if (this.count(PARKED) === 0) return;
    // A worker has parked since the scan. Its flag was wiped, and another may have skipped a wake-up on that account.
    Atomics.store(this.words, SLEEPERS, 1);
    this.wakeOne();
  }

  /** Wakes a parked worker whether or not another claims to be searching. */
  wakeParked(): boolean {
    const berths = this.berthsUsed();
    for (let berth = 0; berth < berths; berth++) if (this.wakeFrom(berth, PARKED)) return true;
    return false;
  }

  /** Wakes one particular worker, for work or news that is its alone. */
  wake(berth: number): void {
    const state = this.stateOf(berth);
    if (state === PARKED || state === WAITING) this.wakeFrom(berth, state);
  }

  /** After offering a forked child, which workers that wait for their own children may help with. */
  afterOffer(): void {
    const berths = this.berthsUsed();
    for (let berth = 0; berth < berths; berth++) {
      const state = this.stateOf(berth);
      if (state === WAITING || (state === PARKED && this.parksWhileBusy)) this.wakeFrom(berth, state);
    }
    if (this.maybeSleepers()) this.wakeOne();
  }

  /** Coordinator only. Also notifies the woken, since a thread that has died may have been halfway through waking one. */
  wakeAll(): void {
    const berths = this.berthsUsed();
    for (let berth = 0; berth < berths; berth++) {
      this.wake(berth);
      Atomics.notify(this.words, this.parkWords[berth]);
    }
  }

  count(state: number): number {
    const berths = this.berthsUsed();
    let found = 0;
    for (let berth = 0; berth < berths; berth++) if (this.stateOf(berth) === state) found++;
    return found;
  }

  private wakeFrom(berth: number, state: number): boolean {
    if (Atomics.compareExchange(this.words, this.parkWords[berth], state, WOKEN) !== state) return false;
    Atomics.notify(this.words, this.parkWords[berth]);
    return true;
  }
}
