/** Describes a scenario: its items, its workers, and the faults that may strike them. */
import { FIRST_OWN_LANE, NORMAL_LANE } from '../../../src/protocol/memory/layout.js';

/** A task's forked children, and theirs. */
export type Tree = Tree[];

export interface ItemSpec {
  /** By default the normal one. */
  lane?: number;
  /** The size of an input in the arena, and of a result in the outbox's 16 bytes. Otherwise they are inline. */
  inputBytes?: number;
  resultBytes?: number;
  /** The input travels by port, so the claimant has to ask for it. */
  byPort?: boolean;
  /** The task returns a promise, so its worker goes on. */
  async?: boolean;
  /** It has a lease, may send one heartbeat, and can be signalled. */
  watched?: boolean;
  /** Its first attempt need never return. Implies `watched`. */
  hangs?: boolean;
  /** The caller may cancel it at any time. */
  cancellable?: boolean;
  atMostOnce?: boolean;
  /** It is a suspect from the start, as if it had been through a crash. Not for the normal lane. */
  suspect?: boolean;
  forks?: Tree;
  /** It is submitted in the same turn as the item before it. */
  withPrevious?: boolean;
}

/** The bounds of one exploration. Each fault may strike at any step, or not at all. */
export interface Scenario {
  name: string;
  workers: number;
  items: ItemSpec[];
  /** In each lane, with 8 bytes of arena for each. Rings and deques have as many places, and at least 2. Default 2. */
  slots?: number;
  /** The most hints reserved at once. Default 2. */
  batch?: number;
  /** Default 1. */
  cells?: number;
  /** Default 2. */
  generationBits?: number;
  /** For each worker. Default 2. */
  offers?: number;

  kills?: number;
  overflows?: number;
  /** How often a whole lease period passes between two steps. */
  stalls?: number;
  /** How often a forking task throws, or a stolen child returns a promise. */
  throws?: number;
  retirements?: number;
  /** How often a worker is terminated, and given up on without waiting for its exit. */
  evictions?: number;
  /** How often a parked worker starts a timer that need never return. */
  timers?: number;
  /** Nothing is submitted until every worker has parked. Otherwise each may start at any time. */
  parked?: boolean;
  /** Workers let no normal item overtake an earlier one in their own lane. */
  ownLaneFirst?: boolean;
  /** An idle worker may spin before it parks. */
  spins?: boolean;
  /** The coordinator dozes after it has drained something, and sleeps only when it has not. */
  dozes?: boolean;
  /** An ack releases the items that wait, in the middle of a drain, as one does that ends an affinity value's wait. */
  publishesInDrain?: boolean;
  /** Check that items start in the order of their submission, as one thread and one lane promise. */
  inOrder?: boolean;

  /** Explore only the runs with at most this many preemptions. By default, every run. */
  preemptions?: number;
}

const ATTEMPTS_PER_ITEM = 16;

/** A tag names one attempt at one item. It is the attempt's input and its result, so a mix-up shows. */
export const makeTag = (item: number, attempt: number): number => item * ATTEMPTS_PER_ITEM + attempt;
export const itemOf = (tag: number): number => Math.floor(tag / ATTEMPTS_PER_ITEM);
export const attemptOf = (tag: number): number => tag % ATTEMPTS_PER_ITEM;
export const nameOfItem = (item: number): string => String.fromCharCode(65 + item);

/** `B2` is the second attempt at the second item. */
export const nameOfTag = (tag: number): string => `${nameOfItem(itemOf(tag))}${attemptOf(tag)}`;

export function mayServe(worker: number, lane = NORMAL_LANE): boolean {
  return lane < FIRST_OWN_LANE || lane === FIRST_OWN_LANE + worker;
}
