/** Emits `stale` once for each spell in which a task or a schedule goes too long without a success. */
import { BackgroundLoop } from '../engine/background-loop.js';
import type { Engine } from '../engine/engine.js';
import { COUNTERS } from '../records.js';
import { isSchedule, readSchedule, scheduleStalenessMs } from '../schedules/definition.js';
import type { Summary } from '../store/contract.js';
import type { DurableEvents } from '../types.js';

type Watched = DurableEvents['stale'][0] & { limitMs: number };

function taskStalenessMs(task: string, { now, createdAt, counters }: Summary): number {
  return now - (counters.find(({ name }) => name === COUNTERS.ended('completed', 'job', task))?.at ?? createdAt);
}

export function startStalenessWatch(
  engine: Engine,
  taskLimits: Readonly<Record<string, number>>,
): { stop(): Promise<void> } {
  const { gateway } = engine;
  /** For each that has been announced, when its spell began. */
  const announced = new Map<string, number>();

  const loop = new BackgroundLoop(engine, async () => {
    const schedules = (await gateway.definitions())
      .filter(isSchedule)
      .map(({ value }) => readSchedule(value))
      .filter(({ staleAfterMs }) => staleAfterMs !== undefined);
    if (schedules.length + Object.keys(taskLimits).length === 0) return undefined;
    const summary = await gateway.call((store) => store.summary());
    const watched: Watched[] = [
      ...Object.entries(taskLimits).map(([task, limitMs]) => ({
        task,
        limitMs,
        stalenessMs: taskStalenessMs(task, summary),
      })),
      ...schedules.map((schedule) => ({
        schedule: schedule.name,
        limitMs: schedule.staleAfterMs ?? 0,
        stalenessMs: scheduleStalenessMs(schedule, summary),
      })),
    ];
    let waitMs = Number.POSITIVE_INFINITY;
    for (const { limitMs, ...event } of watched) {
      const stale = event.stalenessMs >= limitMs;
      waitMs = Math.min(waitMs, stale ? limitMs : limitMs - event.stalenessMs);
      const subject = JSON.stringify([event.task, event.schedule]);
      const since = summary.now - event.stalenessMs;
      if (!stale || announced.get(subject) === since) continue;
      announced.set(subject, since);
      engine.emit('stale', event);
    }
    return waitMs;
  });
  const unwatch = gateway.store.watch((change) => change.type === 'definitions' && loop.wake());
  return {
    stop() {
      unwatch();
      return loop.stop();
    },
  };
}
