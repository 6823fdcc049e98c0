/** Makes the runs of a schedule, for its own times and for an operator who wants one now. */
import { SkuaError } from '../../api/errors.js';
import { serialize } from '../../codec/index.js';
import { checkValue } from '../../options/checks.js';
import { redefine } from '../engine/definitions.js';
import type { Gateway } from '../engine/gateway.js';
import { NAME } from '../options.js';
import { newRun } from '../records.js';
import { isFinal, type NewRun } from '../store/contract.js';
import type { Accepted } from '../types.js';
import { readSchedule, SCHEDULE_PREFIX, type Schedule } from './definition.js';
import { SET_BACK_MS } from './firing.js';

export function runOf({ name, target, input }: Schedule, id: string, at: number): NewRun {
  const run = newRun(id, target.kind, target.name, input, { ...target.settings, schedule: name });
  return { ...run, key: `${name}@${new Date(at).toISOString()}`, keepKeyMs: 0 };
}

export async function isLastRunUnfinished(gateway: Gateway, { lastRunId }: Schedule, now: number): Promise<boolean> {
  const run = lastRunId === undefined ? undefined : await gateway.get(lastRunId);
  if (!run || isFinal(run.state)) return false;
  // A run that was made while the clock was ahead may not be due for a long time, and must not hold up the others.
  return run.state !== 'pending' || run.createdAt < now + SET_BACK_MS;
}

/** Starts a run outside the schedule's times, which stay as they are. */
export async function runSchedule(gateway: Gateway, name: string): Promise<Accepted> {
  checkValue("A schedule's name", name, NAME);
  const [definitions, now] = await gateway.call((store) => Promise.all([store.definitions(), store.now()]));
  const definition = definitions.find((candidate) => candidate.name === SCHEDULE_PREFIX + name);
  if (!definition) throw new SkuaError('SKUA_NOT_FOUND', `There is no schedule ${JSON.stringify(name)}.`);
  const schedule = readSchedule(definition.value);
  if (schedule.overlap !== 'allow' && (await isLastRunUnfinished(gateway, schedule, now))) {
    return { id: schedule.lastRunId as string, duplicate: true };
  }
  const run = runOf(schedule, gateway.store.newId(), now);
  const [id] = await gateway.add([run]);
  await redefine(
    gateway,
    definition.name,
    (stored) => stored && serialize({ ...readSchedule(stored), lastRunAt: now, lastRunId: id } satisfies Schedule),
  );
  return { id, duplicate: id !== run.id };
}
