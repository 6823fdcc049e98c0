/** Holds the signals that a replay has read from the log and that no wait has taken yet. */
import type { StoredEvent } from '../store/contract.js';
import { addressIn, commandRef, nameIn } from './log.js';
import type { LastingState } from './state.js';

/** Longer than a caller goes on repeating a post whose answer was lost. */
const RECENT_MS = 120_000;
const MAX_RECENT = 100;

export interface HandedOver extends Pick<LastingState, 'recentSignals'> {
  unread: StoredEvent[];
}

export class Inbox {
  readonly #generation: number;
  /** When each signal came, by its ref. */
  readonly #seen: Map<string, number>;
  /** Signals for any wait of their name, oldest first. */
  readonly #byName = new Map<string, StoredEvent[]>();
  /** Signals for one wait, by its ref. */
  readonly #byWait = new Map<string, StoredEvent>();

  constructor(generation: number, { recentSignals = [] }: LastingState) {
    this.#generation = generation;
    this.#seen = new Map(recentSignals.map(({ ref, at }) => [ref, at]));
  }

  add(signal: StoredEvent): void {
    if (this.#seen.has(signal.ref)) return;
    this.#seen.set(signal.ref, signal.at);
    const name = nameIn(signal.ref);
    const address = addressIn(signal.ref);
    if (!address) {
      const queue = this.#byName.get(name);
      if (queue) queue.push(signal);
      else this.#byName.set(name, [signal]);
    } else if (address.generation === this.#generation) {
      this.#byWait.set(commandRef(name, address.occurrence), signal);
    }
  }

  /** Takes the signal that answers this wait, if it came before the `seq` at which the wait timed out. */
  take(waitRef: string, timedOutAt = Number.POSITIVE_INFINITY): StoredEvent | undefined {
    const addressed = this.#byWait.get(waitRef);
    this.#byWait.delete(waitRef);
    if (addressed && addressed.seq < timedOutAt) return addressed;
    const queue = this.#byName.get(nameIn(waitRef));
    return queue?.length && queue[0].seq < timedOutAt ? queue.shift() : undefined;
  }

  /** What the next generation needs. A signal for one particular wait ends with the generation of that wait. */
  handOver(undelivered: readonly StoredEvent[], now: number): HandedOver {
    const unread = [undelivered, ...this.#byName.values()].flat().sort((left, right) => left.seq - right.seq);
    const unreadRefs = new Set(unread.map(({ ref }) => ref));
    const recent = [...this.#seen].filter(([ref, at]) => at > now - RECENT_MS && !unreadRefs.has(ref));
    return { unread, recentSignals: recent.slice(-MAX_RECENT).map(([ref, at]) => ({ ref, at })) };
  }
}
