/**
 * Turns an actor's real code into a table, lazily. A deterministic actor's next access depends only on its state at
 * the start of the turn and on what its accesses have returned since. So each such history is run once, by replaying
 * it, and from then on the search follows edges without running any protocol code.
 */
import { type Access, RESUME, StackOverflow } from './bus.js';
import { highHash, lowHash } from './hash.js';
import { type Program, type Thread, type Turn, Violation } from './program.js';
import { capture, type Snapshot } from './snapshot.js';
import type { Solo } from './solo.js';

/** In place of an access's result: the stack overflowed before the access was made. */
export const OVERFLOW = -0x3badf00d;

const MAX_TURN_ACCESSES = 2000;

/** Ends a replay at a blocking wait, since what follows it depends on another thread. */
const BLOCKED = Symbol('blocked');

interface Edge {
  input: number;
  to: Position;
  sibling: Edge | undefined;
}

/** Where a thread is: between turns, about to make an access, or at a failure. */
export class Position {
  private static count = 0;
  readonly hashLow = lowHash(-2, ++Position.count);
  readonly hashHigh = highHash(-2, Position.count);
  access: Access | undefined = undefined;
  turns: Turn[] | undefined = undefined;
  snapshot: Snapshot | undefined = undefined;
  failure: string | undefined = undefined;
  /** Within a turn, the position before, and the turn's number or the result that led from there to here. */
  parent: Position | undefined = undefined;
  input = 0;
  edges: Edge | undefined = undefined;
  solos: Solo[] | undefined = undefined;

  follow(input: number): Position | undefined {
    for (let edge = this.edges; edge; edge = edge.sibling) if (edge.input === input) return edge.to;
    return undefined;
  }

  link(input: number, to: Position): void {
    this.edges = { input, to, sibling: this.edges };
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Violation ? error.message : `the code threw ${error}`;
}

export class Automaton {
  readonly start: Position;
  private readonly program: Program;
  private readonly thread: Thread;
  private readonly isConstant: (object: object) => boolean;
  private readonly idle = new Map<string, Position>();

  constructor(program: Program, thread: Thread) {
    const constants = new Set([program.bus, ...program.constants]);
    this.program = program;
    this.thread = thread;
    this.isConstant = (object) => constants.has(object) || program.bus.isView(object);
    this.start = this.betweenTurns();
  }

  /**
   * Adds the edge that leaves `from` on `input`. Since the code is running anyway, it runs on to the end of its turn
   * against `perform`, and those positions are kept too.
   */
  extend(from: Position, input: number, perform: (access: Access) => number): void {
    const history = [input];
    let origin = from;
    for (; origin.parent; origin = origin.parent) history.push(origin.input);
    const turn = (origin.turns as Turn[])[history.pop() as number];
    let accesses = history.length;
    let last = from;
    let lastInput = input;

    const answer = (access: Access): number => {
      const known = history.pop();
      if (known === OVERFLOW) throw new StackOverflow();
      if (known !== undefined) return known;
      if (++accesses > MAX_TURN_ACCESSES) throw new Violation(`${this.thread.name} loops for ever`);
      const next = new Position();
      next.access = access;
      next.parent = last;
      next.input = lastInput;
      last.link(lastInput, next);
      last = next;
      if (access.kind === RESUME) throw BLOCKED;
      lastInput = perform(access);
      return lastInput;
    };

    origin.snapshot?.restore();
    try {
      this.program.bus.connect(answer, turn.run);
    } catch (error) {
      if (error === BLOCKED) return;
      const failed = new Position();
      failed.failure = messageOf(error);
      last.link(lastInput, failed);
      return;
    }
    if (history.length > 0) throw new Error(`${this.thread.name} is not deterministic in "${turn.name}"`);
    last.link(lastInput, this.betweenTurns());
  }

  /** Histories that leave the same private state meet again here. */
  private betweenTurns(): Position {
    const [key, snapshot] = capture(this.thread.actor, this.isConstant);
    let position = this.idle.get(key);
    if (!position) {
      position = new Position();
      position.snapshot = snapshot;
      position.turns = this.thread.actor.turns();
      this.idle.set(key, position);
    }
    return position;
  }
}
