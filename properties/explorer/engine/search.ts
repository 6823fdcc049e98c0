/** Searches the states of a program of several threads for one that fails a check. */
import { lowHash } from './hash.js';
import type { Machine } from './machine.js';
import { Reduction, type Stretch, spellOut, take } from './reduction.js';
import { MAX_STEPS } from './solo.js';
import { StateSet } from './state-set.js';

export const NEVER_SETTLES = 'the threads can keep each other busy for ever';

const NOBODY = -1;
const MAX_DEPTH = 1000;
const PATH_FILTER_MASK = 0xffff;

export interface Failure {
  message: string;
  moves: number[];
}

export interface SearchOptions {
  /** Only the runs with at most this many. */
  preemptions?: number;
  /** False visits the states within strides too, to test the reduction. A machine serves for one of the two. */
  reduce?: boolean;
  onRest?: () => void;
}

/** Visits every state that the machine can reach, depth first, until one breaks a promise. */
export function search(machine: Machine, options: SearchOptions = {}): { states: number; failure?: Failure } {
  const walk = new Walk(machine, options);
  const message = walk.visit(0, 0, options.preemptions ?? 0);
  machine.rollBack(0);
  const states = walk.seen.size;
  if (!message) return { states };
  const moves: number[] = [];
  for (const way of walk.path) spellOut(machine, way, moves);
  machine.rollBack(0);
  return { states, failure: { message, moves } };
}

/** A preemption is a switch away from a thread that could go on, or a glance by any other. */
function costOf({ solo, glance }: Stretch, running: number): number {
  let cost = running === NOBODY || running === solo.thread ? 0 : 1;
  for (let other = glance; other; other = other.glance) if (other.solo.thread !== running) cost++;
  return cost;
}

class Walk {
  readonly seen = new StateSet();
  readonly path: Stretch[] = [];
  private readonly machine: Machine;
  private readonly bounded: boolean;
  private readonly reduction: Reduction;
  private readonly onRest: (() => void) | undefined;
  /** The hashes along the path, to tell a cycle from a state reached twice; the filter saves most scans of them. */
  private readonly pathHashes = new Int32Array(2 * MAX_DEPTH);
  private readonly pathFilter = new Uint8Array(PATH_FILTER_MASK + 1);

  constructor(machine: Machine, { preemptions, reduce = true, onRest }: SearchOptions) {
    this.machine = machine;
    this.bounded = preemptions !== undefined;
    this.reduction = new Reduction(machine, reduce);
    this.onRest = onRest;
  }

  visit(depth: number, lastThread: number, preemptions: number): string | undefined {
    const { machine } = this;
    const running = this.bounded && machine.canGoOn(lastThread) ? lastThread : NOBODY;
    const low = machine.hashLow ^ lowHash(-3, running);
    const high = machine.hashHigh;
    if (!this.seen.add(low, high, preemptions)) return this.isOnPath(depth, low, high) ? NEVER_SETTLES : undefined;
    if (depth === MAX_DEPTH) return NEVER_SETTLES;

    this.pathHashes[2 * depth] = low;
    this.pathHashes[2 * depth + 1] = high;
    this.pathFilter[low & PATH_FILTER_MASK]++;
    const failure = this.expand(depth, running, preemptions);
    this.pathFilter[low & PATH_FILTER_MASK]--;
    return failure;
  }

  private expand(depth: number, running: number, preemptions: number): string | undefined {
    const { machine, path } = this;
    const moves = machine.listMoves();
    if (!machine.hasPromptMove) this.onRest?.();
    const restFailure = machine.checkRest();
    if (restFailure) return restFailure;

    const mark = machine.mark();
    const movers = running !== NOBODY && preemptions === 0 ? 1 << running : ~0;
    for (const way of this.reduction.successors(moves, movers)) {
      const left = this.bounded ? preemptions - costOf(way, running) : 0;
      if (left < 0) continue;
      path.push(way);
      if (way.steps === MAX_STEPS) return NEVER_SETTLES;
      const failure = take(machine, way) ?? this.visit(depth + 1, way.solo.thread, left);
      if (failure) return failure;
      path.pop();
      machine.rollBack(mark);
    }
    return undefined;
  }

  private isOnPath(depth: number, low: number, high: number): boolean {
    if (this.pathFilter[low & PATH_FILTER_MASK] === 0) return false;
    for (let at = 0; at < 2 * depth; at += 2) {
      if (this.pathHashes[at] === low && this.pathHashes[at + 1] === high) return true;
    }
    return false;
  }
}
