/** Works out the steps that one thread takes when no other interrupts it. */
import type { Position } from './automaton.js';
import { type Machine, threadOf } from './machine.js';

/** A thread that runs alone for this long without a choice is in a loop. */
export const MAX_STEPS = 3000;

/** What a thread would do if it ran alone: one move, and then its forced moves, up to its next choice. */
export class Solo {
  readonly move: number;
  readonly thread: number;
  /** By step, where it leaves the thread. */
  readonly positions: Position[] = [];
  /** Pairs of a step and a word that it touches. */
  readonly touches: number[] = [];
  /** Triples of a step, a word that it changes and the new value. */
  readonly changes: number[] = [];
  /** Pairs of a word that it touches and that word's value before it. Wherever those hold, so does the solo. */
  readonly inputs: number[] = [];

  /** Finds out by trying, and takes it all back. */
  constructor(machine: Machine, move: number, maxSteps: number) {
    const { positions, touches, changes } = this;
    const mark = machine.mark();
    let changedGuard = false;
    this.move = move;
    this.thread = threadOf(move);
    machine.journal = {
      touch: (word) => touches.push(positions.length, word),
      change: (word, value) => {
        changes.push(positions.length, word, value);
        // That may give another thread a move that it does not have yet, and whose solo is unknown.
        changedGuard ||= machine.program.isGuard(word);
      },
    };
    for (let next: number | undefined = move; next !== undefined; ) {
      machine.apply(next);
      positions.push(machine.positionOf(this.thread));
      next = changedGuard || positions.length === maxSteps ? undefined : machine.forcedMove(this.thread);
    }
    machine.journal = undefined;
    machine.rollBack(mark);
    for (let at = 1; at < touches.length; at += 2) {
      const word = touches[at];
      if (!this.inputs.some((input, index) => input === word && index % 2 === 0)) {
        this.inputs.push(word, machine.memory[word]);
      }
    }
  }

  holdsIn(memory: Int32Array): boolean {
    const { inputs } = this;
    for (let at = 0; at < inputs.length; at += 2) if (memory[inputs[at]] !== inputs[at + 1]) return false;
    return true;
  }

  /** Does to the machine what the first `steps` would, without making them again. Returns any failure. */
  play(machine: Machine, steps: number): string | undefined {
    const { changes } = this;
    for (let at = 0; at < changes.length && changes[at] < steps; at += 3)
      machine.write(changes[at + 1], changes[at + 2]);
    machine.moveTo(this.thread, this.positions[steps - 1]);
    return this.positions[steps - 1].failure;
  }
}

const SOLOS_KEPT = 48;

/** The same few solos recur in millions of states, so each position keeps those that were last of use. */
export function soloOf(machine: Machine, move: number, maxSteps: number): Solo {
  const position = machine.positionOf(threadOf(move));
  position.solos ??= [];
  const { solos } = position;
  let at = 0;
  while (at < solos.length && !(solos[at].move === move && solos[at].holdsIn(machine.memory))) at++;
  const solo = at < solos.length ? solos[at] : new Solo(machine, move, maxSteps);
  for (at = Math.min(at, SOLOS_KEPT - 1); at > 0; at--) solos[at] = solos[at - 1];
  solos[0] = solo;
  return solo;
}
