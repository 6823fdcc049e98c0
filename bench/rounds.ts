import { describeError } from '../src/errors.js';
import { ContenderProcess, type Launch } from './contender-process.js';
import type { Plan } from './plan.js';
import { type Cell, summarize } from './results.js';
import type { Case, Figures, Scenario } from './scenarios/scenario.js';

export const roundsOf = (scenario: Scenario, plan: Plan): number =>
  Math.min(plan.rounds, scenario.maxRounds ?? plan.rounds);

export const contendersOf = (scenario: Scenario, measured: Case): string[] =>
  measured.contenders ?? scenario.contenders;

/** Each round starts further down the list and turns the other way, so that nobody always follows the same contender. */
export function roundOrder<Entry>(entries: Entry[], round: number): Entry[] {
  const first = Math.floor(round / 2) % entries.length;
  const rotated = [...entries.slice(first), ...entries.slice(0, first)];
  return round % 2 === 0 ? rotated : rotated.reverse();
}

/** Measures each case in alternating rounds, so that a slow spell of the machine falls on all contenders alike. */
export async function runScenario(
  scenario: Scenario,
  plan: Plan,
  launch: Launch,
  onRound: (label: string) => void,
): Promise<Cell[]> {
  const processes = new Map<string, ContenderProcess>();
  const stop = async (contender: string): Promise<void> => {
    await processes.get(contender)?.stop();
    processes.delete(contender);
  };
  const measure = (contender: string, caseName: string): Promise<Figures> => {
    const child =
      processes.get(contender) ?? new ContenderProcess(launch, { scenario: scenario.name, contender, plan });
    processes.set(contender, child);
    return child.measure(caseName);
  };

  const cells: Cell[] = [];
  for (const measured of scenario.cases) {
    const entries = contendersOf(scenario, measured).map((contender) => {
      const cell: Cell = { scenario: scenario.name, case: measured.name, contender, metrics: {} };
      return { cell, rounds: [] as Figures[] };
    });
    for (let round = 0; round < roundsOf(scenario, plan); round++) {
      for (const { cell, rounds } of roundOrder(entries, round)) {
        onRound(`${scenario.name}: ${measured.name}, ${cell.contender}`);
        if (cell.error) continue;
        try {
          rounds.push(await measure(cell.contender, measured.name));
        } catch (error) {
          cell.error = describeError(error);
        }
        if (scenario.fresh || cell.error) await stop(cell.contender);
      }
    }
    cells.push(...entries.map(({ cell, rounds }) => (cell.error ? cell : { ...cell, metrics: summarize(rounds) })));
  }
  await Promise.all([...processes.keys()].map(stop));
  return cells;
}
