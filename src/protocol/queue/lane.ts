/** Keeps the coordinator's record of one lane: its ring of hints, its free slots and its free bytes. */
import { Arena } from '../memory/arena.js';
import { FIRST_OWN_LANE, type LaneLayout, type Memory } from '../memory/layout.js';
import { ProducerQueue } from './hint-queue.js';

/** A lane's bit in the header's `SIDE_LANES`. */
export function laneBit(lane: number): number {
  return 1 << Math.min(lane, FIRST_OWN_LANE);
}

/** Each lane has slots and an arena of its own, so one that is full or stuck takes nothing from another. */
export class Lane {
  readonly index: number;
  readonly layout: LaneLayout;
  readonly ring: ProducerQueue;
  readonly arena: Arena;
  occupied = 0;
  /**
   * A ring of free slots. Reusing the oldest keeps consecutive items in consecutive memory. Each entry is the slot less
   * the one that its place starts with, so that a new pool has nothing to fill in.
   */
  private readonly freeSlots: Int32Array;
  private nextFree = 0;

  constructor(memory: Memory, index: number) {
    const layout = memory.layout.lanes[index];
    this.index = index;
    this.layout = layout;
    this.ring = new ProducerQueue(memory.words, layout.ring, layout.ringCapacity);
    this.arena = new Arena(layout.arenaBytes);
    this.freeSlots = new Int32Array(layout.slots);
  }

  hasFreeSlot(): boolean {
    return this.occupied < this.freeSlots.length;
  }

  takeSlot(): number {
    const slot = this.layout.firstSlot + this.nextFree + this.freeSlots[this.nextFree];
    this.nextFree = (this.nextFree + 1) & (this.freeSlots.length - 1);
    this.occupied++;
    return slot;
  }

  returnSlot(slot: number): void {
    const place = (this.nextFree - this.occupied) & (this.freeSlots.length - 1);
    this.freeSlots[place] = slot - this.layout.firstSlot - place;
    this.occupied--;
  }
}
