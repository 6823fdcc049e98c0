/** Implements `staleAfterMs`: it emits `stale` when a task has gone too long without a success. */
import { now } from '../platform/clock.js';
import type { Timers } from '../platform/timers.js';
import { warn } from './items/callbacks.js';
import type { Emit } from './items/status.js';
import type { TaskTable } from './items/task-table.js';

type Limits = Readonly<Record<string, number>>;

/** Called once the module's tasks are known. */
export function warnOfStaleNames(limits: Limits, tasks: TaskTable): void {
  for (const task in limits) {
    if (!tasks.records.has(task)) warn(`staleAfterMs names "${task}", which is not a task of the module`);
  }
}

/** After an event, a task needs a success before it can have another. */
export function watchStaleness(limits: Limits, tasks: TaskTable, timers: Timers, emit: Emit): void {
  const since = now();
  for (const [task, limitMs] of Object.entries(limits)) {
    let announcedFor: number | undefined;
    const check = (): void => {
      const record = tasks.records.get(task);
      const lastSuccessAt = record?.completed ? record.lastSuccessAt : since;
      const stalenessMs = now() - lastSuccessAt;
      timers.after(stalenessMs < limitMs ? limitMs - stalenessMs : Math.max(limitMs, 10), check);
      if (stalenessMs < limitMs || announcedFor === lastSuccessAt) return;
      announcedFor = lastSuccessAt;
      emit('stale', { task, stalenessMs });
    };
    timers.after(limitMs, check);
  }
}
