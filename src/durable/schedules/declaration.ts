/** Checks and stores what a program passes to `app.schedule`. */
import { serialize } from '../../codec/index.js';
import { anything, type CheckTable, checkValue, oneOf, readOptions, string } from '../../options/checks.js';
import { redefine } from '../engine/definitions.js';
import type { Engine } from '../engine/engine.js';
import { readTarget, TARGET_CHECKS } from '../engine/target.js';
import { NAME, PERIOD } from '../options.js';
import { storeValue } from '../records.js';
import type { ScheduleOptions } from '../types.js';
import { parseCron, TIME_ZONE } from './cron.js';
import { readSchedule, SCHEDULE_PREFIX, type Schedule } from './definition.js';

const SCHEDULE_CHECKS: CheckTable = {
  cron: string,
  timezone: TIME_ZONE,
  input: anything,
  missed: oneOf('once', 'all', 'skip'),
  overlap: oneOf('skip', 'queue', 'allow'),
  staleAfterMs: PERIOD,
  ...TARGET_CHECKS,
};

/** Checks a schedule and captures its input now, and gives the function that stores it. */
export function prepareSchedule(engine: Engine, name: string, options: ScheduleOptions): () => Promise<unknown> {
  checkValue("A schedule's name", name, NAME);
  const read = readOptions('schedule', options, SCHEDULE_CHECKS);
  const { cron, timezone = 'UTC', missed = 'once', overlap = 'skip', staleAfterMs, input: value, ...rest } = read;
  checkValue('The option "cron" of schedule', cron, string);
  const next = parseCron(cron, timezone);
  const target = readTarget('schedule', rest, engine.catalogue);
  const input = storeValue('The input', value);
  return async () => {
    const now = await engine.gateway.call((store) => store.now());
    return redefine(engine.gateway, SCHEDULE_PREFIX + name, (stored) => {
      const old = stored && readSchedule(stored);
      // A program declares its schedules at every start, which must not hide the times that it missed.
      const sameTimes = old?.cron === cron && old.timezone === timezone;
      return serialize({
        ...{ name, cron, timezone, missed, overlap, staleAfterMs, target, input },
        createdAt: old?.createdAt ?? now,
        nextRunAt: sameTimes ? old.nextRunAt : next(now),
        lastRunAt: old?.lastRunAt,
        lastRunId: old?.lastRunId,
        lateRuns: sameTimes ? old.lateRuns : 0,
        movedAt: sameTimes ? old.movedAt : now,
        beforeSetBack: sameTimes ? old.beforeSetBack : undefined,
      } satisfies Schedule);
    });
  };
}
