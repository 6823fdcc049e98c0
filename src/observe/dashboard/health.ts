/** Works out what is wrong with a source, so that a sick system looks sick. */
import type { PoolStats, TaskStats } from '../../api/pool-types.js';
import type { DurableOperator, DurableStats, ScheduleStatus } from '../../durable/types.js';
import { formatSpan } from '../text.js';
import type { Sample, ScheduleRow, Warning } from './wire.js';

/** Failures are worth a warning once they are this many, and this share of the last minute's outcomes. */
const LEAST_FAILURES = 5;
const FAILING_SHARE = 0.2;
const RECENT_SAMPLES = 60;
const FAILURES_READ = 50;
/** A schedule that is this far past its time has no app to start it. */
const OVERDUE_MS = 60_000;

const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;

function failureRate(samples: readonly Sample[]): Warning[] {
  const sum = (field: 'failedPerSecond' | 'completedPerSecond'): number =>
    samples.slice(-RECENT_SAMPLES).reduce((total, sample) => total + (sample[field] ?? 0), 0);
  const failed = sum('failedPerSecond');
  const share = failed / (failed + sum('completedPerSecond'));
  if (failed < LEAST_FAILURES || share < FAILING_SHARE) return [];
  return [{ text: `${Math.round(share * 100)}% of the last minute’s work has failed.` }];
}

function neverSucceeded(byName: Record<string, Omit<TaskStats, 'queued'>>, hasRuns: boolean): Warning[] {
  return Object.entries(byName)
    .filter(([, { failed, completed }]) => failed > 0 && completed === 0)
    .map(([name, { failed }]) => ({
      text: `${name} has failed ${counted(failed, 'time')}, and has never succeeded.`,
      link: hasRuns ? { view: 'runs', query: { name, state: 'failed' } } : undefined,
    }));
}

function stuckWorkers({ workers }: PoolStats): Warning[] {
  return workers
    .filter(({ state }) => state === 'stuck')
    .map(({ workerId }) => ({ text: `A thread of worker ${workerId} is stuck in a native call.` }));
}

function heldWork({ instances: { parked }, tasks }: DurableStats): Warning[] {
  const paused = Object.entries(tasks).filter(([, task]) => task.paused);
  const link = { view: 'runs', query: { state: 'parked' } };
  return [
    ...(parked > 0 ? [{ text: `${counted(parked, 'instance')} ${parked === 1 ? 'is' : 'are'} parked.`, link }] : []),
    ...paused.map(([name, { queued }]) => ({ text: `${name} is paused, with ${queued} waiting.` })),
  ];
}

export class Health {
  readonly #store: DurableOperator | undefined;
  readonly #staleAfterMs: Record<string, number>;
  /** By schedule, its latest run that is known to have ended. A verdict stands while the next run is under way. */
  #lastEnded = new Map<string, { id: string; failed: boolean }>();

  constructor(store: DurableOperator | undefined, staleAfterMs: Record<string, number>) {
    this.#store = store;
    this.#staleAfterMs = staleAfterMs;
  }

  async warnings(pool: PoolStats | undefined, store: DurableStats | undefined, samples: Sample[]): Promise<Warning[]> {
    const tasks: Record<string, TaskStats> = (store ?? pool)?.tasks ?? {};
    const stale = Object.entries(tasks).filter(([name, task]) => task.stalenessMs > this.#staleAfterMs[name]);
    const schedules = (await this.schedules()).filter(({ trouble }) => trouble !== undefined);
    return [
      ...failureRate(samples),
      ...neverSucceeded(tasks, store !== undefined),
      ...(store ? [...neverSucceeded(store.workflows, true), ...(await this.#failing(store)), ...heldWork(store)] : []),
      ...stale.map(([name, task]) => ({ text: `${name} has had no success for ${formatSpan(task.stalenessMs)}.` })),
      ...schedules.map(({ name, trouble }) => ({
        text: `The schedule ${name} is ${trouble}.`,
        link: { view: 'schedules' },
      })),
      ...(pool ? stuckWorkers(pool) : []),
    ];
  }

  async schedules(): Promise<ScheduleRow[]> {
    const schedules = (await this.#store?.schedules()) ?? [];
    const ended = await Promise.all(schedules.map((schedule) => this.#lastEndedOf(schedule)));
    this.#lastEnded = new Map(schedules.flatMap(({ name }, index) => (ended[index] ? [[name, ended[index]]] : [])));
    return schedules.map((schedule, index) => ({ ...schedule, trouble: troubleOf(schedule, ended[index]?.failed) }));
  }

  async #lastEndedOf({ name, lastRunId: id }: ScheduleStatus): Promise<{ id: string; failed: boolean } | undefined> {
    const known = this.#lastEnded.get(name);
    // A failed run may be retried, so only a success is final.
    if (id === undefined || (known?.id === id && !known.failed)) return known;
    // The run may have been pruned.
    const state = (await this.#store?.status(id).catch(() => undefined))?.state;
    return state === 'failed' || state === 'completed' ? { id, failed: state === 'failed' } : known;
  }

  /** The tasks and workflows that used to succeed, and whose latest runs have all failed. */
  async #failing(stats: DurableStats): Promise<Warning[]> {
    if (stats.jobs.failed + stats.instances.failed === 0) return [];
    const failures = (await this.#store?.list({ state: 'failed', order: 'newest', limit: FAILURES_READ })) ?? [];
    const counts = new Map<string, number>();
    for (const { kind, name, finishedAt = 0 } of failures) {
      const { completed, stalenessMs } = (kind === 'workflow' ? stats.workflows : stats.tasks)[name] ?? {};
      if (completed > 0 && finishedAt > Date.now() - stalenessMs) counts.set(name, (counts.get(name) ?? 0) + 1);
    }
    return [...counts]
      .filter(([, count]) => count >= LEAST_FAILURES)
      .map(([name, count]) => ({
        text: `${name} has failed at least ${counted(count, 'time')} since its last success.`,
        link: { view: 'runs', query: { name, state: 'failed' } },
      }));
  }
}

function troubleOf({ stalenessMs, staleAfterMs, nextRunAt }: ScheduleStatus, failed = false): ScheduleRow['trouble'] {
  if (failed) return 'failing';
  if (stalenessMs > (staleAfterMs ?? Infinity)) return 'stale';
  return (nextRunAt ?? Infinity) < Date.now() - OVERDUE_MS ? 'overdue' : undefined;
}
