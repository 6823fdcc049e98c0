/** Holds the claims of one of the pool's groups until they start, and decides how many more are wanted. */
import { now } from '../../platform/clock.js';
import { AffinityLines } from './affinity-lines.js';
import type { Delivery } from './delivery.js';

/** The most claims that a group has waiting or running. As many again may wait for their acks or their affinity. */
const MAX_SIZE = 2048;
/** The window widens while work gets from its claim to its end within this time, and narrows while it does not. */
const BRISK_MS = 100;
/** Enough in the pool's own queue to keep a place busy between turns of the main thread. The rest can be given back. */
const FEED_PER_PLACE = 32;

export class Window {
  /** How many tasks the group can run at once. */
  readonly places: number;
  readonly lines: AffinityLines;
  readonly #threads: number;
  #size: number;
  #ready: Delivery[] = [];
  #inPool = 0;

  constructor(threads: number, concurrency: number) {
    this.#threads = threads;
    this.places = threads * concurrency;
    this.#size = this.places;
    this.lines = new AffinityLines(threads);
  }

  get hasUnstarted(): boolean {
    return this.#ready.length + this.lines.waiting > 0;
  }

  /** Whether every place is taken and more claims wait, which only happens while tasks are short. */
  get hasReserve(): boolean {
    return this.#used > this.places;
  }

  get freePlaces(): number {
    return Math.max(0, this.places - this.#used);
  }

  /** How many more claims are wanted. `held` counts all of the group's, including those that wait for their acks. */
  room(held: number): number {
    const size = this.#size;
    const room = Math.min(size - this.#used, size + MAX_SIZE - held);
    // A claim is a transaction, so the part of the window that is only a reserve is refilled when it is half gone.
    return room < (size - this.places) / 2 ? 0 : room;
  }

  add(delivery: Delivery): void {
    const { affinity } = delivery.settings;
    if (affinity === undefined || this.lines.join(delivery, affinity)) this.#makeReady(delivery);
  }

  /** The claim that is next to start, if the pool has room for it. */
  peek(repeatableOnly: boolean): Delivery | undefined {
    const next = repeatableOnly ? this.#ready.find(({ verdicts }) => !verdicts.atMostOnce) : this.#ready[0];
    if (next === undefined) return undefined;
    // These count as started once they are in the pool, so they do not queue there.
    const needsFreePlace = next.verdicts.atMostOnce || next.isPaced;
    const most = needsFreePlace ? this.places + this.#waitingForTheirWorker() : this.places * FEED_PER_PLACE;
    return this.#inPool < most ? next : undefined;
  }

  /** The claim that `peek` gave goes to the pool. */
  started(delivery: Delivery): void {
    if (this.#ready[0] === delivery) this.#ready.shift();
    else this.#ready.splice(this.#ready.indexOf(delivery), 1);
    this.#inPool++;
  }

  /** Its attempt is over. Says whether claims of its affinity are wanted again. */
  ended({ claimedAt, settings: { affinity } }: Delivery, backlogged: boolean): boolean {
    this.#inPool--;
    if (now() - claimedAt > BRISK_MS) this.#size = Math.max(this.places, this.#size - 1);
    else if (backlogged && this.#size < MAX_SIZE) this.#size++;
    if (affinity === undefined) return false;
    const wasBusy = this.lines.isBusy(affinity);
    const next = this.lines.moveUp(affinity);
    if (next) this.#makeReady(next);
    return wasBusy && !this.lines.isBusy(affinity);
  }

  /** Stops claiming ahead of the threads. */
  narrow(): void {
    this.#size = this.places;
  }

  /** Takes out the claims that have not started and are unwanted, and those that must not overtake them. */
  remove(isUnwanted: (delivery: Delivery) => boolean): Delivery[] {
    const removed: Delivery[] = [];
    this.#ready = this.#ready.filter((delivery) => {
      if (!isUnwanted(delivery)) return true;
      const { affinity } = delivery.settings;
      removed.push(delivery);
      if (affinity === undefined) return false;
      removed.push(...this.lines.cut(affinity, () => true));
      this.lines.moveUp(affinity);
      return false;
    });
    return removed.concat(this.lines.cutAll(isUnwanted));
  }

  get #used(): number {
    return this.#ready.length + this.#inPool - this.#waitingForTheirWorker();
  }

  #makeReady(delivery: Delivery): void {
    const firstUnpaced = delivery.isPaced ? this.#ready.findIndex((other) => !other.isPaced) : -1;
    if (firstUnpaced < 0) this.#ready.push(delivery);
    else this.#ready.splice(firstUnpaced, 0, delivery);
  }

  #waitingForTheirWorker(): number {
    return this.lines.beyond(Math.ceil(this.#size / this.#threads));
  }
}
