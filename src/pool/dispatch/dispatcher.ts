/** Moves items into the lanes of one group's shared memory, and takes them out again when they are cancelled. */
import { copyBytes, type Encoder } from '../../codec/index.js';
import { now } from '../../platform/clock.js';
import type { Timers } from '../../platform/timers.js';
import { NO_ROOM } from '../../protocol/memory/arena.js';
import { BY_PORT, BYTES, CHUNK, KIND_MASK, writeInline } from '../../protocol/memory/format.js';
import {
  FIRST_OWN_LANE,
  SLOT_ATTEMPT,
  SLOT_COUNT,
  SLOT_FORMAT,
  SLOT_ID,
  SLOT_TASK,
  SLOT_VALUE,
} from '../../protocol/memory/layout.js';
import { slotBase } from '../../protocol/memory/slot.js';
import { transition } from '../items/callbacks.js';
import type { Inputs, StoredInput } from '../items/inputs.js';
import { AFFINITY, type CancelReason, DELAY, type Item } from '../items/item.js';
import type { ItemStates } from '../items/item-states.js';
import type { GroupMemory } from '../threads/group-memory.js';
import type { Fences } from './fences.js';

/** The most that one refill copies, so that it does not hold the event loop. */
const REFILL_BYTES = 4 * 2 ** 20;

interface Parts {
  group: GroupMemory;
  fences: Fences;
  items: ItemStates;
  inputs: Inputs;
  timers: Timers;
  wakeAckLoop(): void;
}

export class Dispatcher {
  readonly group: GroupMemory;
  /** False only if every backlog is empty. */
  mayHaveBacklog = false;
  private readonly items: ItemStates;
  private readonly parts: Parts;

  constructor(parts: Parts) {
    this.group = parts.group;
    this.items = parts.items;
    this.parts = parts;
  }

  /** How many unsettled items are running, or could be if the workers were quick enough. */
  runnable(): number {
    const { concurrency, capacity, routes } = this.group;
    const { fences } = this.parts;
    let runnable = -fences.count();
    for (const { lane } of routes) {
      runnable += lane.index < FIRST_OWN_LANE ? lane.occupied : Math.min(lane.occupied, concurrency);
    }
    return Math.max(0, Math.min(runnable, capacity - fences.cellsHeld()));
  }

  /** Whether one more item would start at once. */
  hasFreeCell(): boolean {
    return this.runnable() + this.parts.fences.cellsHeld() < this.group.capacity;
  }

  /** Sends an item to its lane, once `delayMs` has passed and nothing else holds it back. */
  sendAfter(item: Item, delayMs: number): void {
    if (delayMs > 0) {
      const extras = item.ownExtras();
      extras.holds |= DELAY;
      extras.timer = this.parts.timers.after(delayMs, () => this.release(item, DELAY));
    }
    if (item.extras.holds === 0) this.place(item);
    else this.items.hold(item);
  }

  /** Ends one of the things that hold an item back. */
  release(item: Item, hold: number): void {
    const extras = item.ownExtras();
    extras.holds &= ~hold;
    if (item.state !== 'held' || extras.holds !== 0) return;
    // Time behind a delay is no wait in the queue, but time behind another item is.
    if (extras.observation !== undefined && hold !== AFFINITY) extras.observation.queuedAt = now();
    this.place(item);
    this.parts.wakeAckLoop();
  }

  /** Publishes an item whose input is inline or stored, or queues it behind those that wait for the same lane. */
  place(item: Item): void {
    const isNext = item.route.backlog.first === undefined || item.extras.nesting !== undefined;
    if (isNext && this.publishStored(item)) return;
    this.items.backlog(item);
    this.mayHaveBacklog = true;
  }

  /** The same for an input that is still in its encoder, and has no externals. */
  placeEncoded(item: Item, encoder: Encoder): void {
    const { slotTable, bytes } = this.group;
    const { backlog, lane, maxInputBytes, openSlots } = item.route;
    const fits = backlog.first === undefined && item.size <= maxInputBytes && lane.occupied < openSlots;
    const slot = fits ? slotTable.reserve(lane, item.size) : NO_ROOM;
    if (slot === NO_ROOM) {
      item.input = this.parts.inputs.store(encoder);
      this.place(item);
      return;
    }
    const offset = slotTable.bytesOf(slot);
    encoder.writeTo(bytes, offset);
    this.publish(item, slot, item.format, offset);
  }

  /** Moves waiting items into the slots that acks have freed. Says whether it moved any. */
  refill(): boolean {
    let moved = false;
    this.mayHaveBacklog = false;
    for (const { backlog } of this.group.routes) {
      let bytes = 0;
      for (let item = backlog.first; item !== undefined && bytes < REFILL_BYTES; item = backlog.first) {
        if (!this.publishStored(item)) break;
        moved = true;
        bytes += item.size;
      }
      if (backlog.first !== undefined) this.mayHaveBacklog = true;
    }
    return moved;
  }

  /** Gives a published item a copy of its input that outlasts its slot. */
  keepInput(item: Item): void {
    const { bytes, slotTable } = this.group;
    this.parts.inputs.keep(item, bytes, slotTable.bytesOf(item.slot));
  }

  /** Rejects an item wherever it is. If it is running, it is signalled, and its outcome will be dropped. */
  cancel(item: Item, error: unknown, reason: CancelReason): void {
    transition(() => {
      if (item.state === 'settled' || this.withdraw(item, error, reason)) return;
      this.parts.fences.fence(item, reason === 'deadline' ? reason : 'abort', 'cancelled', error);
      this.items.fail(item, error, reason);
      this.parts.wakeAckLoop();
    });
  }

  /** Rejects an unsettled item unless a worker has claimed it, and says whether it did. */
  withdraw(item: Item, error: unknown, reason: CancelReason): boolean {
    if (item.state === 'published' && !this.group.slotTable.withdraw(item.slot)) return false;
    this.items.fail(item, error, reason);
    this.parts.wakeAckLoop();
    return true;
  }

  private publishStored(item: Item): boolean {
    const { slotTable, capacity, bytes } = this.group;
    const { lane, maxInputBytes, openSlots } = item.route;
    const { format, size } = item;
    // The items that fill the lane may be waiting for a nested one, so that must not wait for them.
    const isNested = item.extras.nesting !== undefined;
    if (isNested ? !lane.hasFreeSlot() : lane.occupied >= openSlots) return false;
    if ((format & KIND_MASK) < BYTES) {
      this.publish(item, slotTable.reserve(lane, 0), format, 0);
      return true;
    }
    const stored = item.input as StoredInput;
    const fits = stored.externals === undefined && size <= maxInputBytes;
    const slot = fits ? slotTable.reserve(lane, size) : NO_ROOM;
    if (slot === NO_ROOM) {
      // An arena that is full of large inputs must not leave workers idle.
      if (fits && lane.occupied > capacity && !isNested) return false;
      stored.isOwed = true;
      this.publish(item, slotTable.reserve(lane, 0), (format & ~KIND_MASK) | BY_PORT, 0);
      return true;
    }
    const offset = slotTable.bytesOf(slot);
    copyBytes(stored.region, stored.offset, bytes, offset, size);
    item.input = undefined;
    this.publish(item, slot, format, offset);
    return true;
  }

  private publish(item: Item, slot: number, format: number, offset: number): void {
    const { memory, slotTable } = this.group;
    const { words } = memory;
    const { extras } = item;
    const base = slotBase(memory, slot);
    const kind = format & KIND_MASK;
    words[base + SLOT_TASK] = item.task.number;
    words[base + SLOT_FORMAT] = format;
    words[base + SLOT_ATTEMPT] = extras.attempt;
    memory.floats[(base + SLOT_ID) >> 1] = item.id;
    if (kind < BYTES) writeInline(memory, base + SLOT_VALUE, kind, item.input);
    else words[base + SLOT_VALUE] = offset;
    if ((format & CHUNK) !== 0) words[base + SLOT_COUNT] = extras.batch?.inputCount ?? extras.batch?.weight ?? 1;
    this.items.publish(item, slot);
    slotTable.publish(item.route.lane, slot, item, extras.flags);
    extras.nesting?.published(slotTable.hintOf(slot));
  }
}
