/** Holds the signals that a replay has read from the log and that no wait has taken yet. */
import type { BacklogChange, StoredEvent } from '../store/contract.js';
import { type Backlog, isInBacklog } from './backlog.js';
import { addressIn, commandRef, nameIn } from './log.js';
import type { LastingState } from './state.js';

/** Longer than a caller goes on repeating a post whose answer was lost. */
const RECENT_MS = 120_000;
const MAX_RECENT = 100;
/** More unread signals than this go to the backlog, since copying them at each restart would take quadratic time. */
const MAX_COPIED = 16;

export interface HandedOver extends Pick<LastingState, 'recentSignals'> {
  /** The unread signals with which the next log begins. */
  copied: StoredEvent[];
  backlogChange: BacklogChange | undefined;
}

export class Inbox {
  readonly #generation: number;
  /** Its signals are older than any in the log. */
  readonly #backlog: Backlog;
  /** When each signal came, by its ref. */
  readonly #seen: Map<string, number>;
  /** Signals for any wait of their name, oldest first. */
  readonly #byName = new Map<string, StoredEvent[]>();
  /** Signals for one wait, by its ref. */
  readonly #byWait = new Map<string, StoredEvent>();

  constructor(generation: number, { recentSignals = [] }: LastingState, backlog: Backlog) {
    this.#backlog = backlog;
    this.#generation = generation;
    this.#seen = new Map(recentSignals.map(({ ref, at }) => [ref, at]));
  }

  add(signal: StoredEvent): void {
    if (this.#seen.has(signal.ref) || this.#backlog.has(signal.ref)) return;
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
    const name = nameIn(waitRef);
    const queue = this.#byName.get(name);
    return this.#takeFromBacklog(name) ?? (queue?.length && queue[0].seq < timedOutAt ? queue.shift() : undefined);
  }

  /** What the next generation needs. A signal for one particular wait ends with the generation of that wait. */
  handOver(undelivered: readonly StoredEvent[], now: number): HandedOver {
    const backlog = this.#backlog;
    const left = [undelivered, ...this.#byName.values()]
      .flat()
      .filter(({ ref }) => !addressIn(ref))
      .sort(bySeq);
    for (const signal of left.filter(isInBacklog).reverse()) backlog.putBack(signal);
    const unread = left.filter((signal) => !isInBacklog(signal));
    const leftRefs = new Set(left.map(({ ref }) => ref));
    const recent = [...this.#seen].filter(([ref, at]) => at > now - RECENT_MS && !leftRefs.has(ref));
    const copies = unread.length <= MAX_COPIED;
    return {
      copied: copies ? unread : [],
      backlogChange: backlog.handOver(copies ? [] : unread),
      recentSignals: recent.slice(-MAX_RECENT).map(([ref, at]) => ({ ref, at })),
    };
  }

  #takeFromBacklog(name: string): StoredEvent | undefined {
    const signal = this.#backlog.take(name);
    if (signal) this.#seen.set(signal.ref, signal.at);
    return signal;
  }
}

function bySeq(left: StoredEvent, right: StoredEvent): number {
  return left.seq - right.seq;
}
