/**
 * Forked children that other workers may steal. Each area has a few offers, and an offer's bytes hold first the
 * child's input and then its outcome. The coordinator takes part only when a thread dies or an orphan will not stop.
 *
 *   empty → offered → stolen ⇄ stolen async → done → empty
 *              ↓          ↓  ↘ returned (the thief died; the owner runs the child itself) → empty
 *            empty    abandoned (the parent has gone) → empty, or doomed (the thief is terminated) → empty
 *
 *   stolen → seized (the thief does not exit; the owner runs the child itself) → doomed, or returned at that exit
 *
 * As with a slot, an offer is reused only once its thief has finished or exited. The serial in the state word tells a
 * waiting parent's descendants from later uses of the offer; should it wrap, a worker merely helps with unrelated work.
 */
import {
  ATTENTION,
  type Memory,
  OFFER_FORMAT,
  OFFER_MASK,
  OFFER_ORDER,
  OFFER_PARENT,
  OFFER_ROOT,
  OFFER_STATE,
  OFFER_WORDS,
} from '../memory/layout.js';
import type { Parking } from '../sleep/parking.js';

export const EMPTY = 0;
export const OFFERED = 1;
export const STOLEN = 2;
export const STOLEN_ASYNC = 3;
export const DONE = 4;
export const RETURNED = 5;
export const ABANDONED = 6;
export const DOOMED = 7;
export const SEIZED = 8;

export const NO_OFFER = -1;

const PHASE_MASK = 15;
const THIEF_SHIFT = 4;
const THIEF_MASK = 1023;
const SERIAL_SHIFT = 16;
const SERIAL_MASK = 0x7fff;
const INDEX_BITS = 5;
/** How far up a chain of stolen ancestors a helper looks. */
const MAX_LINEAGE = 64;

/** A ticket names one use of one offer, by its serial, its owner's area and its index there. */
function areaOf(ticket: number): number {
  return (ticket >> INDEX_BITS) & THIEF_MASK;
}

export function indexOfTicket(ticket: number): number {
  return ticket & ((1 << INDEX_BITS) - 1);
}

function ticketOf(area: number, index: number, state: number): number {
  return ((state >> SERIAL_SHIFT) << SERIAL_SHIFT) | (area << INDEX_BITS) | index;
}

function stateOf(ticket: number, phase: number, thief: number): number {
  return ((ticket >> SERIAL_SHIFT) << SERIAL_SHIFT) | (thief << THIEF_SHIFT) | phase;
}

function thiefOf(state: number): number {
  return (state >> THIEF_SHIFT) & THIEF_MASK;
}

function isRunning(phase: number): boolean {
  return phase === STOLEN || phase === STOLEN_ASYNC;
}

function isOwnerless(phase: number): boolean {
  return phase === ABANDONED || phase === DOOMED;
}

/** What an offer becomes when its owner lets go of it. It is not empty while a thief may still write to its bytes. */
function withoutOwner(ticket: number, state: number): number {
  if (isRunning(state & PHASE_MASK)) return stateOf(ticket, ABANDONED, thiefOf(state));
  return (state & PHASE_MASK) === SEIZED ? stateOf(ticket, DOOMED, thiefOf(state)) : stateOf(ticket, EMPTY, 0);
}

/** Every transition of every offer of a group. Each method says who may call it. */
export class Offers {
  private readonly memory: Memory;
  private readonly words: Int32Array;
  private readonly parking: Parking;

  constructor(memory: Memory, parking: Parking) {
    this.memory = memory;
    this.words = memory.words;
    this.parking = parking;
  }

  ownerOf(ticket: number): number {
    return areaOf(ticket);
  }

  phaseOf(ticket: number): number {
    return this.load(ticket) & PHASE_MASK;
  }

  /** Where the offer's payload is in the group's bytes. */
  bytesOf(ticket: number): number {
    const { areas, dimensions } = this.memory.layout;
    return areas[areaOf(ticket)].offerBytes + indexOfTicket(ticket) * dimensions.offerBytes;
  }

  /** The thief after its steal, or the owner once the offer is done. */
  formatOf(ticket: number): number {
    return this.words[this.at(ticket, OFFER_FORMAT)];
  }

  /** The low 32 bits of the id of the item at the root of the child's tree. */
  rootOf(ticket: number): number {
    return this.words[this.at(ticket, OFFER_ROOT)];
  }

  /** Whether any worker may have a child on offer. */
  anyListed(): boolean {
    const areas = this.parking.areasUsed();
    for (let area = 0; area < areas; area++) if (Atomics.load(this.words, this.maskIndex(area)) !== 0) return true;
    return false;
  }

  /** Makes a worker that is forking or joining notice that its work is no longer wanted. */
  alert(area: number): void {
    this.callAttention(area);
    this.parking.wake(area);
  }

  /** Owner: a ticket for an empty offer, or `NO_OFFER`. Write the bytes, then `publish`. */
  reserve(area: number): number {
    for (let index = 0; index < this.memory.layout.dimensions.offers; index++) {
      const state = this.load(ticketOf(area, index, 0));
      if ((state & PHASE_MASK) !== EMPTY) continue;
      return ticketOf(area, index, (((state >> SERIAL_SHIFT) + 1) & SERIAL_MASK) << SERIAL_SHIFT);
    }
    return NO_OFFER;
  }

  /** Owner. Thieves prefer the lowest `order`. `parent` is the stolen child that forked this one, or `NO_OFFER`. */
  publish(ticket: number, format: number, order: number, rootId: number, parent: number): void {
    this.words[this.at(ticket, OFFER_FORMAT)] = format;
    this.words[this.at(ticket, OFFER_ORDER)] = order;
    this.words[this.at(ticket, OFFER_ROOT)] = rootId;
    this.words[this.at(ticket, OFFER_PARENT)] = parent;
    Atomics.store(this.words, this.at(ticket, OFFER_STATE), stateOf(ticket, OFFERED, 0));
    Atomics.or(this.words, this.maskIndex(areaOf(ticket)), 1 << indexOfTicket(ticket));
    this.parking.afterOffer();
  }

  /** Owner: true if no thief will give the child's outcome, so that the owner must run it. */
  takeBack(ticket: number): boolean {
    const state = this.load(ticket);
    const phase = state & PHASE_MASK;
    if (phase !== OFFERED && phase !== RETURNED && phase !== SEIZED) return false;
    if (!this.swap(ticket, state, withoutOwner(ticket, state))) return false;
    this.unlist(ticket);
    return true;
  }

  /** Owner, once it has read the outcome of an offer that is done. */
  release(ticket: number): void {
    this.unlist(ticket);
    Atomics.store(this.words, this.at(ticket, OFFER_STATE), stateOf(ticket, EMPTY, 0));
  }

  /** Owner, or the coordinator for one that is lost: gives the child up. True if a thief is still running it. */
  abandon(ticket: number): boolean {
    this.unlist(ticket);
    for (;;) {
      const state = this.load(ticket);
      const running = isRunning(state & PHASE_MASK);
      if (isOwnerless(state & PHASE_MASK)) return false;
      if (!this.swap(ticket, state, withoutOwner(ticket, state))) continue;
      if (running) this.alert(thiefOf(state));
      return running;
    }
  }

  /** Any worker: the oldest child that another has on offer and that `wanted` accepts, or `NO_OFFER`. */
  find(thief: number, wanted: (ticket: number) => boolean): number {
    const areas = this.parking.areasUsed();
    for (let offset = 1; offset < areas; offset++) {
      const area = (thief + offset) % areas;
      let oldest = NO_OFFER;
      let oldestOrder = 0;
      for (let mask = Atomics.load(this.words, this.maskIndex(area)); mask !== 0; mask &= mask - 1) {
        const index = 31 - Math.clz32(mask & -mask);
        const state = this.load(ticketOf(area, index, 0));
        const ticket = ticketOf(area, index, state);
        if ((state & PHASE_MASK) !== OFFERED || !wanted(ticket)) continue;
        const order = this.words[this.at(ticket, OFFER_ORDER)];
        if (oldest !== NO_OFFER && ((order - oldestOrder) | 0) >= 0) continue;
        oldest = ticket;
        oldestOrder = order;
      }
      if (oldest !== NO_OFFER) return oldest;
    }
    return NO_OFFER;
  }

  /** Whether a child was forked, at any remove, by the stolen child `ancestor`. */
  descendsFrom(ticket: number, ancestor: number): boolean {
    let link = ticket;
    for (let step = 0; step < MAX_LINEAGE; step++) {
      link = this.words[this.at(link, OFFER_PARENT)];
      if (link === ancestor) return true;
      if (link === NO_OFFER || this.load(link) >> SERIAL_SHIFT !== link >> SERIAL_SHIFT) return false;
    }
    return false;
  }

  /** Thief. The winner may use the offer's bytes until it finishes or exits. */
  steal(ticket: number, thief: number): boolean {
    if (!this.swap(ticket, stateOf(ticket, OFFERED, 0), stateOf(ticket, STOLEN, thief))) return false;
    this.callAttention(areaOf(ticket));
    return true;
  }

  /** Thief: the child returned a promise, so a synchronous join must not wait for it. */
  markAsync(ticket: number, thief: number): void {
    if (this.swap(ticket, stateOf(ticket, STOLEN, thief), stateOf(ticket, STOLEN_ASYNC, thief))) {
      this.parking.wake(areaOf(ticket));
    }
  }

  /** Thief, once the outcome's bytes are written. False if it is doomed and must start nothing more. */
  finish(ticket: number, format: number): boolean {
    this.words[this.at(ticket, OFFER_FORMAT)] = format;
    for (;;) {
      const state = this.load(ticket);
      const phase = state & PHASE_MASK;
      if (phase === DOOMED || phase === SEIZED) return false;
      if (!this.swap(ticket, state, stateOf(ticket, phase === ABANDONED ? EMPTY : DONE, 0))) continue;
      this.parking.wake(areaOf(ticket));
      return true;
    }
  }

  /** Coordinator: whether a worker is running a child that it has stolen. */
  isThief(thief: number): boolean {
    for (let area = 0; area < this.parking.areasUsed(); area++) {
      for (let index = 0; index < this.memory.layout.dimensions.offers; index++) {
        const state = this.load(ticketOf(area, index, 0));
        const phase = state & PHASE_MASK;
        if (thiefOf(state) === thief && (isRunning(phase) || isOwnerless(phase))) return true;
      }
    }
    return false;
  }

  /** Coordinator: the area of the thief to terminate, or `NO_OFFER` if the orphan has stopped. */
  doom(ticket: number): number {
    const thief = thiefOf(this.load(ticket));
    return this.swap(ticket, stateOf(ticket, ABANDONED, thief), stateOf(ticket, DOOMED, thief)) ? thief : NO_OFFER;
  }

  /**
   * Coordinator, after a worker's `exit` and before it wakes the others: returns what the worker had stolen to its
   * owners, and abandons what it had offered. The result is the orphans that are still running.
   */
  reclaim(dead: number): number[] {
    return this.sweep(dead, (ticket) => this.takeFromDeadThief(ticket, dead));
  }

  /**
   * Coordinator: the same for a worker that has been terminated and does not exit, once its claims are fenced. It may
   * yet make a few steps, so what it had stolen is not reused before its `exit`.
   */
  evict(stuck: number): number[] {
    return this.sweep(stuck, (ticket) => this.seize(ticket, stuck));
  }

  private sweep(lost: number, takeFromThief: (ticket: number) => void): number[] {
    const orphans: number[] = [];
    const areas = this.parking.areasUsed();
    for (let area = 0; area < areas; area++) {
      for (let index = 0; index < this.memory.layout.dimensions.offers; index++) {
        const ticket = ticketOf(area, index, this.load(ticketOf(area, index, 0)));
        takeFromThief(ticket);
        if (area !== lost || this.phaseOf(ticket) === EMPTY) continue;
        // The owner may have died between abandoning a child and saying so.
        if (this.abandon(ticket) || this.phaseOf(ticket) === ABANDONED) orphans.push(ticket);
      }
    }
    Atomics.store(this.words, this.maskIndex(lost), 0);
    return orphans;
  }

  private takeFromDeadThief(ticket: number, dead: number): void {
    for (;;) {
      const state = this.load(ticket);
      const phase = state & PHASE_MASK;
      const awaited = isRunning(phase) || phase === SEIZED;
      if (thiefOf(state) !== dead || !(awaited || isOwnerless(phase))) return;
      if (this.swap(ticket, state, stateOf(state, awaited ? RETURNED : EMPTY, 0))) return;
    }
  }

  private seize(ticket: number, stuck: number): void {
    for (let state = this.load(ticket); thiefOf(state) === stuck && isRunning(state & PHASE_MASK); ) {
      if (this.swap(ticket, state, stateOf(state, SEIZED, stuck))) this.parking.wake(areaOf(ticket));
      state = this.load(ticket);
    }
  }

  private callAttention(area: number): void {
    Atomics.store(this.words, this.memory.layout.areas[area].base + ATTENTION, 1);
  }

  private unlist(ticket: number): void {
    Atomics.and(this.words, this.maskIndex(areaOf(ticket)), ~(1 << indexOfTicket(ticket)));
  }

  private maskIndex(area: number): number {
    return this.memory.layout.areas[area].base + OFFER_MASK;
  }

  private at(ticket: number, field: number): number {
    return this.memory.layout.areas[areaOf(ticket)].offers + indexOfTicket(ticket) * OFFER_WORDS + field;
  }

  private load(ticket: number): number {
    return Atomics.load(this.words, this.at(ticket, OFFER_STATE));
  }

  private swap(ticket: number, from: number, to: number): boolean {
    return Atomics.compareExchange(this.words, this.at(ticket, OFFER_STATE), from, to) === from;
  }
}
