/**
 * What makes whole scenarios feasible: runs that differ only in the order of independent steps are explored once.
 *
 * A stride is a solo up to its first change to a word that another thread's solo touches. In any run, some thread is
 * the first to finish a stride, and until then no thread has seen another's work. So the others' steps can all be put
 * off until after that stride, except a glance: the steps up to a read of a word that the stride's last step changes.
 * The successors of a state are therefore each stride, after each choice of glances, and each fault within a stride.
 */
import { KILL, type Machine, makeMove, OVERFLOW_STACK } from './machine.js';
import { MAX_STEPS, type Solo, soloOf } from './solo.js';

/** The first steps of a solo, after any glances of other threads, and perhaps cut short by a fault. */
export interface Stretch {
  solo: Solo;
  steps: number;
  glance: Stretch | undefined;
  fault: number | undefined;
}

const THREAD_BITS = 0xff;

function stretch(solo: Solo, steps: number, glance?: Stretch, fault?: number): Stretch {
  return { solo, steps, glance, fault };
}

export class Reduction {
  private readonly machine: Machine;
  private readonly maxSteps: number;
  /** By word, a bit for each thread whose solo touches it, and above those, the round that they were set in. */
  private readonly touchedBy: Int32Array;
  private round = 0;

  /** If not `enabled`, every stride is a single step. */
  constructor(machine: Machine, enabled: boolean) {
    this.machine = machine;
    this.maxSteps = enabled ? MAX_STEPS : 1;
    this.touchedBy = new Int32Array(machine.memory.length);
  }

  /** The ways on from the machine's state, by the moves of the threads whose bits are set in `movers`. */
  successors(moves: number[], movers: number): Stretch[] {
    const strides: Stretch[] = [];
    this.round = (this.round + THREAD_BITS + 1) | 0;
    for (const move of moves) strides.push(stretch(this.note(soloOf(this.machine, move, this.maxSteps)), 0));
    for (const stride of strides) stride.steps = this.lengthOfStride(stride.solo);
    const ways: Stretch[] = [];
    for (const stride of strides) {
      if ((movers & (1 << stride.solo.thread)) === 0) continue;
      const first = ways.push(stride) - 1;
      for (const other of strides) if (other.solo.thread !== stride.solo.thread) addGlances(stride, other, ways, first);
      this.addFaults(stride, ways);
    }
    return ways;
  }

  private note(solo: Solo): Solo {
    const { touchedBy, round } = this;
    const { inputs, thread } = solo;
    for (let at = 0; at < inputs.length; at += 2) {
      const before = touchedBy[inputs[at]];
      touchedBy[inputs[at]] = ((before & ~THREAD_BITS) === round ? before : round) | (1 << thread);
    }
    return solo;
  }

  private lengthOfStride({ changes, positions, thread }: Solo): number {
    for (let at = 0; at < changes.length; at += 3) {
      if ((this.touchedBy[changes[at + 1]] & THREAD_BITS) !== 1 << thread) return changes[at] + 1;
    }
    return positions.length;
  }

  /** A kill after a step that changes nothing leaves just what a kill before it does. */
  private addFaults({ solo, steps }: Stretch, ways: Stretch[]): void {
    const { machine } = this;
    const { changes, positions, thread } = solo;
    if (machine.mayBeKilled(thread)) {
      for (let at = 0; at < changes.length && changes[at] < steps - 1; at += 3) {
        ways.push(stretch(solo, changes[at] + 1, undefined, makeMove(thread, KILL)));
      }
    }
    if (machine.memory[machine.program.overflows] === 0) return;
    for (let step = 0; step < steps - 1; step++) {
      if (machine.mayOverflowAt(positions[step])) {
        ways.push(stretch(solo, step + 1, undefined, makeMove(thread, OVERFLOW_STACK)));
      }
    }
  }
}

/** Adds each glance of `other` to each of the stride's ways that has none by that thread yet. */
function addGlances({ solo, steps }: Stretch, other: Stretch, ways: Stretch[], first: number): void {
  const { changes } = solo;
  const { touches, thread } = other.solo;
  for (let change = 0; change < changes.length && changes[change] < steps; change += 3) {
    if (changes[change] !== steps - 1) continue;
    for (let touch = 0; touch < touches.length && touches[touch] < other.steps - 1; touch += 2) {
      if (touches[touch + 1] !== changes[change + 1]) continue;
      for (let way = ways.length - 1; way >= first; way--) {
        // Threads come in order, so only a way's newest glance can be by this one.
        const { glance } = ways[way];
        if (glance?.solo.thread !== thread)
          ways.push(stretch(solo, steps, stretch(other.solo, touches[touch] + 1, glance)));
      }
    }
  }
}

/** Returns the failure, if it leads to one. */
export function take(machine: Machine, { solo, steps, glance, fault }: Stretch): string | undefined {
  if (glance) take(machine, glance);
  const failure = solo.play(machine, steps);
  return fault === undefined ? failure : machine.apply(fault);
}

/** The same, one move at a time. */
export function spellOut(machine: Machine, { solo, steps, glance, fault }: Stretch, moves: number[]): void {
  const make = (move: number): void => {
    moves.push(move);
    machine.apply(move);
  };
  if (glance) spellOut(machine, glance, moves);
  make(solo.move);
  for (let step = 1; step < steps; step++) make(machine.forcedMove(solo.thread) as number);
  if (fault !== undefined) make(fault);
}
