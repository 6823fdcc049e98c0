/** Lists skua's counters and gauges, and says how each is read from a pool's or a store's statistics. */
import type { PoolStats, WorkerStats } from '../../api/pool-types.js';
import type { DurableStats, StateCounts } from '../../durable/types.js';
import type { Parts } from '../source.js';
import type { Reading } from './reader.js';

export type Labels = Readonly<Record<string, string>>;
export type Point = readonly [value: number, labels?: Labels];

/** A counter or a gauge, in terms that Prometheus and OpenTelemetry each spell in their own way. */
export interface Metric {
  /** Without prefix, unit or `_total`. */
  name: string;
  type: 'counter' | 'gauge';
  unit?: 'seconds' | 'ratio';
  help: string;
  points(reading: Reading): Point[];
}

/** The labels that skua's own series have. */
export const OWN_LABELS = ['task', 'workflow', 'schedule', 'worker', 'state', 'le'];

const WORKER_STATES: readonly WorkerStats['state'][] = ['starting', 'idle', 'busy', 'stopping', 'stuck'];

const counter = (name: string, help: string, points: Metric['points'], unit?: Metric['unit']): Metric => ({
  name,
  type: 'counter',
  unit,
  help,
  points,
});
const gauge: typeof counter = (...definition) => ({ ...counter(...definition), type: 'gauge' });

function each<Entry>(label: string, entries: Record<string, Entry>, value: (entry: Entry) => number): Point[] {
  return Object.entries(entries).map(([name, entry]) => [value(entry), { [label]: name }]);
}

const staleness = ({ stalenessMs }: { stalenessMs: number }): number => stalenessMs / 1000;
const byState = (counts: StateCounts): Point[] => each('state', counts, (count) => count);
const poolOf = (reading: Reading): PoolStats => reading.pool as PoolStats;
const storeOf = (reading: Reading): DurableStats => reading.store as DurableStats;

const COMMON = [
  gauge('queued', 'Items accepted and not running, delayed ones included.', ({ stats }) => [[stats.queued]]),
  gauge('running', 'Items that are running.', ({ stats }) => [[stats.running]]),
  counter('completed', 'Items that succeeded.', ({ stats }) => [[stats.completed]]),
  counter('failed', 'Items that failed for good.', ({ stats }) => [[stats.failed]]),
  counter('redelivered', 'Further deliveries after a crash, an expired lease or an error.', ({ stats }) => [
    [stats.redelivered],
  ]),
  counter('stale_acks', 'Outcomes dropped because their attempt had been given up.', ({ pool, store }) => [
    [(pool?.staleAcks ?? 0) + (store?.staleAcks ?? 0)],
  ]),
  counter('dead_lettered', 'Items that used up their attempts.', ({ stats }) => [[stats.deadLettered]]),
  counter('task_completed', 'Items that succeeded, by task.', ({ stats }) =>
    each('task', stats.tasks, (task) => task.completed),
  ),
  counter('task_failed', 'Items that failed for good, by task.', ({ stats }) =>
    each('task', stats.tasks, (task) => task.failed),
  ),
  gauge(
    'task_staleness',
    'Time since the task last succeeded.',
    ({ stats }) => each('task', stats.tasks, staleness),
    'seconds',
  ),
];

const OF_POOL = [
  counter('stolen', 'Items and forked children that one worker took from another.', (reading) => [
    [poolOf(reading).stolen],
  ]),
  gauge('workers', 'Worker threads, by state.', (reading) =>
    WORKER_STATES.map((state) => [
      poolOf(reading).workers.filter((worker) => worker.state === state).length,
      { state },
    ]),
  ),
  counter(
    'worker_busy',
    'Time that the worker has been at work.',
    ({ busyMs }) => [...busyMs].map(([workerId, ms]) => [ms / 1000, { worker: String(workerId) }]),
    'seconds',
  ),
  gauge(
    'utilization',
    'Share of their time that the workers were at work, since the last reading.',
    ({ utilization }) => [[utilization]],
    'ratio',
  ),
];

const WITHOUT_STORE = [
  counter('dead_letters_dropped', 'Dead letters that maxDeadLetters pushed off the list.', (reading) => [
    [poolOf(reading).deadLettersDropped],
  ]),
];

const OF_STORE = [
  gauge('dead_letters', 'Dead letters on the list.', (reading) => [[storeOf(reading).deadLetters]]),
  gauge('jobs', 'Stored jobs, by state.', (reading) => byState(storeOf(reading).jobs)),
  gauge('instances', 'Stored workflow instances, by state.', (reading) => byState(storeOf(reading).instances)),
  gauge('task_queued', 'Jobs and steps that are not running, by task.', (reading) =>
    each('task', storeOf(reading).tasks, (task) => task.queued),
  ),
  counter('workflow_completed', 'Instances that succeeded, by workflow.', (reading) =>
    each('workflow', storeOf(reading).workflows, (workflow) => workflow.completed),
  ),
  counter('workflow_failed', 'Instances that failed, by workflow.', (reading) =>
    each('workflow', storeOf(reading).workflows, (workflow) => workflow.failed),
  ),
  gauge(
    'workflow_staleness',
    'Time since the workflow last succeeded.',
    (reading) => each('workflow', storeOf(reading).workflows, staleness),
    'seconds',
  ),
  gauge(
    'schedule_staleness',
    'Time since a run of the schedule last succeeded.',
    (reading) => each('schedule', storeOf(reading).schedules, staleness),
    'seconds',
  ),
];

/** Whether the metric describes the whole store, so that every process on that store reports the same values. */
export function isStoreWide(metric: Metric, { store }: Parts): boolean {
  return store !== undefined && metric.name !== 'stale_acks' && !OF_POOL.includes(metric);
}

/** The counters and gauges that a source of these parts has. */
export function metricsOf({ pool, store }: Parts): Metric[] {
  return [...COMMON, ...(pool ? OF_POOL : []), ...(store ? OF_STORE : WITHOUT_STORE)];
}
