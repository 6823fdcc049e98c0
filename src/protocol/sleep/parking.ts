/**
 * Who sleeps, and who wakes them. No wake-up is lost because each side writes first and looks second: a publisher
 * publishes and then looks for sleepers, and a sleeper announces itself and then looks for work once more.
 *
 * Each worker has a word of its own. There is no count of sleepers or searchers for a dead thread to leave wrong: only
 * a flag that may be set needlessly, and that only the coordinator clears.
 */
import { AREAS_USED, type Memory, PARK_WORD, SLEEPERS } from '../memory/layout.js';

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
    this.parkWords = memory.layout.areas.map((area) => area.base + PARK_WORD);
    this.parksWhileBusy = memory.layout.dimensions.cells > 1;
  }

  /** The index of the word on which an area's worker waits. */
  wordOf(area: number): number {
    return this.parkWords[area];
  }

  stateOf(area: number): number {
    return Atomics.load(this.words, this.parkWords[area]);
  }

  areasUsed(): number {
    return Atomics.load(this.words, AREAS_USED);
  }

  /** The area's worker, or the coordinator after its `exit`. After `PARKED` or `WAITING`, look again before waiting. */
  announce(area: number, state: number): void {
    Atomics.store(this.words, this.parkWords[area], state);
    if (state === PARKED) Atomics.store(this.words, SLEEPERS, 1);
  }

  maybeSleepers(): boolean {
    return Atomics.load(this.words, SLEEPERS) !== 0;
  }

  /** Makes sure that some worker will look for work. False if every worker is busy. */
  wakeOne(): boolean {
    const areas = this.areasUsed();
    let parked = false;
    for (let area = 0; area < areas; area++) {
      const state = this.stateOf(area);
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
    const areas = this.areasUsed();
    for (let area = 0; area < areas; area++) if (this.wakeFrom(area, PARKED)) return true;
    return false;
  }

  /** Wakes one particular worker, for work or news that is its alone. */
  wake(area: number): void {
    const state = this.stateOf(area);
    if (state === PARKED || state === WAITING) this.wakeFrom(area, state);
  }

  /** After offering a forked child, which workers that wait for their own children may help with. */
  afterOffer(): void {
    const areas = this.areasUsed();
    for (let area = 0; area < areas; area++) {
      const state = this.stateOf(area);
      if (state === WAITING || (state === PARKED && this.parksWhileBusy)) this.wakeFrom(area, state);
    }
    if (this.maybeSleepers()) this.wakeOne();
  }

  /** Coordinator only. Also notifies the woken, since a thread that has died may have been halfway through waking one. */
  wakeAll(): void {
    const areas = this.areasUsed();
    for (let area = 0; area < areas; area++) {
      this.wake(area);
      Atomics.notify(this.words, this.parkWords[area]);
    }
  }

  /** Coordinator only. A thread that is held up halfway through waking a worker has marked it, and not notified it. */
  notifyWoken(): void {
    const areas = this.areasUsed();
    for (let area = 0; area < areas; area++) {
      if (this.stateOf(area) === WOKEN) Atomics.notify(this.words, this.parkWords[area]);
    }
  }

  count(state: number): number {
    const areas = this.areasUsed();
    let found = 0;
    for (let area = 0; area < areas; area++) if (this.stateOf(area) === state) found++;
    return found;
  }

  private wakeFrom(area: number, state: number): boolean {
    if (Atomics.compareExchange(this.words, this.parkWords[area], state, WOKEN) !== state) return false;
    Atomics.notify(this.words, this.parkWords[area]);
    return true;
  }
}
