/**
 * A seat is where a worker shows one watched attempt: its lease, and whether it is still wanted. Seats are in the
 * worker's own berth, so a stamp written late can touch nobody else's lease.
 *
 *   empty → held → signalled → doomed      the worker takes and leaves a seat; the coordinator signals and dooms
 *
 * Leaving and dooming race on one word. Either the attempt has returned and its thread is spared, or the worker learns
 * that it is doomed before it can start anything else.
 */
import {
  GUEST_BEAT,
  GUEST_ROOT,
  type Memory,
  PULSE,
  SEAT_BEAT,
  SEAT_PROGRESS,
  SEAT_STARTED,
  SEAT_STATE,
  SEAT_WORDS,
  SIGNALS,
} from './layout.js';
import { makeOwner, ownerOf } from './slot.js';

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
    this.stamp(this.at(seat, SEAT_BEAT), now);
  }

  /** Worker only: a heartbeat from a stolen child, whose root item sits on another worker. */
  heartbeatAsGuest(rootId: number, now: number): void {
    this.stamp(this.base + GUEST_BEAT, now);
    Atomics.store(this.words, this.base + GUEST_ROOT, rootId);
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

  /** When this worker last sent a heartbeat for a child of the root item, or 0. */
  guestBeat(rootId: number): number {
    return Atomics.load(this.words, this.base + GUEST_ROOT) === (rootId | 0) ? this.read(this.base + GUEST_BEAT) : 0;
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
    Atomics.store(this.memory.stamps, at >> 1, BigInt(Math.ceil(now * 1000)));
  }

  private read(at: number): number {
    return Number(Atomics.load(this.memory.stamps, at >> 1)) / 1000;
  }
}
