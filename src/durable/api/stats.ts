/** Turns a store's summary into the figures of `stats`. */
import { COUNTERS } from '../records.js';
import { isFinal, type RunKind, type Summary } from '../store/contract.js';
import type {
  DurableStats,
  NameStats,
  ScheduleStatus,
  StateCounts,
  TaskStats,
  WorkflowStats,
  Workflows,
} from '../types.js';
import { countByVersion } from '../workflows/versions.js';

const ENDED = /^(?:completed|failed):(task|workflow):(.*)$/s;

function stateCounts({ runs }: Summary, wanted: RunKind): StateCounts {
  const counts = { pending: 0, running: 0, waiting: 0, parked: 0, completed: 0, failed: 0, cancelled: 0 };
  for (const { kind, state, count } of runs) if (kind === wanted) counts[state] += count;
  return counts;
}

function countsByName(counts: readonly { name: string; count: number }[]): Map<string, number> {
  return new Map(counts.map(({ name, count }) => [name, count]));
}

/** `known` has the names to show even if nothing has run under them. */
export function statsOf(
  summary: Summary,
  schedules: readonly ScheduleStatus[],
  known: { tasks: Iterable<string>; workflows: ReadonlyMap<string, Workflows[string]> },
  staleAcks: number,
): DurableStats {
  const counters = new Map(summary.counters.map((counter) => [counter.name, counter]));
  const tasks = new Map<string, NameStats>();
  const workflows = new Map<string, NameStats>();

  function entry(kind: RunKind, name: string): NameStats {
    const table = kind === 'workflow' ? workflows : tasks;
    const completed = counters.get(COUNTERS.ended('completed', kind, name));
    const stats = table.get(name) ?? {
      queued: 0,
      running: 0,
      completed: completed?.value ?? 0,
      failed: counters.get(COUNTERS.ended('failed', kind, name))?.value ?? 0,
      stalenessMs: Math.max(0, summary.now - (completed?.at ?? summary.createdAt)),
    };
    table.set(name, stats);
    return stats;
  }

  for (const name of known.tasks) entry('job', name);
  for (const name of known.workflows.keys()) entry('workflow', name);
  for (const counter of counters.keys()) {
    const [, kind, name] = ENDED.exec(counter) ?? [];
    if (kind) entry(kind === 'task' ? 'job' : 'workflow', name);
  }
  for (const { kind, name, state, count } of summary.runs) {
    if (state === 'pending') entry(kind, name).queued += count;
    else if (!isFinal(state)) entry(kind, name).running += count;
  }
  for (const [name, versions] of countByVersion(summary, known.workflows)) entry('workflow', name).versions = versions;
  const delayed = countsByName(summary.delayed);
  const deadLetters = countsByName(summary.deadLettersByTask);
  for (const name of [...summary.paused, ...deadLetters.keys()]) entry('job', name);
  const taskStats = [...tasks].map(([name, stats]): [string, TaskStats] => [
    name,
    {
      ...stats,
      delayed: delayed.get(name) ?? 0,
      deadLetters: deadLetters.get(name) ?? 0,
      paused: summary.paused.includes(name),
    },
  ]);
  const held = (wanted: 'waiting' | 'parked'): Map<string, number> =>
    countsByName(summary.runs.filter(({ kind, state }) => kind === 'workflow' && state === wanted));
  const [waiting, parked] = [held('waiting'), held('parked')];
  const workflowStats = [...workflows].map(([name, stats]): [string, WorkflowStats] => [
    name,
    { ...stats, waiting: waiting.get(name) ?? 0, parked: parked.get(name) ?? 0 },
  ]);
  const total = (field: 'queued' | 'delayed' | 'running' | 'completed' | 'failed') =>
    taskStats.reduce((sum, [, stats]) => sum + stats[field], 0);
  return {
    queued: total('queued'),
    delayed: total('delayed'),
    running: total('running'),
    completed: total('completed'),
    failed: total('failed'),
    redelivered: counters.get(COUNTERS.redelivered)?.value ?? 0,
    deadLettered: counters.get(COUNTERS.deadLettered)?.value ?? 0,
    deadLetters: summary.deadLetters,
    staleAcks,
    jobs: stateCounts(summary, 'job'),
    instances: stateCounts(summary, 'workflow'),
    tasks: Object.fromEntries(taskStats),
    workflows: Object.fromEntries(workflowStats),
    schedules: Object.fromEntries(
      schedules.map(({ name, nextRunAt, stalenessMs }) => [name, { nextRunAt, stalenessMs }]),
    ),
  };
}
