/**
 * A slot holds one attempt at one item, and its state word is the truth about who may run it.
 *
 *   ready    tag (generation, alone, watched) | READY       written by the coordinator
 *   claimed  area | cell                      | CLAIMED     by one worker's CAS, and nobody changes it under them
 *   0        withdrawn by the coordinator's CAS, or never used
 *
 * A hint is a slot number and the tag that it was published with. The generation only stops an old hint from starting
 * a new item ahead of its turn: a worker reads a slot after winning it, and a slot never changes lanes, so a hint that
 * matches by wrap-around is still a hint to an item that this worker may run.
 */
import { type Memory, SLOT_STATE, SLOT_WORDS } from './layout.js';

/** The claimant takes a cell and stamps a lease, so that the attempt can be timed, signalled and doomed. */
export const WATCHED = 1;
/** A suspect: only a worker with nothing in flight may claim it, and then claims nothing else. */
export const ALONE = 2;

const FLAG_BITS = 2;
export const MAX_GENERATION_BITS = 8;
const TAG_BITS = FLAG_BITS + MAX_GENERATION_BITS;
const TAG_MASK = (1 << TAG_BITS) - 1;

const PHASE_BITS = 2;
const PHASE_MASK = (1 << PHASE_BITS) - 1;
const READY = 1;
const CLAIMED = 2;

const CELL_BITS = 12;
export const MAX_CELLS = 1 << CELL_BITS;
export const NO_OWNER = -1;

export function makeHint(slot: number, generation: number, flags: number): number {
  return (slot << TAG_BITS) | (generation << FLAG_BITS) | flags;
}

export function slotOfHint(hint: number): number {
  return hint >> TAG_BITS;
}

export function makeOwner(area: number, cell: number): number {
  return (area << CELL_BITS) | cell;
}

export function areaOfOwner(owner: number): number {
  return owner >> CELL_BITS;
}

export function cellOfOwner(owner: number): number {
  return owner & (MAX_CELLS - 1);
}

/** The index of a slot's first word. */
export function slotBase(memory: Memory, slot: number): number {
  return memory.layout.slots + slot * SLOT_WORDS;
}

/** The index, among the floats, of when a timed attempt started; when it ended comes next. Written before the ack. */
export function timesOf(memory: Memory, slot: number): number {
  return (memory.layout.times >> 1) + 2 * slot;
}

function readyState(hint: number): number {
  return ((hint & TAG_MASK) << PHASE_BITS) | READY;
}

/** The flags in a slot's state word, if that says that it is ready. */
export function readyFlagsOf(state: number): number | undefined {
  return (state & PHASE_MASK) === READY ? (state >> PHASE_BITS) & ((1 << FLAG_BITS) - 1) : undefined;
}

function stateIndex(memory: Memory, hint: number): number {
  return slotBase(memory, slotOfHint(hint)) + SLOT_STATE;
}

/** Coordinator only, once the slot's fields and bytes are written. */
export function markReady(memory: Memory, hint: number): void {
  Atomics.store(memory.words, stateIndex(memory, hint), readyState(hint));
}

export function isReady(memory: Memory, hint: number): boolean {
  return Atomics.load(memory.words, stateIndex(memory, hint)) === readyState(hint);
}

/** Workers only. The winner may read the slot and its bytes until it acks or exits. */
export function claim(memory: Memory, hint: number, owner: number): boolean {
  const ready = readyState(hint);
  const claimed = (owner << PHASE_BITS) | CLAIMED;
  return Atomics.compareExchange(memory.words, stateIndex(memory, hint), ready, claimed) === ready;
}

/** Coordinator only. Fails if a worker has claimed the slot. */
export function withdraw(memory: Memory, hint: number): boolean {
  const ready = readyState(hint);
  return Atomics.compareExchange(memory.words, stateIndex(memory, hint), ready, 0) === ready;
}

/** Who claimed the slot last. An ack does not clear this, so it means something only while the slot is occupied. */
export function ownerOf(memory: Memory, slot: number): number {
  const state = Atomics.load(memory.words, slotBase(memory, slot) + SLOT_STATE);
  return (state & PHASE_MASK) === CLAIMED ? state >> PHASE_BITS : NO_OWNER;
}
