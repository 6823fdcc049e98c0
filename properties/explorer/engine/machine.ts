/** The state of a whole program, a hash of it that is kept up to date, and moves that can be taken back. */
import { Automaton, messageOf, OVERFLOW, type Position } from './automaton.js';
import { type Access, ADD, AND, COMPARE_EXCHANGE, EXCHANGE, LOAD, NOTIFY, OR, RESUME, STORE, WAIT } from './bus.js';
import { highHash, lowHash } from './hash.js';
import { ALIVE, EXITED, type Program, TERMINATING, type Turn } from './program.js';

/** A move is a thread and an action: one of these, or the number of a turn to begin. */
export const STEP = 61;
export const KILL = 62;
export const OVERFLOW_STACK = 63;
const ACTION_BITS = 6;

export const threadOf = (move: number): number => move >> ACTION_BITS;
export const actionOf = (move: number): number => move & ((1 << ACTION_BITS) - 1);
export const makeMove = (thread: number, action: number): number => (thread << ACTION_BITS) | action;

export class Machine {
  readonly program: Program;
  readonly memory: Int32Array;
  /** Together, 64 bits of hash over the memory and the threads' positions. */
  hashLow = 0;
  hashHigh = 0;
  /** After `listMoves`: whether any of the moves is prompt, and whether any other is bound to happen. */
  hasPromptMove = false;
  hasEventualMove = false;
  /** Hears of every word that a step depends on, and of every change. */
  journal: { touch(word: number): void; change(word: number, value: number): void } | undefined = undefined;
  /** Hears of each access that is not a ghost's. */
  listener: ((access: Access, before: number, after: number) => void) | undefined = undefined;

  private readonly automata: Automaton[];
  private readonly positions: Position[];
  /** Pairs of a word and its old value; a negative word stands for a thread, whose old position is in `left`. */
  private readonly undo: number[] = [];
  private readonly left: Position[] = [];
  private undoLength = 0;

  constructor(program: Program) {
    this.program = program;
    this.memory = program.memory.slice();
    this.automata = program.threads.map((thread) => new Automaton(program, thread));
    this.positions = this.automata.map((automaton) => automaton.start);
  }

  listMoves(): number[] {
    const { memory, program } = this;
    const moves: number[] = [];
    this.hasPromptMove = false;
    this.hasEventualMove = false;
    for (let thread = 0; thread < this.positions.length; thread++) {
      const position = this.positions[thread];
      const { access, turns } = position;
      if (access && !this.isBlocked(thread)) {
        moves.push(makeMove(thread, STEP));
        this.hasPromptMove = true;
      }
      for (let number = 0; turns && number < turns.length; number++) {
        const { when, budget, timing } = turns[number];
        if ((when && !when(memory)) || (budget !== undefined && memory[budget] <= 0)) continue;
        moves.push(makeMove(thread, number));
        if (timing === 'prompt') this.hasPromptMove = true;
        else if (timing === 'eventual') this.hasEventualMove = true;
      }
      if (this.mayOverflowAt(position)) moves.push(makeMove(thread, OVERFLOW_STACK));
      if (!this.mayBeKilled(thread)) continue;
      moves.push(makeMove(thread, KILL));
      this.hasEventualMove ||= memory[program.threads[thread].life as number] === TERMINATING;
    }
    return moves;
  }

  /** Whether a thread has a prompt move, so that to run another is to preempt it. */
  canGoOn(thread: number): boolean {
    const { turns } = this.positions[thread];
    if (!turns) return !this.isBlocked(thread);
    for (const { timing, when } of turns) if (timing === 'prompt' && (!when || when(this.memory))) return true;
    return false;
  }

  /** The turn that a move begins, if it begins one. */
  turnOf(move: number): Turn | undefined {
    return this.positions[threadOf(move)].turns?.[actionOf(move)];
  }

  /** Whether a move is the kill of a thread that is being terminated, which is bound to come. */
  isTermination(move: number): boolean {
    const { life } = this.program.threads[threadOf(move)];
    return actionOf(move) === KILL && this.memory[life as number] === TERMINATING;
  }

  /** Makes one step, with the ghost accesses around it. Returns the failure, if it leads to one. */
  apply(move: number): string | undefined {
    const thread = threadOf(move);
    const action = actionOf(move);
    let position = this.positions[thread];
    if (action === KILL) {
      this.kill(thread);
      return undefined;
    }
    if (action === OVERFLOW_STACK) {
      this.spend(this.program.overflows);
      position = this.follow(thread, position, OVERFLOW);
    } else if (action !== STEP) {
      const { budget } = (position.turns as Turn[])[action];
      if (budget !== undefined) this.spend(budget);
      position = this.follow(thread, position, action);
    }
    let stepped = action === OVERFLOW_STACK;
    for (let access = position.access; access; access = position.access) {
      if (!access.ghost) {
        if (stepped) break;
        stepped = true;
      }
      this.journal?.touch(access.word);
      const before = this.memory[access.word];
      const result = this.perform(thread, access);
      if (this.listener && !access.ghost) this.listener(access, before, this.memory[access.word]);
      position = this.follow(thread, position, result);
    }
    this.moveTo(thread, position);
    return position.failure;
  }

  /** After `listMoves`: runs the program's checks if it is at rest. */
  checkRest(): string | undefined {
    if (this.hasPromptMove) return undefined;
    for (const { snapshot } of this.positions) snapshot?.restore();
    try {
      this.program.bus.connect(
        ({ word }) => this.memory[word],
        () => {
          this.program.checkAtRest();
          if (!this.hasEventualMove) this.program.checkAtEnd();
        },
      );
    } catch (error) {
      return messageOf(error);
    }
    return undefined;
  }

  positionOf(thread: number): Position {
    return this.positions[thread];
  }

  moveTo(thread: number, position: Position): void {
    this.left.push(this.positions[thread]);
    this.remember(~thread, 0);
    this.place(thread, position);
  }

  /** The thread's next move, if, faults apart, it has exactly one and nothing can take that away. */
  forcedMove(thread: number): number | undefined {
    const { access, turns } = this.positions[thread];
    if (access) return access.kind === RESUME ? undefined : makeMove(thread, STEP);
    if (turns?.length !== 1 || turns[0].timing !== 'prompt' || turns[0].when) return undefined;
    return makeMove(thread, 0);
  }

  mayBeKilled(thread: number): boolean {
    const { life } = this.program.threads[thread];
    if (life === undefined) return false;
    return this.memory[life] === TERMINATING || (this.memory[life] === ALIVE && this.memory[this.program.kills] > 0);
  }

  mayOverflowAt({ access }: Position): boolean {
    return access?.deep === true && this.memory[this.program.overflows] > 0;
  }

  mark(): number {
    return this.undoLength;
  }

  rollBack(mark: number): void {
    while (this.undoLength > mark) {
      this.undoLength -= 2;
      const place = this.undo[this.undoLength];
      const old = this.undo[this.undoLength + 1];
      if (place >= 0) {
        this.rehash(place, this.memory[place], old);
        this.memory[place] = old;
      } else {
        this.place(~place, this.left.pop() as Position);
      }
    }
  }

  private isBlocked(thread: number): boolean {
    return this.positions[thread].access?.kind === RESUME && this.memory[this.program.threads[thread].waiter] !== 0;
  }

  private follow(thread: number, from: Position, input: number): Position {
    return from.follow(input) ?? this.discover(thread, from, input);
  }

  private discover(thread: number, from: Position, input: number): Position {
    const mark = this.mark();
    const { journal } = this;
    this.journal = undefined;
    this.automata[thread].extend(from, input, (access) => this.perform(thread, access));
    this.rollBack(mark);
    this.journal = journal;
    return from.follow(input) as Position;
  }

  private perform(thread: number, { kind, word, value, expected }: Access): number {
    const old = this.memory[word];
    if (kind === LOAD) return old;
    if (kind === RESUME) return 0;
    if (kind === WAIT) {
      if (old === expected) this.write(this.program.threads[thread].waiter, word + 1);
      return old === expected ? 1 : 0;
    }
    if (kind === NOTIFY) {
      for (const { waiter } of this.program.threads)
        this.write(waiter, this.memory[waiter] === word + 1 ? 0 : this.memory[waiter]);
      return 0;
    }
    let next = old;
    if (kind === STORE || kind === EXCHANGE || (kind === COMPARE_EXCHANGE && old === expected)) next = value;
    else if (kind === ADD) next = (old + value) | 0;
    else if (kind === OR) next = old | value;
    else if (kind === AND) next = old & value;
    if (next !== old) this.write(word, next);
    return kind === STORE ? 0 : old;
  }

  private kill(thread: number): void {
    const { life, waiter } = this.program.threads[thread];
    if (this.memory[life as number] === ALIVE) this.spend(this.program.kills);
    this.write(life as number, EXITED);
    this.write(waiter, 0);
    this.moveTo(thread, this.automata[thread].start);
  }

  private spend(budget: number): void {
    this.write(budget, this.memory[budget] - 1);
  }

  write(word: number, value: number): void {
    const old = this.memory[word];
    this.journal?.touch(word);
    if (old === value) return;
    this.remember(word, old);
    this.rehash(word, old, value);
    this.memory[word] = value;
    this.journal?.change(word, value);
  }

  private place(thread: number, position: Position): void {
    this.hashLow ^= this.positions[thread].hashLow ^ position.hashLow;
    this.hashHigh ^= this.positions[thread].hashHigh ^ position.hashHigh;
    this.positions[thread] = position;
  }

  private remember(place: number, old: number): void {
    this.undo[this.undoLength++] = place;
    this.undo[this.undoLength++] = old;
  }

  private rehash(place: number, old: number, value: number): void {
    this.hashLow ^= lowHash(place, old) ^ lowHash(place, value);
    this.hashHigh ^= highHash(place, old) ^ highHash(place, value);
  }
}
