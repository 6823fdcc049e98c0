import { copyBytes, type Encoder, Region } from '../../codec/index.js';
import { Offers } from '../../protocol/fork/offers.js';
import { NO_ROOM } from '../../protocol/memory/arena.js';
import { BY_PORT, BYTES, CHUNK, KIND_MASK, writeInline } from '../../protocol/memory/format.js';
import {
  createMemory,
  FIRST_OWN_LANE,
  type Memory,
  SLOT_ATTEMPT,
  SLOT_COUNT,
  SLOT_FORMAT,
  SLOT_ID,
  SLOT_TASK,
  SLOT_VALUE,
} from '../../protocol/memory/layout.js';
import { slotBase } from '../../protocol/memory/slot.js';
import type { Lane } from '../../protocol/queue/lane.js';
import { SlotTable } from '../../protocol/queue/slot-table.js';
import { Affinity } from '../admission/affinity.js';
import type { Coordinator } from '../coordinator.js';
import type { StoredInput } from '../items/inputs.js';
import { IN_BACKLOG, IN_HAND, type Item, ItemList } from '../items/item.js';
import { Watchdog } from '../recovery/watchdog.js';
import type { GroupSettings } from '../settings.js';
import { ForkRelay } from '../threads/fork-relay.js';
import { Crew } from '../threads/supervisor.js';
import { Acks } from './acks.js';
import { dimensionsOf } from './dimensions.js';

/** The most that one refill copies, so that it does not hold the event loop. */
const REFILL_BYTES = 4 * 2 ** 20;

/** A lane, and the items that wait for room in it. */
export interface Route {
  readonly group: Group;
  readonly lane: Lane;
  readonly backlog: ItemList;
  /** A larger input goes by port, so that several always fit in the arena at once. */
  readonly maxInputBytes: number;
}

/** One class of workers: their shared memory, and the way of an item into it. */
export class Group {
  readonly settings: GroupSettings;
  /** The most attempts that can be in flight. */
  readonly capacity: number;
  readonly memory: Memory;
  readonly bytes: Region;
  readonly acks: Acks;
  readonly slotTable: SlotTable<Item>;
  readonly offers: Offers;
  readonly routes: Route[];
  readonly crew: Crew;
  readonly watchdog: Watchdog;
  readonly affinity: Affinity;
  readonly relay: ForkRelay;
  backlogged = 0;
  private readonly coordinator: Coordinator;

  constructor(coordinator: Coordinator, settings: GroupSettings) {
    this.coordinator = coordinator;
    this.settings = settings;
    this.capacity = settings.threads * settings.concurrency;
    this.memory = createMemory(dimensionsOf(settings));
    this.bytes = new Region(new SharedArrayBuffer(this.memory.layout.bytes));
    this.acks = new Acks(coordinator, this);
    this.slotTable = new SlotTable(this.memory, this.acks);
    this.offers = new Offers(this.memory, this.slotTable.parking);
    this.routes = this.slotTable.lanes.map((lane) => ({
      group: this,
      lane,
      backlog: new ItemList(),
      maxInputBytes: lane.layout.arenaBytes / 4,
    }));
    this.crew = new Crew(coordinator, this);
    this.watchdog = new Watchdog(coordinator, this);
    this.affinity = new Affinity(coordinator, this);
    this.relay = new ForkRelay(coordinator, this);
  }

  /** Slots in use, by attempts that are waiting, running or fenced. */
  occupied(): number {
    let occupied = 0;
    for (const { lane } of this.routes) occupied += lane.occupied;
    return occupied;
  }

  /** How many unsettled items are running, or could be if the workers were quick enough. */
  runnable(): number {
    const { concurrency } = this.settings;
    let runnable = -this.watchdog.fencedCount();
    for (const { lane } of this.routes) {
      runnable += lane.index < FIRST_OWN_LANE ? lane.occupied : Math.min(lane.occupied, concurrency);
    }
    return Math.max(0, Math.min(runnable, this.capacity - this.watchdog.fencedCells()));
  }

  hasFreeCell(): boolean {
    return this.runnable() + this.watchdog.fencedCells() < this.capacity;
  }

  /** Publishes an item whose input is inline or stored, or queues it behind those that wait for the same lane. */
  place(item: Item): void {
    const { backlog } = item.route;
    if (backlog.first === undefined && this.publishStored(item)) return;
    item.slot = IN_BACKLOG;
    backlog.push(item);
    this.backlogged++;
  }

  /** The same for an input that is still in its encoder, and has no externals. */
  placeEncoded(item: Item, encoder: Encoder): void {
    const { backlog, lane, maxInputBytes } = item.route;
    const fits = backlog.first === undefined && item.size <= maxInputBytes;
    const slot = fits ? this.slotTable.reserve(lane, item.size) : NO_ROOM;
    if (slot === NO_ROOM) {
      item.input = this.coordinator.inputs.store(encoder);
      this.place(item);
      return;
    }
    const offset = this.slotTable.bytesOf(slot);
    encoder.writeTo(this.bytes, offset);
    this.publish(item, slot, item.format, offset);
  }

  /** Moves waiting items into the slots that acks have freed. Says whether it moved any. */
  refill(): boolean {
    const before = this.backlogged;
    for (const { backlog } of this.routes) {
      let bytes = 0;
      for (let item = backlog.first; item !== undefined && bytes < REFILL_BYTES; item = backlog.first) {
        if (!this.publishStored(item)) break;
        backlog.remove(item);
        this.backlogged--;
        bytes += item.size;
      }
    }
    return this.backlogged < before;
  }

  leaveBacklog(item: Item): void {
    item.route.backlog.remove(item);
    item.slot = IN_HAND;
    this.backlogged--;
  }

  /** Gives an item a copy of its input that outlasts `slot`. */
  salvage(item: Item, slot: number): void {
    this.coordinator.inputs.salvage(item, this.bytes, this.slotTable.bytesOf(slot));
  }

  private publishStored(item: Item): boolean {
    const { lane, maxInputBytes } = item.route;
    const { format, size } = item;
    if (!lane.hasFreeSlot()) return false;
    if ((format & KIND_MASK) < BYTES) {
      this.publish(item, this.slotTable.reserve(lane, 0), format, 0);
      return true;
    }
    const stored = item.input as StoredInput;
    const fits = stored.externals === undefined && size <= maxInputBytes;
    const slot = fits ? this.slotTable.reserve(lane, size) : NO_ROOM;
    if (slot === NO_ROOM) {
      // An arena that is full of large inputs must not leave workers idle.
      if (fits && lane.occupied > this.capacity) return false;
      this.publish(item, this.slotTable.reserve(lane, 0), (format & ~KIND_MASK) | BY_PORT, 0);
      return true;
    }
    const offset = this.slotTable.bytesOf(slot);
    copyBytes(stored.region, stored.offset, this.bytes, offset, size);
    item.input = undefined;
    this.publish(item, slot, format, offset);
    return true;
  }

  private publish(item: Item, slot: number, format: number, offset: number): void {
    const { memory } = this;
    const { words } = memory;
    const { extras } = item;
    const base = slotBase(memory, slot);
    const kind = format & KIND_MASK;
    words[base + SLOT_TASK] = item.task.number;
    words[base + SLOT_FORMAT] = format;
    words[base + SLOT_ATTEMPT] = extras === undefined ? 1 : extras.attempt;
    memory.floats[(base + SLOT_ID) >> 1] = item.id;
    if (kind < BYTES) writeInline(memory, base + SLOT_VALUE, kind, item.input);
    else words[base + SLOT_VALUE] = offset;
    if ((format & CHUNK) !== 0) words[base + SLOT_COUNT] = extras?.batch?.weight ?? 1;
    item.slot = slot;
    this.slotTable.publish(
      item.route.lane,
      slot,
      item,
      extras === undefined ? this.coordinator.plainFlags : extras.flags,
    );
  }
}
