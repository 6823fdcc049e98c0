/**
 * A seat is where a worker shows one watched attempt: its lease, and whether it is still wanted. A heartbeat only
 * ever raises a stamp, to a time that was read while its attempt held the seat, so one written late renews no other.
 *
 *   empty → held → signalled → doomed      the worker takes and leaves a seat; the coordinator signals and dooms
 *
 * Leaving and dooming race on one word. Either the attempt has returned and its thread is spared, or the worker learns
 * that it is doomed before it can start anything else.
 */
import {
  type Memory,
  PULSE,
  SEAT_BEAT,
  SEAT_PROGRESS,
  SEAT_STARTED,
  SEAT_STATE,
  SEAT_WORDS,
  SIGNALS,
} from './layout.js';
import { berthOfOwner, makeOwner, NO_OWNER, ownerOf, seatOfOwner } from './slot.js';

const EMPTY = 0;
const HELD = 1;
const SIGNALLED = 2;
const DOOMED = 3;
const PHASE_BITS = 2;
const PHASE_MASK = 3;

/** A watched attempt as the coordinator saw it. Times are in milliseconds on the clock that all threads share. */
export interface Lease {
  slot: number;
  seat: number;
  startedAt: number;
  renewedAt: number;
}

function microseconds(ms: number): bigint {
  return BigInt(Math.ceil(ms * 1000));
}

export class Seats {
  private readonly memory: Memory;
  private readonly words: Int32Array;
  private readonly berth: number;
  private readonly base: number;
  private readonly first: number;

  constructor(memory: Memory, berth: number) {
    this.memory = memory;
    this.words = memory.words;
    this.berth = berth;
    this.base = memory.layout.berths[berth].base;
    this.first = memory.layout.berths[berth].seats;
  }

  /** Worker only, before it claims `slot`: no claim is ever without its stamp. */
  take(seat: number, slot: number, now: number): void {
    this.stamp(this.at(seat, SEAT_STARTED), now);
    Atomics.store(this.words, this.at(seat, SEAT_STATE), (slot << PHASE_BITS) | HELD);
  }

  /** Worker only, after its ack or a lost claim. False if the worker is doomed and must start nothing more. */
  leave(seat: number): boolean {
    return (Atomics.exchange(this.words, this.at(seat, SEAT_STATE), EMPTY) & PHASE_MASK) !== DOOMED;
  }

  /** Worker only. */
  heartbeat(seat: number, now: number): void {
    this.raise(this.at(seat, SEAT_BEAT), now);
  }

  /** Worker only, for a stolen child. Since reading the clock it has seen that `slot` still holds its root item. */
  heartbeatAsGuest(slot: number, now: number): void {
    const owner = ownerOf(this.memory, slot);
    if (owner === NO_OWNER) return;
    const seat = this.memory.layout.berths[berthOfOwner(owner)].seats + seatOfOwner(owner) * SEAT_WORDS;
    if (Atomics.load(this.words, seat + SEAT_STATE) === ((slot << PHASE_BITS) | HELD))
      this.raise(seat + SEAT_BEAT, now);
  }

  /** Worker only: shows that its event loop still turns. */
  pulse(now: number): void {
    this.stamp(this.base + PULSE, now);
  }

  /** The index of the word in which a chunk keeps the element that it is on, for the coordinator to read after `exit`. */
  progressIndex(seat: number): number {
    return this.at(seat, SEAT_PROGRESS);
  }

  isSignalled(seat: number): boolean {
    return (Atomics.load(this.words, this.at(seat, SEAT_STATE)) & PHASE_MASK) >= SIGNALLED;
  }

  /** Advances after every signal, so that a worker with many seats need not read them all before each claim. */
  signalCount(): number {
    return Atomics.load(this.words, this.base + SIGNALS);
  }

  /** Coordinator only. Fails if the attempt has returned, and then its ack is already in the outbox. */
  signal(seat: number, slot: number): boolean {
    if (!this.advance(seat, slot, HELD, SIGNALLED)) return false;
    Atomics.add(this.words, this.base + SIGNALS, 1);
    return true;
  }

  /** Coordinator only. The thread may be terminated if, and only if, this succeeds. */
  doom(seat: number, slot: number): boolean {
    return this.advance(seat, slot, SIGNALLED, DOOMED);
  }

  /** Coordinator only. The stamps are read after the claim was seen, so they are the claim's own or later ones. */
  lease(seat: number): Lease | undefined {
    const state = Atomics.load(this.words, this.at(seat, SEAT_STATE));
    const slot = state >> PHASE_BITS;
    if ((state & PHASE_MASK) !== HELD || ownerOf(this.memory, slot) !== makeOwner(this.berth, seat)) return undefined;
    const startedAt = this.read(this.at(seat, SEAT_STARTED));
    return { slot, seat, startedAt, renewedAt: Math.max(startedAt, this.read(this.at(seat, SEAT_BEAT))) };
  }

  lastPulse(): number {
    return this.read(this.base + PULSE);
  }

  /** Coordinator only, after the worker's `exit`. */
  clear(): void {
    for (let seat = 0; seat < this.memory.layout.shape.seats; seat++) this.leave(seat);
  }

  private at(seat: number, field: number): number {
    return this.first + seat * SEAT_WORDS + field;
  }

  private advance(seat: number, slot: number, from: number, to: number): boolean {
    const expected = (slot << PHASE_BITS) | from;
    const next = (slot << PHASE_BITS) | to;
    return Atomics.compareExchange(this.words, this.at(seat, SEAT_STATE), expected, next) === expected;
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
