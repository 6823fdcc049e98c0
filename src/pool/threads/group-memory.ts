/** Lays out the shared memory of one group of workers, and holds the coordinator's views on it. */
import { CHANNEL_BYTES } from '../../codec/channel-format.js';
import { Region } from '../../codec/index.js';
import { Offers } from '../../protocol/fork/offers.js';
import {
  createMemory,
  type Dimensions,
  FIRST_OWN_LANE,
  type Memory,
  nextPowerOfTwo,
} from '../../protocol/memory/layout.js';
import { MAX_GENERATION_BITS } from '../../protocol/memory/slot.js';
import { type AckSink, SlotTable } from '../../protocol/queue/slot-table.js';
import type { Item, Route } from '../items/item.js';
import { LinkedList } from '../items/linked-list.js';

export interface GroupSize {
  readonly threads: number;
  readonly concurrency: number;
  /** Whether the pool has host functions, whose calls to the pool need spare lease cells. */
  readonly hasHost?: boolean;
}

/** How deep tasks and host functions may call each other. Each level takes a lease cell. */
export const MAX_NESTING = 16;
/** With no more than this many nested items of each depth in the lanes, a deeper one always finds a slot. */
export const ITEMS_PER_DEPTH = 96;
const NESTED_SLOTS = MAX_NESTING * ITEMS_PER_DEPTH;

const MIB = 2 ** 20;
/** Areas for the replacements of threads that cannot be terminated. */
const SPARE_AREAS = 4;
/** Every counter wraps within a pool's first moments, so that wrapping is no rare path. */
const COUNTER_START = 2 ** 31 - 1024;

/** The sizes of a group's shared memory. Pages that are never touched cost nothing. */
function dimensionsOf({ threads, concurrency, hasHost }: GroupSize): Dimensions {
  const lane = (leastSlots: number, inFlight: number, arenaBytes: number, spare = 0): Dimensions['normalLane'] => {
    const slots = nextPowerOfTwo(Math.max(leastSlots, 2 * inFlight) + spare);
    return { slots, ringCapacity: 2 * slots, arenaBytes };
  };
  return {
    threads,
    areas: threads + SPARE_AREAS,
    cells: concurrency + (hasHost ? MAX_NESTING : 0),
    normalLane: lane(8192, threads * Math.max(concurrency, 64), 128 * MIB),
    sideLane: lane(2048, threads * concurrency, 16 * MIB),
    ownLane: lane(threads <= 16 ? 1024 : 128, concurrency, MIB, hasHost ? NESTED_SLOTS : 0),
    dequeCapacity: 64,
    outboxBytes: threads <= 32 ? 4 * MIB : MIB,
    offers: 32,
    offerBytes: 4096,
    generationBits: MAX_GENERATION_BITS,
    counterStart: COUNTER_START,
  };
}

export class GroupMemory implements GroupSize {
  readonly threads: number;
  readonly concurrency: number;
  /** The most attempts that can be in flight. */
  readonly capacity: number;
  readonly memory: Memory;
  readonly bytes: Region;
  readonly slotTable: SlotTable<Item>;
  readonly offers: Offers;
  /** By lane. */
  readonly routes: Route[];

  constructor(group: number, size: GroupSize, acks: AckSink<Item>) {
    this.threads = size.threads;
    this.concurrency = size.concurrency;
    this.capacity = size.threads * size.concurrency;
    this.memory = createMemory(dimensionsOf(size));
    this.bytes = new Region(new SharedArrayBuffer(this.channelOf(this.memory.layout.areas.length)));
    this.slotTable = new SlotTable(this.memory, acks);
    this.offers = new Offers(this.memory, this.slotTable.parking);
    this.routes = this.slotTable.lanes.map((lane) => {
      const { slots, arenaBytes } = lane.layout;
      const hasSpare = size.hasHost && lane.index >= FIRST_OWN_LANE && slots > NESTED_SLOTS;
      const openSlots = hasSpare ? slots - NESTED_SLOTS : slots;
      return { group, lane, backlog: new LinkedList<Item>(), maxInputBytes: arenaBytes / 4, openSlots };
    });
  }

  /** Where in `bytes` an area's channel is. */
  channelOf(area: number): number {
    return this.memory.layout.bytes + area * CHANNEL_BYTES;
  }

  /** Slots in use, by attempts that are waiting, running or fenced. */
  occupied(): number {
    let occupied = 0;
    for (const { lane } of this.routes) occupied += lane.occupied;
    return occupied;
  }

  /** Which of its calls the batch in a lease cell has reached. */
  batchPosition(area: number, cell: number): number {
    return Atomics.load(this.memory.words, this.slotTable.cells[area].progressIndex(cell));
  }
}
