/**
 * A lease cell holds the shared state of one running attempt that can expire or be cancelled: its timestamps, and
 * whether it is still wanted. A heartbeat only ever raises a stamp, to a time that was read while its attempt held the
 * cell, so one written late renews no other.
 *
 *   empty → held → signalled → doomed      the worker takes and leaves a cell; the coordinator signals and dooms
 *
 * Leaving and dooming race on one word. Either the attempt has returned and its thread is spared, or the worker learns
 * that it is doomed before it can start anything else.
 */
import {
  CELL_BEAT,
  CELL_PROGRESS,
  CELL_STARTED,
  CELL_STATE,
  CELL_WORDS,
  type Memory,
  PULSE,
  SIGNALS,
} from '../memory/layout.js';
import { areaOfOwner, cellOfOwner, makeOwner, NO_OWNER, ownerOf } from '../memory/slot.js';

const EMPTY = 0;
const HELD = 1;
const SIGNALLED = 2;
const DOOMED = 3;
const PHASE_BITS = 2;
const PHASE_MASK = 3;

/** A watched attempt as the coordinator saw it. Times are in milliseconds on the clock that all threads share. */
export interface Lease {
  slot: number;
  cell: number;
  startedAt: number;
  renewedAt: number;
}

function microseconds(ms: number): bigint {
  return BigInt(Math.ceil(ms * 1000));
}

export class LeaseCells {
  private readonly memory: Memory;
  private readonly words: Int32Array;
  private readonly area: number;
  private readonly base: number;
  private readonly first: number;

  constructor(memory: Memory, area: number) {
    this.memory = memory;
    this.words = memory.words;
    this.area = area;
    this.base = memory.layout.areas[area].base;
    this.first = memory.layout.areas[area].cells;
  }

  /** Worker only, before it claims `slot`: no claim is ever without its stamp. */
  take(cell: number, slot: number, now: number): void {
    this.stamp(this.at(cell, CELL_STARTED), now);
    Atomics.store(this.words, this.at(cell, CELL_STATE), (slot << PHASE_BITS) | HELD);
  }

  /** Worker only, after its ack or a lost claim. False if the worker is doomed and must start nothing more. */
  leave(cell: number): boolean {
    return (Atomics.exchange(this.words, this.at(cell, CELL_STATE), EMPTY) & PHASE_MASK) !== DOOMED;
  }

  /** Worker only. */
  heartbeat(cell: number, now: number): void {
    this.raise(this.at(cell, CELL_BEAT), now);
  }

  /** Worker only, for a stolen child. Since reading the clock it has seen that `slot` still holds its root item. */
  heartbeatAsThief(slot: number, now: number): void {
    const owner = ownerOf(this.memory, slot);
    if (owner === NO_OWNER) return;
    const cell = this.memory.layout.areas[areaOfOwner(owner)].cells + cellOfOwner(owner) * CELL_WORDS;
    if (Atomics.load(this.words, cell + CELL_STATE) === ((slot << PHASE_BITS) | HELD))
      this.raise(cell + CELL_BEAT, now);
  }

  /** Worker only: shows that its event loop still turns. */
  pulse(now: number): void {
    this.stamp(this.base + PULSE, now);
  }

  /** The index of the word in which a chunk keeps the element that it is on, for the coordinator to read after `exit`. */
  progressIndex(cell: number): number {
    return this.at(cell, CELL_PROGRESS);
  }

  isSignalled(cell: number): boolean {
    return (Atomics.load(this.words, this.at(cell, CELL_STATE)) & PHASE_MASK) >= SIGNALLED;
  }

  /** Advances after every signal, so that a worker with many cells need not read them all before each claim. */
  signalCount(): number {
    return Atomics.load(this.words, this.base + SIGNALS);
  }

  /** Coordinator only. Fails if the attempt has returned, and then its ack is already in the outbox. */
  signal(cell: number, slot: number): boolean {
    if (!this.advance(cell, slot, HELD, SIGNALLED)) return false;
    Atomics.add(this.words, this.base + SIGNALS, 1);
    return true;
  }

  /** Coordinator only. The thread may be terminated if, and only if, this succeeds. */
  doom(cell: number, slot: number): boolean {
    return this.advance(cell, slot, SIGNALLED, DOOMED);
  }

  /** Coordinator only. The stamps are read after the claim was seen, so they are the claim's own or later ones. */
  lease(cell: number): Lease | undefined {
    const state = Atomics.load(this.words, this.at(cell, CELL_STATE));
    const slot = state >> PHASE_BITS;
    if ((state & PHASE_MASK) !== HELD || ownerOf(this.memory, slot) !== makeOwner(this.area, cell)) return undefined;
    const startedAt = this.read(this.at(cell, CELL_STARTED));
    return { slot, cell, startedAt, renewedAt: Math.max(startedAt, this.read(this.at(cell, CELL_BEAT))) };
  }

  lastPulse(): number {
    return this.read(this.base + PULSE);
  }

  /** Coordinator only, after the worker's `exit`. */
  clear(): void {
    for (let cell = 0; cell < this.memory.layout.dimensions.cells; cell++) this.leave(cell);
  }

  private at(cell: number, field: number): number {
    return this.first + cell * CELL_WORDS + field;
  }

  private advance(cell: number, slot: number, from: number, to: number): boolean {
    const expected = (slot << PHASE_BITS) | from;
    const next = (slot << PHASE_BITS) | to;
    return Atomics.compareExchange(this.words, this.at(cell, CELL_STATE), expected, next) === expected;
  }

  private stamp(at: number, now: number): void {
    Atomics.store(this.memory.stamps, at >> 1, microseconds(now));
  }

  private raise(at: number, now: number): void {
    const stamp = microseconds(now);
    for (let seen = Atomics.load(this.memory.stamps, at >> 1); seen < stamp; ) {
      const found = Atomics.compareExchange(this.memory.stamps, at >> 1, seen, stamp);
      if (found === seen) return;
      seen = found;
    }
  }

  private read(at: number): number {
    return Number(Atomics.load(this.memory.stamps, at >> 1)) / 1000;
  }
}
