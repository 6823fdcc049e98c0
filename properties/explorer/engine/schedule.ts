/** Single runs: one that fast-check has chosen, and the shorter versions of one that failed. */
import { actionOf, KILL, type Machine, OVERFLOW_STACK, STEP, threadOf } from './machine.js';
import { type Failure, NEVER_SETTLES, search } from './search.js';

/** Picks one of the possible moves, and then lets the same thread make up to `steps` more. */
export interface Burst {
  pick: number;
  steps: number;
  /** Whether a kill, an overflow or an optional turn is picked, if any is possible. */
  fault: boolean;
}

/** Far beyond any run that settles. */
const MAX_RUN_STEPS = 50_000;
const MAX_PREEMPTIONS_TO_SHORTEN = 4;

function isFault(machine: Machine, move: number): boolean {
  const action = actionOf(move);
  return action === KILL || action === OVERFLOW_STACK || machine.turnOf(move)?.timing === 'optional';
}

/** Runs until nothing more is bound to happen. Once `choose` has no more to say, faults stop. */
function run(machine: Machine, choose: (moves: number[]) => number | undefined): Failure | undefined {
  const made: number[] = [];
  let message: string | undefined;
  while (!message) {
    const moves = machine.listMoves();
    message = made.length === MAX_RUN_STEPS ? NEVER_SETTLES : machine.checkRest();
    if (message) break;
    const move = choose(moves) ?? carryOn(machine, moves, made.at(-1) ?? 0);
    if (move === undefined) break;
    made.push(move);
    message = machine.apply(move);
  }
  machine.rollBack(0);
  return message ? { message, moves: made } : undefined;
}

function carryOn(machine: Machine, moves: number[], lastMove: number): number | undefined {
  const prompt = moves.filter((move) => actionOf(move) === STEP || machine.turnOf(move)?.timing === 'prompt');
  return (
    prompt.find((move) => threadOf(move) === threadOf(lastMove)) ??
    prompt[0] ??
    moves.find((move) => !isFault(machine, move) || machine.isTermination(move))
  );
}

export function runBursts(machine: Machine, bursts: Burst[]): Failure | undefined {
  let next = 0;
  let thread = 0;
  let stepsLeft = 0;
  return run(machine, (moves) => {
    const ordinary = moves.filter((move) => !isFault(machine, move));
    const following = ordinary.find((move) => threadOf(move) === thread);
    if (stepsLeft-- > 0 && following !== undefined) return following;
    if (next === bursts.length || moves.length === 0) return undefined;
    const { pick, steps, fault } = bursts[next++];
    const faults = moves.filter((move) => isFault(machine, move));
    const choices = (fault && faults.length > 0) || ordinary.length === 0 ? faults : ordinary;
    const move = choices[pick % choices.length];
    thread = threadOf(move);
    stepsLeft = steps;
    return move;
  });
}

/** Makes those of the moves that are possible when their time comes. */
function runMoves(machine: Machine, wanted: number[]): Failure | undefined {
  let next = 0;
  return run(machine, (moves) => {
    while (next < wanted.length) if (moves.includes(wanted[next++])) return wanted[next - 1];
    return undefined;
  });
}

/** Leaves out every stretch of one thread's moves that the failure does not need. */
export function shorten(machine: Machine, failure: Failure): Failure {
  let best = failure;
  for (let improved = best.message !== NEVER_SETTLES; improved; ) {
    improved = false;
    for (let start = 0; start < best.moves.length; start++) {
      const { moves } = best;
      for (let end = start + 1; end <= moves.length && threadOf(moves[end - 1]) === threadOf(moves[start]); end++) {
        if (end < moves.length && actionOf(moves[end]) === STEP && threadOf(moves[end]) === threadOf(moves[start])) {
          continue;
        }
        const attempt = runMoves(machine, [...moves.slice(0, start), ...moves.slice(end)]);
        if (attempt?.message !== best.message || attempt.moves.length >= best.moves.length) continue;
        best = attempt;
        improved = true;
      }
    }
  }
  return best;
}

/** A failing run with as few preemptions as possible, since those are the easiest to read. */
export function simplestFailure(machine: Machine, most = MAX_PREEMPTIONS_TO_SHORTEN): Failure | undefined {
  for (let preemptions = 0; preemptions <= most; preemptions++) {
    const { failure } = search(machine, { preemptions });
    if (failure) return failure;
  }
  return undefined;
}
