import { COUNTERS } from '../records.js';
import { isSchedule, readSchedule, scheduleStalenessMs } from '../schedules/definition.js';
import type { Summary } from '../store/contract.js';
import type { DurableEvents } from '../types.js';
import type { Engine } from './engine.js';
import { Loop } from './loop.js';

/** Few enough that other calls do not wait long behind one transaction. */
const RUNS_PER_CALL = 500;
const LEAST_PRUNE_PAUSE_MS = 1000;

/** Deletes what has been finished for `retentionMs`. */
export function startPruning(engine: Engine, retentionMs: number): Loop {
  return new Loop(engine, async () => {
    if (retentionMs === Number.POSITIVE_INFINITY) return undefined;
    // At least a moment, so that whoever waits for a result reads it first.
    const olderThanMs = Math.ceil(Math.max(retentionMs, LEAST_PRUNE_PAUSE_MS));
    const pruned = await engine.gateway.call((store) => store.prune(olderThanMs, RUNS_PER_CALL));
    return pruned === RUNS_PER_CALL ? 0 : olderThanMs;
  });
}

/** Gives each parked instance one turn with this process's code, which may be the deploy that mends it. */
export function startResuming(engine: Engine): Loop {
  const { gateway, catalogue } = engine;
  let after: string | undefined;
  return new Loop(engine, async () => {
    const query = { kinds: ['workflow'], state: 'parked', order: 'oldest', limit: RUNS_PER_CALL, after } as const;
    const parked = await gateway.call((store) => store.list(query));
    const known = parked.filter(({ name }) => catalogue.workflows.has(name));
    await Promise.all(known.map(({ id }) => gateway.call((store) => store.post(id, []))));
    after = parked.at(-1)?.id;
    return parked.length === RUNS_PER_CALL ? 0 : undefined;
  });
}

type Watched = DurableEvents['stale'][0] & { limitMs: number };

function taskStalenessMs(task: string, { now, createdAt, counters }: Summary): number {
  return now - (counters.find(({ name }) => name === COUNTERS.ended('completed', 'job', task))?.at ?? createdAt);
}

/** Emits `stale` once for each spell in which a task or a schedule goes too long without a success. */
export function startStalenessWatch(
  engine: Engine,
  taskLimits: Readonly<Record<string, number>>,
): { stop(): Promise<void> } {
  const { gateway } = engine;
  /** For each that has been announced, when its spell began. */
  const announced = new Map<string, number>();

  const loop = new Loop(engine, async () => {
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
