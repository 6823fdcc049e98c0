import { describeError } from '../src/api/errors.js';
import { ContenderProcess, type Launch } from './contender-process.js';
import { PEERS } from './contenders/index.js';
import type { Plan } from './plan.js';
import { type Cell, summarize } from './results.js';
import type { Case, Figures, Scenario } from './scenarios/scenario.js';

/** A round that outlasts its windows by this much has hung. */
const HANG_MS = 30_000;
/** The same for a round in a process of its own, which may run millions of tasks. */
const FRESH_HANG_MS = 180_000;

export const roundsOf = (scenario: Scenario, measured: Case, plan: Plan): number =>
  Math.min(plan.rounds, measured.maxRounds ?? scenario.maxRounds ?? plan.rounds);

export const contendersOf = (scenario: Scenario, measured: Case): string[] =>
  measured.contenders ?? scenario.contenders;

/** Each round starts further down the list and turns the other way, so that nobody always follows the same contender. */
export function roundOrder<Entry>(entries: Entry[], round: number): Entry[] {
  const first = Math.floor(round / 2) % entries.length;
  const rotated = [...entries.slice(first), ...entries.slice(0, first)];
  return round % 2 === 0 ? rotated : rotated.reverse();
}

interface Entry {
  cell: Cell;
  rounds: Figures[];
}

/** Gives the contenders their turns. Each keeps one process for the whole run, and so stays warm. */
export class Referee {
  readonly #plan: Plan;
  readonly #launch: Launch;
  readonly #onTurn: (label: string) => void;
  readonly #processes = new Map<string, ContenderProcess>();

  constructor(plan: Plan, launch: Launch, onTurn: (label: string) => void) {
    this.#plan = plan;
    this.#launch = launch;
    this.#onTurn = onTurn;
  }

  /** Measures each case in alternating rounds, so that a slow spell of the machine falls on all contenders alike. */
  async run(scenario: Scenario): Promise<Cell[]> {
    const cells: Cell[] = [];
    for (const measured of scenario.cases) {
      const entries = contendersOf(scenario, measured).map(
        (contender): Entry => ({
          cell: { scenario: scenario.name, case: measured.name, contender, metrics: {} },
          rounds: [],
        }),
      );
      for (let round = 0; round < roundsOf(scenario, measured, this.#plan); round++) {
        if (scenario.untimed) await Promise.all(entries.map((entry) => this.#takeTurn(scenario, entry)));
        else for (const entry of roundOrder(entries, round)) await this.#takeTurn(scenario, entry);
      }
      cells.push(...entries.map(({ cell, rounds }) => (cell.error ? cell : { ...cell, metrics: summarize(rounds) })));
    }
    return cells;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#processes.values()].map((child) => child.stop()));
    this.#processes.clear();
  }

  async #takeTurn(scenario: Scenario, { cell, rounds }: Entry): Promise<void> {
    this.#onTurn(`${cell.scenario}: ${cell.case}, ${cell.contender}`);
    const roundsWanted = rounds.length + 1;
    while (rounds.length < roundsWanted && !cell.error) {
      try {
        rounds.push(await this.#measure(scenario, cell));
      } catch (error) {
        // A peer that drops out of a case would flatter skua, so it gets a second chance. skua gets none.
        if (PEERS.includes(cell.contender) && !cell.repeatedAfter) cell.repeatedAfter = describeError(error);
        else cell.error = describeError(error);
      }
    }
  }

  async #measure({ fresh }: Scenario, { contender, ...turn }: Cell): Promise<Figures> {
    const plan = this.#plan;
    const child = (!fresh && this.#processes.get(contender)) || new ContenderProcess(this.#launch, { contender, plan });
    if (!fresh) this.#processes.delete(contender);
    try {
      const figures = await child.measure(turn, (fresh ? FRESH_HANG_MS : HANG_MS) + plan.windowMs * 10);
      if (!fresh) this.#processes.set(contender, child);
      return figures;
    } finally {
      if (this.#processes.get(contender) !== child) await child.stop();
    }
  }
}
