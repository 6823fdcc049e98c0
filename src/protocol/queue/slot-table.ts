/** The coordinator's side of the protocol: it publishes items in slots, reads their acks, and takes slots back. */
import { NO_ROOM } from '../memory/arena.js';
import { FETCH } from '../memory/format.js';
import {
  AREAS_USED,
  CLAIMS,
  DEQUE,
  FIRST_OWN_LANE,
  type Memory,
  NORMAL_LANE,
  RETIRE,
  SIDE_LANES,
} from '../memory/layout.js';
import {
  ALONE,
  areaOfOwner,
  cellOfOwner,
  isReady,
  makeHint,
  markReady,
  NO_OWNER,
  ownerOf,
  slotOfHint,
  withdraw,
} from '../memory/slot.js';
import { ABSENT, Parking } from '../sleep/parking.js';
import { HintQueue } from './hint-queue.js';
import { Lane, laneBit } from './lane.js';
import { type Lease, LeaseCells } from './lease-cells.js';
import { OutboxReader } from './outbox.js';

/** Where acks go. The slot and its bytes stay readable until the call returns. */
export interface AckSink<Item> {
  /** The outcome of the item's current attempt. */
  accept(item: Item, ack: OutboxReader, area: number): void;
  /** The outcome of a fenced attempt, which counts for nothing. */
  drop(item: Item, ack: OutboxReader, area: number): void;
  /** The claimant asks for the item's input, which travels by port. */
  fetch(item: Item, slot: number, area: number): void;
}

/** An attempt that a worker has claimed and not acked. */
export interface Claim<Item> {
  item: Item;
  slot: number;
  cell: number;
  fenced: boolean;
}

/**
 * Knows which item is in which slot of one group, and has every transition that the coordinator makes.
 *
 * A slot holds one attempt, and is freed only once nobody can touch it: when it is withdrawn unclaimed, or when its
 * claimant has acked or exited. A redelivery takes a new slot. So an ack's slot number names its item and attempt
 * exactly, however long its worker stalled, and no counter has to be wide enough.
 */
export class SlotTable<Item> {
  readonly memory: Memory;
  readonly lanes: Lane[];
  readonly parking: Parking;
  readonly cells: LeaseCells[];
  private readonly outboxes: OutboxReader[];
  private readonly sharedQueues: HintQueue[];
  private readonly sink: AckSink<Item>;
  private readonly generationMask: number;

  /** By slot. It reaches to the end of the last lane that has been used, since most pools use only the first. */
  private readonly items: (Item | undefined)[] = [];
  private readonly laneOfSlot: Uint16Array;
  private readonly hints: Int32Array;
  private readonly publications: Uint32Array;
  private readonly fenced: Uint8Array;
  private readonly blockOffsets: Int32Array;
  private readonly blockSizes: Int32Array;

  /** By worker index, the area of the thread that serves its own lane. */
  private readonly areaOfWorker: Int32Array;
  /** By area, how many of its claims have been acked or fenced. */
  private readonly claimsEnded: Int32Array;
  private occupiedOwnLanes = 0;

  constructor(memory: Memory, sink: AckSink<Item>) {
    const { lanes, areas, slotCount, dimensions } = memory.layout;
    this.memory = memory;
    this.lanes = lanes.map((_, index) => new Lane(memory, index));
    this.parking = new Parking(memory);
    this.cells = areas.map((_, area) => new LeaseCells(memory, area));
    this.outboxes = areas.map((_, area) => new OutboxReader(memory, area));
    this.sharedQueues = [
      ...this.lanes.slice(0, FIRST_OWN_LANE).map((lane) => lane.ring),
      ...areas.map(({ base }) => new HintQueue(memory.words, base + DEQUE, dimensions.dequeCapacity)),
    ];
    this.sink = sink;
    this.generationMask = (1 << dimensions.generationBits) - 1;
    this.laneOfSlot = new Uint16Array(slotCount);
    for (const [index, lane] of lanes.entries())
      this.laneOfSlot.fill(index, lane.firstSlot, lane.firstSlot + lane.slots);
    this.hints = new Int32Array(slotCount);
    this.publications = new Uint32Array(slotCount).fill(dimensions.counterStart);
    this.fenced = new Uint8Array(slotCount);
    this.blockOffsets = new Int32Array(slotCount);
    this.blockSizes = new Int32Array(slotCount);
    this.areaOfWorker = new Int32Array(dimensions.threads);
    this.claimsEnded = new Int32Array(areas.length).fill(dimensions.counterStart);
  }

  /** Before starting a thread in an area that is new or has been reclaimed. */
  openArea(area: number, worker: number): void {
    const { words, layout } = this.memory;
    this.areaOfWorker[worker] = area;
    Atomics.store(words, layout.areas[area].base + RETIRE, 0);
    if (area >= this.parking.areasUsed()) Atomics.store(words, AREAS_USED, area + 1);
  }

  /** Tells a worker to finish what it has and claim nothing more. */
  retire(area: number): void {
    Atomics.store(this.memory.words, this.memory.layout.areas[area].base + RETIRE, 1);
    this.parking.wake(area);
  }

  /** Takes a slot and `size` bytes, or returns `NO_ROOM`. Fill them, then `publish`. */
  reserve(lane: Lane, size: number): number {
    if (!lane.hasFreeSlot()) return NO_ROOM;
    const offset = size === 0 ? 0 : lane.arena.allocate(size);
    if (offset === NO_ROOM) return NO_ROOM;
    if (lane.occupied === 0 && lane.index !== NORMAL_LANE) this.markSideLane(lane.index, 1);
    const slot = lane.takeSlot();
    this.blockOffsets[slot] = offset;
    this.blockSizes[slot] = size;
    return slot;
  }

  /** Where a slot's payload is in the group's bytes. */
  bytesOf(slot: number): number {
    return this.lanes[this.laneOfSlot[slot]].layout.arena + this.blockOffsets[slot];
  }

  /** Makes a reserved slot claimable, and sees that a worker will come for it. */
  publish(lane: Lane, slot: number, item: Item, flags: number): void {
    if (lane.ring.isFull()) this.dropStaleHints(lane);
    const hint = makeHint(slot, ++this.publications[slot] & this.generationMask, flags);
    if (slot >= this.items.length) this.reachEndOf(lane);
    this.items[slot] = item;
    this.hints[slot] = hint;
    markReady(this.memory, hint);
    lane.ring.push(hint);
    if (lane.index >= FIRST_OWN_LANE) this.parking.wake(this.areaOfWorker[lane.index - FIRST_OWN_LANE]);
    else if ((flags & ALONE) === 0) this.parking.afterPublish();
    // A parked worker may have items in flight, and would swallow a wake-up for a suspect.
    else this.parking.wakeAll();
  }

  /** Takes an item back and frees its slot, unless a worker has claimed it. */
  withdraw(slot: number): boolean {
    const hint = this.hints[slot];
    if (!withdraw(this.memory, hint)) return false;
    this.release(slot);
    // Busy workers may have parked because a suspect hid the items behind it.
    if ((hint & ALONE) !== 0) this.parking.wakeAll();
    return true;
  }

  /** Makes a claimed attempt's ack stale, and signals it. True if it is watched and has not returned yet. */
  fence(slot: number): boolean {
    const owner = ownerOf(this.memory, slot);
    this.fenced[slot] = 1;
    this.claimsEnded[areaOfOwner(owner)]++;
    return this.cells[areaOfOwner(owner)].signal(cellOfOwner(owner), slot);
  }

  /** True if the fenced attempt is still running, and from now on its worker starts nothing: terminate it. */
  doom(slot: number): boolean {
    const owner = ownerOf(this.memory, slot);
    return this.cells[areaOfOwner(owner)].doom(cellOfOwner(owner), slot);
  }

  /** The item whose attempt is in a slot, fenced or not. */
  itemIn(slot: number): Item | undefined {
    return this.items[slot];
  }

  hintOf(slot: number): number {
    return this.hints[slot];
  }

  /** The area that has claimed an occupied slot, or `NO_OWNER`. */
  claimantOf(slot: number): number {
    const owner = ownerOf(this.memory, slot);
    return owner === NO_OWNER ? NO_OWNER : areaOfOwner(owner);
  }

  unreadAcks(area: number): number {
    return this.outboxes[area].unread();
  }

  /** Counts an area's claims that have been acked or fenced, and wraps at 32 bits. */
  endedClaims(area: number): number {
    return this.claimsEnded[area];
  }

  /** Attempts that a worker has claimed and that are neither fenced nor drained yet. */
  openClaims(area: number): number {
    const claims = Atomics.load(this.memory.words, this.memory.layout.areas[area].base + CLAIMS);
    return Math.max(0, (claims - this.claimsEnded[area]) | 0);
  }

  /** Passes up to `limit` of a worker's acks to the sink, which must not drain in turn. Returns how many. */
  drain(area: number, limit: number): number {
    const ack = this.outboxes[area];
    const count = Math.min(ack.unread(), limit);
    for (let index = 0; index < count; index++) {
      ack.next();
      const slot = ack.slot;
      const item = this.items[slot] as Item;
      if ((ack.format & FETCH) !== 0) {
        this.sink.fetch(item, slot, area);
        continue;
      }
      if (this.fenced[slot] === 0) {
        this.claimsEnded[area]++;
        this.sink.accept(item, ack, area);
      } else {
        this.sink.drop(item, ack, area);
      }
      this.release(slot);
    }
    ack.freeBytes();
    return count;
  }

  /**
   * A worker's leases, fit to be judged against a clock read before this call. The outbox is drained after the stamps
   * are read, so however long the coordinator was busy, nothing that had finished is among them.
   */
  leases(area: number): (Lease & { item: Item })[] {
    const seen: [Lease, number][] = [];
    for (let cell = 0; cell < this.memory.layout.dimensions.cells; cell++) {
      const lease = this.cells[area].lease(cell);
      if (lease) seen.push([lease, this.publications[lease.slot]]);
    }
    if (seen.length > 0) this.drain(area, Number.POSITIVE_INFINITY);
    return seen.flatMap(([lease, publication]) => {
      const item = this.items[lease.slot];
      const current = this.publications[lease.slot] === publication && this.fenced[lease.slot] === 0;
      return item !== undefined && current ? [{ ...lease, item }] : [];
    });
  }

  /** Drains a worker's outbox, and returns what it still holds. */
  claimsOf(area: number): Claim<Item>[] {
    this.drain(area, Number.POSITIVE_INFINITY);
    const claims: Claim<Item>[] = [];
    for (const { layout, occupied } of this.lanes) {
      if (occupied === 0) continue;
      for (let slot = layout.firstSlot; slot < layout.firstSlot + layout.slots; slot++) {
        const item = this.items[slot];
        if (item === undefined) continue;
        const owner = ownerOf(this.memory, slot);
        if (owner === NO_OWNER || areaOfOwner(owner) !== area) continue;
        claims.push({ item, slot, cell: cellOfOwner(owner), fenced: this.fenced[slot] === 1 });
      }
    }
    return claims;
  }

  /**
   * After a worker's `exit`: frees its slots and readies its area for another thread. `onClaim` sees each claim while
   * its bytes are still there. The worker's deque needs no repair: others steal from it, and its successor inherits it.
   */
  reclaim(area: number, onClaim: (claim: Claim<Item>) => void): Claim<Item>[] {
    const claims = this.claimsOf(area);
    for (const claim of claims) {
      onClaim(claim);
      this.release(claim.slot);
    }
    this.claimsEnded[area] = Atomics.load(this.memory.words, this.memory.layout.areas[area].base + CLAIMS);
    this.cells[area].clear();
    this.parking.announce(area, ABSENT);
    this.parking.wakeAll();
    return claims;
  }

  /** Whether hints that any worker may follow are waiting, in a ring or in a deque. */
  hasSharedWork(): boolean {
    // Nobody clears the spent hints out of a side lane that holds no items.
    const isServed = (index: number): boolean => index >= FIRST_OWN_LANE || this.lanes[index].occupied > 0;
    return this.sharedQueues.some((queue, index) => isServed(index) && !queue.isEmpty());
  }

  /** Every item in a slot whose attempt has not been fenced. */
  currentItems(): Item[] {
    return this.items.filter((item, slot): item is Item => item !== undefined && this.fenced[slot] === 0);
  }

  private reachEndOf({ layout }: Lane): void {
    while (this.items.length < layout.firstSlot + layout.slots) this.items.push(undefined);
  }

  private release(slot: number): void {
    const lane = this.lanes[this.laneOfSlot[slot]];
    this.items[slot] = undefined;
    this.fenced[slot] = 0;
    if (this.blockSizes[slot] !== 0) lane.arena.free(this.blockOffsets[slot], this.blockSizes[slot]);
    lane.returnSlot(slot);
    if (lane.occupied === 0 && lane.index !== NORMAL_LANE) this.markSideLane(lane.index, -1);
  }

  /** Workers look at a side lane only while its bit is set, so plain items never pay for lanes. */
  private markSideLane(lane: number, change: 1 | -1): void {
    if (lane >= FIRST_OWN_LANE) this.occupiedOwnLanes += change;
    if (change === 1) Atomics.or(this.memory.words, SIDE_LANES, laneBit(lane));
    else if (lane < FIRST_OWN_LANE || this.occupiedOwnLanes === 0) {
      Atomics.and(this.memory.words, SIDE_LANES, ~laneBit(lane));
    }
  }

  /** A ring has a place for every slot, so it can fill only with the hints of items that were withdrawn or claimed. */
  private dropStaleHints(lane: Lane): void {
    const kept = new Set<number>();
    lane.ring.compact((hint) => {
      if (kept.has(slotOfHint(hint)) || !isReady(this.memory, hint)) return false;
      kept.add(slotOfHint(hint));
      return true;
    });
  }
}
