// Knows which side queues are worth reading, so that a claim costs the same however many keys have a backlog.
//
// A side queue is in one of three places: among the open ones of its route, in the order of their first messages; among
// those that wait for their rate, in the order of time; or under its limit's key, until a claim on that key ends.

import { Heap } from './heap.js';
import type { Limits } from './limits.js';
import { inClaimOrder, type Message, nameOf, type Place, type Queue, type Queues, type Route } from './queues.js';
import type { Transaction } from './transaction.js';

/** A queue that is filed again gets a new entry, and its old one is dropped when it comes up. */
interface Entry {
  name: string;
  queue: Queue;
  /** No later than the queue's first message. */
  head: Place;
  opensAt: number;
}

interface Heaps {
  open: Heap<Entry>;
  paced: Heap<Entry>;
  /** The time of the last claim. */
  now: number;
}

/** What a claim wants from the side queues of a route. */
export interface Wanted {
  count: number;
  busy: ReadonlySet<string | null | undefined>;
  /** The claim has enough messages that come before this one. */
  before: Place | undefined;
}

/** Before every message, so that the next claim reads the queue. */
const UNKNOWN: Place = { rank: Number.MIN_SAFE_INTEGER, due: 0, id: 0 };

export class SideQueues {
  readonly #queues: Queues;
  readonly #limits: Limits;
  readonly #current = new Map<string, Entry>();
  readonly #routes = new Map<string, Heaps>();
  readonly #full = new Map<string, Entry[]>();
  #loaded = false;

  constructor(queues: Queues, limits: Limits) {
    this.#queues = queues;
    this.#limits = limits;
    limits.onRoom = (key) => {
      for (const entry of this.#full.get(key) ?? []) this.#heapsOf(entry.queue).open.push(entry);
      this.#full.delete(key);
    };
  }

  /** Reads which side queues the file has, once. A client never claims, and so is spared that. */
  load(): void {
    if (!this.#loaded) for (const queue of this.#queues.sideQueues()) this.refill(queue);
    this.#loaded = true;
  }

  /** Notes that a queue may have new messages. */
  refill(queue: Queue): void {
    this.#file({ name: nameOf(queue), queue, head: UNKNOWN, opensAt: 0 });
  }

  /** Messages of a route's side queues, among which are the first `count` that nothing holds back. */
  first(transaction: Transaction, route: Route, { count, busy, before }: Wanted): Message[] {
    if (this.#current.size === 0) return [];
    const { now } = transaction;
    const heaps = this.#heapsOf(route);
    this.#openPaced(heaps, now);
    const messages: Message[] = [];
    const seen: Entry[] = [];
    transaction.onRollback(() => {
      for (const { queue } of seen) this.refill(queue);
    });
    const stillOpen: Entry[] = [];
    const read = new Map<string, Message[]>();
    for (let found = 0, entry = this.#top(heaps.open); entry && found < count; entry = this.#top(heaps.open)) {
      if (before && inClaimOrder(before, entry.head) < 0) break;
      const { name, queue } = entry;
      heaps.open.removeFirst();
      seen.push(entry);
      const room = queue.limit ? this.#limits.room(queue.limit, now) : count;
      if (room <= 0) {
        this.#shut(heaps, entry);
      } else if (busy.has(queue.affinity)) {
        stillOpen.push(entry);
      } else if (read.has(name)) {
        messages.push(...(read.get(name) as Message[]));
        stillOpen.push(entry);
        found++;
      } else {
        // Only now is its place known, and it comes up again in that place.
        const own = this.#queues.peek(transaction, queue, Math.min(room, count - found));
        read.set(name, own);
        if (own.length > 0) this.#file({ ...entry, head: own[0] });
        else this.#current.delete(name);
      }
    }
    for (const entry of stillOpen) heaps.open.push(entry);
    return messages;
  }

  /** When a rate next lets one of a route's queues open. */
  nextOpening(route: Route): number {
    const next = this.#current.size > 0 ? this.#top(this.#heapsOf(route).paced) : undefined;
    return next?.opensAt ?? Number.POSITIVE_INFINITY;
  }

  #file(entry: Entry): void {
    this.#current.set(entry.name, entry);
    this.#heapsOf(entry.queue).open.push(entry);
  }

  #shut(heaps: Heaps, entry: Entry): void {
    const limit = entry.queue.limit as NonNullable<Queue['limit']>;
    entry.opensAt = this.#limits.opensAt(limit);
    if (Number.isFinite(entry.opensAt)) heaps.paced.push(entry);
    else this.#full.set(limit.key, [...(this.#full.get(limit.key) ?? []).filter(this.#isCurrent), entry]);
  }

  /** If the clock has gone back, the times that were worked out by it mean nothing. */
  #openPaced(heaps: Heaps, now: number): void {
    const until = now < heaps.now ? Number.POSITIVE_INFINITY : now;
    heaps.now = now;
    for (let entry = this.#top(heaps.paced); entry && entry.opensAt <= until; entry = this.#top(heaps.paced)) {
      heaps.paced.removeFirst();
      heaps.open.push(entry);
    }
  }

  readonly #isCurrent = (entry: Entry): boolean => this.#current.get(entry.name) === entry;

  #top(heap: Heap<Entry>): Entry | undefined {
    while (heap.first && !this.#isCurrent(heap.first)) heap.removeFirst();
    return heap.first;
  }

  #heapsOf({ kind, name, group }: Route): Heaps {
    const key = JSON.stringify([kind, name, group]);
    let heaps = this.#routes.get(key);
    if (!heaps) {
      heaps = {
        open: new Heap((left, right) => inClaimOrder(left.head, right.head)),
        paced: new Heap((left, right) => left.opensAt - right.opensAt),
        now: 0,
      };
      this.#routes.set(key, heaps);
    }
    return heaps;
  }
}
