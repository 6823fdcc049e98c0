/** A worker's side of the protocol: it finds an item, claims it, acks it, and parks when there is none. */
import { NO_OFFER, Offers } from '../fork/offers.js';
import {
  CLAIMS,
  DEQUE,
  FIRST_OWN_LANE,
  HIGH_LANE,
  LOW_LANE,
  type Memory,
  NORMAL_LANE,
  REDELIVERY_LANE,
  RETIRE,
  SIDE_LANES,
} from '../memory/layout.js';
import { ALONE, claim, isReady, makeOwner, slotOfHint, WATCHED } from '../memory/slot.js';
import type { AsyncWait } from '../sleep/async-wait.js';
import type { Doorbell } from '../sleep/doorbell.js';
import { PARKED, Parking, RUNNING, WAITING } from '../sleep/parking.js';
import { HintQueue, ProducerQueue } from './hint-queue.js';
import { laneBit } from './lane.js';
import { LeaseCells } from './lease-cells.js';
import { OutboxWriter } from './outbox.js';

/** What `claim` returns when there is nothing to run. */
export const NOTHING = -1;

/** How many claims in a row may go to more urgent lanes while a lane has items; the order is that of urgency. */
const PATIENCE = [0, 1, 1, 16, 32];
const OWN_RANK = 2;

const anyChild = (): boolean => true;

/** Each worker thread has one. */
export class Claimant {
  readonly cells: LeaseCells;
  readonly outbox: OutboxWriter;
  readonly parking: Parking;
  /** The most hints to reserve at once. */
  batchLimit = 1;
  /** Whether the last claim came from hints that were stolen. */
  claimWasStolen = false;
  /** Set when a suspect was passed over because this worker had items in flight. */
  suspectWaits = false;
  /** Keeps normal items from overtaking an earlier one in this worker's own lane. It needs a `concurrency` of 1. */
  ownLaneFirst = false;
  /** Once set, the thread is about to be terminated. */
  doomed = false;

  private readonly memory: Memory;
  private readonly words: Int32Array;
  private readonly doorbell: Doorbell;
  private readonly offers: Offers;
  private readonly clock: () => number;
  private readonly area: number;
  private readonly base: number;
  private readonly deque: ProducerQueue;
  private readonly deques: HintQueue[];
  private readonly normalRing: HintQueue;
  private readonly lanes: { index: number; ring: HintQueue; passedOver: number }[];
  private dequeWasStolen = false;
  /** Set from announcing a search or a sleep until the next claim: publishers may be counting on this worker. */
  private owesWakeUp = true;

  constructor(memory: Memory, doorbell: Doorbell, area: number, worker: number, clock: () => number) {
    const { words, layout } = memory;
    const ringOf = (lane: number): HintQueue =>
      new HintQueue(words, layout.lanes[lane].ring, layout.lanes[lane].ringCapacity);
    this.memory = memory;
    this.words = words;
    this.doorbell = doorbell;
    this.clock = clock;
    this.area = area;
    this.base = layout.areas[area].base;
    this.cells = new LeaseCells(memory, area);
    this.outbox = new OutboxWriter(memory, area);
    this.parking = new Parking(memory);
    this.offers = new Offers(memory, this.parking);
    this.deque = new ProducerQueue(words, this.base + DEQUE, layout.dimensions.dequeCapacity);
    this.deques = layout.areas.map(({ base }) => new HintQueue(words, base + DEQUE, layout.dimensions.dequeCapacity));
    this.normalRing = ringOf(NORMAL_LANE);
    this.lanes = [REDELIVERY_LANE, HIGH_LANE, FIRST_OWN_LANE + worker, NORMAL_LANE, LOW_LANE].map((index) => ({
      index,
      ring: ringOf(index),
      passedOver: 0,
    }));
  }

  /** Claims one item for a free cell. Returns its hint, or `NOTHING`. `busy`: other items are in flight here. */
  claim(cell: number, busy: boolean): number {
    // A plain read is enough: a worker parks only after `hasWork`, which reads the word atomically.
    const sideLanes = this.words[SIDE_LANES];
    const hint = sideLanes === 0 ? this.claimNormal(cell) : this.claimByUrgency(cell, busy, sideLanes);
    if (hint === NOTHING) return NOTHING;
    this.words[this.base + CLAIMS]++;
    if (this.owesWakeUp) this.stopSearching(false);
    return hint;
  }

  /** Claims the item of a hint that the coordinator has sent. Its copy in the ring is then spent, like any duplicate. */
  claimOffered(hint: number, cell: number): boolean {
    if (!this.tryClaim(hint, cell)) return false;
    this.claimWasStolen = false;
    this.words[this.base + CLAIMS]++;
    if (this.owesWakeUp) this.stopSearching(false);
    return true;
  }

  /** Publishes the outcome of a claim and frees its cell. An encoded outcome has already been written or posted. */
  ack(hint: number, cell: number, format: number, value: unknown): void {
    this.outbox.push(slotOfHint(hint), format, value);
    if ((hint & WATCHED) !== 0 && !this.cells.leave(cell)) this.doomed = true;
    this.doorbell.ring();
  }

  isRetired(): boolean {
    return this.words[this.base + RETIRE] !== 0;
  }

  /** Whether `claim` might find something. */
  hasWork(busy: boolean): boolean {
    const sideLanes = Atomics.load(this.words, SIDE_LANES);
    if (sideLanes !== 0) {
      for (const { index, ring } of this.lanes) {
        if ((sideLanes & laneBit(index)) === 0) continue;
        const head = ring.head();
        if (ring.depthFrom(head) === 0) continue;
        if (!busy || !this.isWaitingSuspect(ring.hintAt(head))) return true;
      }
    }
    return this.hasNormalWork();
  }

  /** Announces `SEARCHING` or `PARKED`. Until `stopSearching`, publishers leave new work to this worker. */
  startSearching(state: number): void {
    this.owesWakeUp = true;
    this.parking.announce(this.area, state);
  }

  /** Before running any user code. Passes on the items and children that were left to this worker, or `otherWork`. */
  stopSearching(otherWork: boolean): void {
    this.owesWakeUp = false;
    this.parking.announce(this.area, RUNNING);
    if (!this.parking.maybeSleepers()) return;
    if (otherWork || this.hasWork(false) || this.offers.find(this.area, anyChild) !== NO_OFFER) this.parking.wakeOne();
  }

  /** Announces that this worker will sleep. True if it may: wait on its park word while that reads `PARKED`. */
  park(busy: boolean): boolean {
    this.startSearching(PARKED);
    this.doorbell.ringIfDozing();
    return Atomics.load(this.words, this.base + RETIRE) === 0 && !this.hasWork(busy);
  }

  /**
   * Parks, or with `WAITING` sleeps as a worker that cannot claim. False if there is a reason to stay awake, which
   * `hasNews` may give too: it is asked after the announcement, so that no news slips between the two.
   */
  trySleep(state: typeof PARKED | typeof WAITING, busy: boolean, wait: AsyncWait, hasNews: () => boolean): boolean {
    if (state === WAITING) {
      this.parking.announce(this.area, WAITING);
      this.doorbell.ringIfDozing();
    } else if (!this.park(busy)) {
      return false;
    }
    return !hasNews() && wait.begin(this.words, this.parking.wordOf(this.area), state);
  }

  /** The ring comes first, since hints move from it to the deques and so cannot slip past. */
  private hasNormalWork(): boolean {
    if (!this.normalRing.isEmpty()) return true;
    const areas = this.parking.areasUsed();
    for (let area = 0; area < areas; area++) if (!this.deques[area].isEmpty()) return true;
    return false;
  }

  private claimByUrgency(cell: number, busy: boolean, sideLanes: number): number {
    const { lanes } = this;
    let overdue = -1;
    for (let rank = 1; rank < lanes.length; rank++) if (lanes[rank].passedOver > PATIENCE[rank]) overdue = rank;
    for (let turn = overdue < 0 ? 0 : -1; turn < lanes.length; turn++) {
      const rank = turn < 0 ? overdue : turn;
      const hint = this.claimFromLane(rank, cell, busy, sideLanes);
      lanes[rank].passedOver = 0;
      if (hint === NOTHING) continue;
      for (let later = rank + 1; later < lanes.length; later++) lanes[later].passedOver++;
      return hint;
    }
    return NOTHING;
  }

  private claimFromLane(rank: number, cell: number, busy: boolean, sideLanes: number): number {
    const { index, ring } = this.lanes[rank];
    if (index === NORMAL_LANE) return this.claimNormal(cell);
    if ((sideLanes & laneBit(index)) === 0) return NOTHING;
    this.claimWasStolen = false;
    for (let head = ring.head(); ring.depthFrom(head) > 0; head = ring.head()) {
      const hint = ring.hintAt(head);
      const isSuspect = (hint & ALONE) !== 0;
      if (busy && this.isWaitingSuspect(hint)) {
        this.suspectWaits = true;
        return NOTHING;
      }
      // Busy workers may have parked because the suspect hid the items behind it.
      if (isSuspect) this.owesWakeUp = true;
      const won = !(busy && isSuspect) && this.tryClaim(hint, cell);
      ring.remove(head, 1);
      if (won) return hint;
    }
    return NOTHING;
  }

  /** The hint of a suspect that has been cancelled must not hide the items behind it. */
  private isWaitingSuspect(hint: number): boolean {
    return (hint & ALONE) !== 0 && isReady(this.memory, hint);
  }

  private claimNormal(cell: number): number {
    const { deque } = this;
    while (deque.knownHead !== deque.tail || this.refill()) {
      // Looked at once the hint is in hand, so that nothing published before it is missed.
      if (this.ownLaneFirst && !this.lanes[OWN_RANK].ring.isEmpty())
        return this.claimFromLane(OWN_RANK, cell, false, -1);
      const head = deque.knownHead;
      const hint = deque.hintAt(head);
      const won = this.tryClaim(hint, cell);
      const found = deque.remove(head, 1);
      deque.knownHead = found === head ? (head + 1) | 0 : found;
      if (won) {
        this.claimWasStolen = this.dequeWasStolen;
        return hint;
      }
    }
    return NOTHING;
  }

  private tryClaim(hint: number, cell: number): boolean {
    if ((hint & WATCHED) === 0) return claim(this.memory, hint, makeOwner(this.area, cell));
    // A duplicate hint must not take a cell for an attempt that is acked: the worker could be doomed for that one.
    if (!isReady(this.memory, hint)) return false;
    this.cells.take(cell, slotOfHint(hint), this.clock());
    if (claim(this.memory, hint, makeOwner(this.area, cell))) return true;
    this.cells.leave(cell);
    return false;
  }

  /**
   * Fills the empty deque. A lost steal starts again from the ring: two thieves that kept to their victims could copy
   * each other's short-lived duplicates for ever, while the hint itself waited elsewhere.
   */
  private refill(): boolean {
    while (!this.reserve()) {
      const victim = this.findVictim();
      if (victim === undefined) return false;
      if (this.steal(victim)) break;
    }
    return true;
  }

  /** Takes this worker's fair share of the ring, so that a short queue of long items spreads without stealing. */
  private reserve(): boolean {
    const ring = this.normalRing;
    for (;;) {
      const head = ring.head();
      const depth = ring.depthFrom(head);
      if (depth <= 0) return false;
      const share = Math.ceil(depth / this.memory.layout.dimensions.threads);
      if (this.deque.takeFrom(ring, head, Math.min(share, this.batchLimit, this.deque.capacity))) {
        this.dequeWasStolen = false;
        return true;
      }
    }
  }

  private findVictim(): HintQueue | undefined {
    const areas = this.parking.areasUsed();
    for (let offset = 1; offset < areas; offset++) {
      const victim = this.deques[(this.area + offset) % areas];
      if (!victim.isEmpty()) return victim;
    }
    return undefined;
  }

  /** Takes the older half of another deque. Its owner may be busy, stalled or dead. */
  private steal(victim: HintQueue): boolean {
    const head = victim.head();
    const depth = victim.depthFrom(head);
    if (depth <= 0) return false;
    // A spent hint is dropped where it lies, or two thieves could pass it back and forth for ever.
    if (!isReady(this.memory, victim.hintAt(head))) {
      victim.remove(head, 1);
      return false;
    }
    // Hints that move between deques can slip past a worker's last look, even if this attempt then fails.
    this.owesWakeUp = true;
    this.dequeWasStolen = true;
    return this.deque.takeFrom(victim, head, Math.min(Math.ceil(depth / 2), this.deque.capacity));
  }
}
