import { now } from '../platform/clock.js';
import type { Coordinator } from './coordinator.js';
import { warn } from './items/callbacks.js';

/** Once the module's tasks are known. */
export function checkStaleNames({ settings, tasks }: Coordinator): void {
  for (const task in settings.staleAfterMs) {
    if (settings.extension.dynamicTasks || tasks.records.has(task)) continue;
    warn(`staleAfterMs names "${task}", which is not a task of the module`);
  }
}

/** Emits `stale` once for each stretch in which a task goes without a success for its `staleAfterMs`. */
export function watchStaleness({ settings, tasks, timers, emit }: Coordinator): void {
  const since = now();
  for (const [task, limitMs] of Object.entries(settings.staleAfterMs)) {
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
