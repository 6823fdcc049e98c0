// A contender's process: measures the cases that its parent names, one at a time.
import { setTimeout as sleep } from 'node:timers/promises';
import { CONTENDERS } from '../contenders/index.js';
import type { Plan } from '../plan.js';
import { buildScenarios } from '../scenarios/index.js';
import type { Figures } from '../scenarios/scenario.js';
import { Session } from './session.js';

export interface Assignment {
  scenario: string;
  contender: string;
  plan: Plan;
}

export type Reply = { ready: true } | { figures: Figures } | { error: string };

/** Some pools never finish closing once a thread of theirs has died. */
const CLOSE_MS = 500;

function named<Entry extends { name: string }>(entries: Entry[], name: string): Entry {
  const entry = entries.find((candidate) => candidate.name === name);
  if (!entry) throw new Error(`nothing is named ${name}`);
  return entry;
}

const { scenario, contender, plan }: Assignment = JSON.parse(process.argv[2]);
const { cases } = named(buildScenarios(plan), scenario);
const session = new Session(named(CONTENDERS, contender), plan);
const reply = (message: Reply): unknown => process.send?.(message);

process.on('message', async (caseName: string) => {
  try {
    session.enter(caseName);
    reply({ figures: await named(cases, caseName).measure(session) });
  } catch (error) {
    reply({ error: String((error as Error)?.stack ?? error) });
  }
});
process.on('disconnect', async () => {
  await Promise.race([session.close().catch(() => {}), sleep(CLOSE_MS)]);
  process.exit();
});
reply({ ready: true });
