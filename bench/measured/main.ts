// A contender's process: measures the cases that its parent names, one at a time.
import { CONTENDERS } from '../contenders/index.js';
import type { Plan } from '../plan.js';
import { buildScenarios } from '../scenarios/index.js';
import type { Figures } from '../scenarios/scenario.js';
import { Session } from './session.js';

export interface Assignment {
  contender: string;
  plan: Plan;
}

export interface Turn {
  scenario: string;
  case: string;
}

export type Reply = { figures: Figures } | { error: string };

function named<Entry extends { name: string }>(entries: Entry[], name: string): Entry {
  const entry = entries.find((candidate) => candidate.name === name);
  if (!entry) throw new Error(`nothing is named ${name}`);
  return entry;
}

const { contender, plan }: Assignment = JSON.parse(process.argv[2]);
const scenarios = buildScenarios(plan);
const session = new Session(named(CONTENDERS, contender), plan);
const reply = (message: Reply): unknown => process.send?.(message);

process.on('message', async (turn: Turn) => {
  try {
    session.enter(`${turn.scenario}: ${turn.case}`);
    reply({ figures: await named(named(scenarios, turn.scenario).cases, turn.case).measure(session) });
  } catch (error) {
    reply({ error: String((error as Error)?.stack ?? error) });
  }
});
process.on('disconnect', () => session.close().finally(() => process.exit()));
process.send?.('ready');
