import { describeError } from '../src/api/errors.js';
import { ContenderProcess, type Launch } from './contender-process.js';
import { PEERS } from './contenders/index.js';
import type { Plan } from './plan.js';
import { type Cell, Results, summarize } from './results.js';
import type { Case, Figures, Metric, Scenario } from './scenarios/scenario.js';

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

/** The peers worth more rounds: the `count` best by the case's first metric, and the lightest on the main thread. */
export function finalistsOf(cells: Cell[], count: number): string[] {
  const results = new Results(cells);
  const [{ scenario, case: name }] = cells;
  const [metric] = cells.flatMap(({ metrics }) => Object.keys(metrics) as Metric[]);
  const finalists: string[] = [];
  while (finalists.length < count) {
    const others = PEERS.filter((peer) => !finalists.includes(peer));
    finalists.push(results.best(scenario, name, others, metric).contender);
  }
  return [...finalists, results.best(scenario, name, PEERS, 'mainCpu').contender];
}

interface Entry {
  cell: Cell;
  /** The rounds of each pass that it took part in. */
  passes: Figures[][];
  /** A peer that was not among the finalists. */
  isOut: boolean;
}

const cellOf = ({ cell, passes }: Entry): Cell => (cell.error ? cell : { ...cell, metrics: summarize(...passes) });

/** A peer that is out keeps the figures that it has, and is still the best peer if no finalist's median beats them. */
function keepFinalists(entries: Entry[], count: number): void {
  const staying = finalistsOf(entries.map(cellOf), count);
  for (const entry of entries)
    entry.isOut = PEERS.includes(entry.cell.contender) && !staying.includes(entry.cell.contender);
}

/** Gives the contenders their turns. Each keeps one process until `stop` ends the pass, and so stays warm. */
export class Referee {
  readonly #plan: Plan;
  readonly #launch: Launch;
  readonly #onTurn: (label: string) => void;
  readonly #entries = new Map<string, Entry[]>();
  readonly #processes = new Map<string, ContenderProcess>();

  constructor(plan: Plan, launch: Launch, onTurn: (label: string) => void) {
    this.#plan = plan;
    this.#launch = launch;
    this.#onTurn = onTurn;
  }

  /**
   * Measures each case in alternating rounds, so that a slow spell of the machine falls on all contenders alike. The
   * cells that it returns include the earlier passes.
   */
  async run(scenario: Scenario, pass: number): Promise<Cell[]> {
    const { finalists } = this.#plan;
    const cells: Cell[] = [];
    for (const measured of scenario.cases) {
      const entries = this.#entriesOf(scenario, measured);
      const rounds = scenario.untimed && pass > 0 ? 0 : roundsOf(scenario, measured, this.#plan);
      for (let round = 0; round < rounds; round++) {
        const running = entries.filter(({ isOut }) => !isOut);
        if (round === 0) for (const { passes } of running) passes.push([]);
        if (scenario.untimed) await Promise.all(running.map((entry) => this.#takeTurn(scenario, entry)));
        else for (const entry of roundOrder(running, round + pass)) await this.#takeTurn(scenario, entry);
        // A round in a new process is too noisy to judge a peer by.
        if (finalists === undefined || pass > 0 || scenario.fresh) continue;
        if (round === rounds - 1) keepFinalists(running, rounds > 1 ? 1 : finalists);
        else if (round === 0) keepFinalists(running, finalists);
      }
      cells.push(...entries.map(cellOf));
    }
    return cells;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#processes.values()].map((child) => child.stop()));
    this.#processes.clear();
  }

  #entriesOf(scenario: Scenario, measured: Case): Entry[] {
    const key = `${scenario.name}: ${measured.name}`;
    const entries =
      this.#entries.get(key) ??
      contendersOf(scenario, measured).map((contender) => ({
        cell: { scenario: scenario.name, case: measured.name, contender, metrics: {} },
        passes: [],
        isOut: false,
      }));
    this.#entries.set(key, entries);
    return entries;
  }

  async #takeTurn(scenario: Scenario, { cell, passes }: Entry): Promise<void> {
    const rounds = passes[passes.length - 1];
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
