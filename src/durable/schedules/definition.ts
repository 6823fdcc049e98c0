/** What is stored of a schedule, and how an operator sees it. */
import type { StoredTarget } from '../engine/target.js';
import { COUNTERS, readValue } from '../records.js';
import type { Definition, Summary } from '../store/contract.js';
import type { ScheduleStatus, ScheduleTiming } from '../types.js';

export const SCHEDULE_PREFIX = 'schedule:';

/** A schedule's definition. Later releases must read it: add fields, and change none. */
export interface Schedule extends Required<ScheduleTiming> {
  name: string;
  target: StoredTarget;
  input: Uint8Array;
  staleAfterMs: number | undefined;
  createdAt: number;
  /** The first time that has been neither fired nor skipped. */
  nextRunAt: number | undefined;
  lastRunAt: number | undefined;
  lastRunId: string | undefined;
  /** How many runs in a row were started while the next was due already. */
  lateRuns: number;
  /** What the clock read when `nextRunAt` was chosen. */
  movedAt?: number;
  /** Where the schedule stood when the clock was set back, until the clock is there again. */
  beforeSetBack?: { nextRunAt: number; movedAt: number };
}

export function isSchedule({ name }: Definition): boolean {
  return name.startsWith(SCHEDULE_PREFIX);
}

export function readSchedule(value: Uint8Array): Schedule {
  return readValue(value) as Schedule;
}

export function scheduleStalenessMs({ name, createdAt }: Schedule, { now, counters }: Summary): number {
  const succeededAt = counters.find((counter) => counter.name === COUNTERS.scheduleSucceeded(name))?.at ?? 0;
  return Math.max(0, now - Math.max(createdAt, succeededAt));
}

export function scheduleStatuses(definitions: readonly Definition[], summary: Summary): ScheduleStatus[] {
  return definitions.filter(isSchedule).map(({ value }) => {
    const schedule = readSchedule(value);
    const { name, cron, timezone, missed, overlap, target, nextRunAt, lastRunAt, lastRunId } = schedule;
    const starts = target.kind === 'job' ? { task: target.name } : { workflow: target.name };
    const stalenessMs = scheduleStalenessMs(schedule, summary);
    const staleness =
      schedule.staleAfterMs === undefined ? { stalenessMs } : { stalenessMs, staleAfterMs: schedule.staleAfterMs };
    return { name, cron, timezone, missed, overlap, ...starts, nextRunAt, lastRunAt, lastRunId, ...staleness };
  });
}
